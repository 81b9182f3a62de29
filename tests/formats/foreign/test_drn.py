import gzip
import tarfile

import numpy as np
import pytest

import sojourn as sj
from sojourn.formats.foreign import drn_writer, words

MODEL = """// A comment
@type: MDP
@value_type: rational
@parameters

@placeholders
$0 : 1/4
@reward_models
time energy\x20
@nr_states
3
@model
state 0 [1, 0] init "two words"
//[x=0]
\taction go [0, 2.5, 7]
\t\t1 : 1/3
\t\t2 : 2/3
    action go
        0 : $0
        2 : .75

\taction __NOLABEL__ [$0]
\t\t2 : 1e0
state 1 init
\taction 0
\t\t2 : 1
state 2 goal
\taction stop
\t\t2 : 1"""


def assert_is_the_model(model):
    assert [model.actions_in(state) for state in range(3)] == [("go", "go#2", 2), (0,), ("stop",)]
    assert (model.transitions(0, "go"), model.transitions(0, "go#2")) == ({1: 1 / 3, 2: 2 / 3}, {0: 0.25, 2: 0.75})
    rewards = {name: stream.expected[:3].tolist() for name, stream in model.rewards.items()}
    assert rewards == {"time": [1, 1, 1.25], "energy": [2.5, 0, 0], "rew2": [7, 0, 0]}
    assert (model.states_in("two words"), model.initial.tolist()) == ((0,), [0.5, 0.5, 0])


@pytest.mark.parametrize(
    "text",
    [
        MODEL,
        MODEL.replace("\n", "\r\n"),
        MODEL.replace("\n", "\r"),
        MODEL.encode("utf-8-sig"),
        MODEL.encode("utf-16"),
        gzip.compress(MODEL.encode()),
    ],
    ids=["plain", "crlf", "cr", "bom", "utf-16", "gzip"],
)
def test_reading(read_text, text):
    assert_is_the_model(read_text(m_drn=text))


@pytest.mark.parametrize("size", [1, 30])
def test_pieces_join(read_text, monkeypatch, size):
    monkeypatch.setattr(words, "_PIECE_BYTES", size)
    assert_is_the_model(read_text(m_drn=MODEL))
    with pytest.raises(sj.ModelError, match="line 26: Expected a number, but found 'one'"):
        read_text(m_drn=MODEL.replace("2 : 1\nstate 2", "2 : one\nstate 2"))


def test_a_compressed_archive(tmp_path):
    (tmp_path / "m.drn").write_text(MODEL)
    with tarfile.open(tmp_path / "m.drn.xz", "w:xz") as archive:
        archive.add(tmp_path / "m.drn", "model.drn")
    assert_is_the_model(sj.read(tmp_path / "m.drn.xz"))


def test_a_chain_with_one_unnamed_reward(read_text):
    model = read_text(m_drn="@type: DTMC\n@reward_models\n \n@nr_states\n1\n@model\nstate 0 [2]\naction 0 [1]\n0 : 1\n")
    assert (type(model), model.stream("reward").expected.tolist()) == (sj.MRP, [3])


def test_a_pomdp_says_so(read_text, caplog):
    assert_is_the_model(read_text(m_drn=MODEL.replace("MDP", "POMDP").replace("state 0", "state 0 {4}")))
    assert "underlying MDP" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MDP", "CTMC", "continuous-time"),
        ("MDP", "Markov automaton", "continuous-time"),
        ("MDP", "SMG", "a game"),
        ("rational", "double-interval", "interval model"),
        ("1 : 1/3", "1 : [0.1, 0.4]", "line 16: This is an interval model"),
        ("@parameters\n", "@parameters\np q", "parametric model"),
        ("states\n3", "states\n1000000000000", "claims 1,000,000,000,000 states"),
        ("states\n3", "states\n4000000000", "but there are 3. Is it truncated"),
        ("state 1", "state 2", "line 24: Expected state 1"),
        ("1 : 1/3", "3 : 1/3", "line 16: Expected a target below 3"),
        ("1 : 1/3", "1 : 1/2", "lines 16, 17, state 0, action 'go': the probabilities sum to 1.16"),
        ("state 1 init", "state 1 init [1]", "line 24: Expected '.rewards.' and then labels"),
        ("\taction 0\n", "", "line 25: Expected an action line"),
        ("time energy", "time time", "repeat: 'time'"),
    ],
)
def test_refusals(read_text, old, new, message):
    with pytest.raises(sj.ModelError, match=message):
        read_text(m_drn=MODEL.replace(old, new))


@pytest.mark.parametrize("name", ["m.drn", "m.drn.gz"])
def test_writing_keeps_every_digit_and_names_what_is_lost(rich_model, tmp_path, caplog, monkeypatch, name):
    monkeypatch.setattr(drn_writer, "_TRANSITIONS_AT_ONCE", 2)
    sj.write(rich_model, tmp_path / name)
    assert "states' names" in caplog.text
    assert "unequal start" in caplog.text
    back = sj.read(tmp_path / name, terminal="terminal")
    np.testing.assert_equal(tuple(back.dynamics), tuple(rich_model.dynamics))
    np.testing.assert_array_equal(back.stream("Run_time").expected, rich_model.stream("Run time").expected)
    assert (back.actions_in(0), back.states_in("two words"), back.terminal) == (("wait_here", 7), (0, 3), (3,))


def test_many_different_numbers_are_read_to_the_last_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(words, "_MANY_NUMBERS", 10)
    chance = np.random.default_rng(0)
    model = sj.MRP(chance.dirichlet(np.full(30, 0.2), 30), chance.normal(size=30) * 1e20)
    sj.write(model, tmp_path / "m.drn")
    back = sj.read(tmp_path / "m.drn")
    np.testing.assert_equal((*back.dynamics, back.stream().expected), (*model.dynamics, model.stream().expected))
    (tmp_path / "m.drn").write_bytes((tmp_path / "m.drn").read_bytes() + b"0 : \xff")
    with pytest.raises(sj.ModelError, match="Expected a number"):
        sj.read(tmp_path / "m.drn")
