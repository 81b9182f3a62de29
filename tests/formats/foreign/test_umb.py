import dataclasses
import gzip
import io
import json
import lzma
import tarfile

import numpy as np
import pytest

import sojourn as sj
from sojourn.formats.foreign import archives

DOUBLE = {"type": "double"}


def words(*numbers, dtype="<u8"):
    return np.array(numbers, dtype).tobytes()


def archive(system=None, members=None, **index):
    """Two states. The first has two choices, the second one; None removes a member."""
    counts = {"#players": 1, "#states": 2, "#choices": 3, "#branches": 4}
    system = {"time": "discrete", **counts, "branch-probability-type": DOUBLE, **(system or {})}
    members = {
        "state-to-choices.bin": words(0, 2, 3),
        "choice-to-branches.bin": words(0, 2, 3, 4),
        "branch-to-target.bin": words(1, 1, 0, 1),
        "branch-to-probability.bin": words(0.25, 0.75, 1, 1, dtype="<f8"),
        "./index.json": json.dumps({"format-version": 1, "transition-system": system, **index}).encode(),
        **(members or {}),
    }
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name, content in members.items():
            if content is not None:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


@pytest.mark.parametrize("name", ["model.umb", "model.UMB.gz", "model.umb.xz"])
def test_a_round_trip_keeps_everything(rich_model, tmp_path, name):
    streams = {**rich_model.rewards}
    streams["Run time"] = dataclasses.replace(streams["Run time"], is_cost=True)
    model = sj.MDP.from_parts(rich_model.parts._replace(rewards=streams))
    sj.write(model, tmp_path / name)
    back = sj.read(tmp_path / name)
    np.testing.assert_equal(back.parts._replace(rewards={}), model.parts._replace(rewards={}))
    np.testing.assert_equal(*({name: vars(each) for name, each in m.rewards.items()} for m in (back, model)))


def test_a_chain_stays_a_chain_without_a_start(tmp_path):
    sj.write(sj.MRP([[0.5, 0.5], [0, 1]], [1, 2], states=[(0, 1), (2, 3)]), tmp_path / "chain.umb")
    back = sj.read(tmp_path / "chain.umb")
    assert (type(back), back.states, back.initial, dict(back.labels)) == (sj.MRP, ((0, 1), (2, 3)), None, {})


def test_other_labels_come_back_as_text(tmp_path):
    Stock = dataclasses.make_dataclass("Stock", ["level"], frozen=True)
    sj.write(sj.MRP([[1.0]], states=[Stock(3)]), tmp_path / "chain.umb")
    assert sj.read(tmp_path / "chain.umb").states == ("Stock(level=3)",)


def test_a_model_outlives_its_file(rich_model, tmp_path):
    path = tmp_path / "model.umb"
    sj.write(sj.MRP([[0.5, 0.5], [1, 0]], [1, 2], initial=[0.3, 0.7]), path)
    back = sj.read(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert (back.transitions(0), back.stream().expected[1], back.initial[0]) == ({0: 0.5, 1: 0.5}, 2, 0.3)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_annotations_add_up_before_repeated_targets_merge(read_text, pack):
    annotations = {
        "rewards": {"r0": {"alias": "Time", "applies-to": ["states", "choices", "branches"], "type": DOUBLE}},
        "aps": {"goal": {"applies-to": ["states"], "type": {"type": "bool"}}},
    }
    members = {
        "annotations/rewards/r0/states/values.bin": words(10, 0, dtype="<f8"),
        "annotations/rewards/r0/branches/values.bin": words(4, 8, 1, 0, dtype="<f8"),
        "annotations/aps/goal/states/values.bin": words(0b10),
    }
    model = read_text(m_umb=pack(archive(members=members, annotations=annotations)))
    assert model.stream("Time").expected.tolist() == [17, 11, 0]
    assert (model.states_in("goal"), model.actions_in(0), model.initial) == ((1,), (0, 1), None)


@pytest.mark.parametrize("size", [128, 256])
def test_rationals(read_text, size):
    numbers = b"".join(part.to_bytes(size // 16, "little") for part in (1, 3, 2, 3, 1, 1, 5, 5))
    system = {"branch-probability-type": {"type": "rational", "size": size}}
    model = read_text(m_umb=archive(system, {"branch-to-probability.bin": numbers}))
    assert model.dynamics.probabilities.tolist() == [1 / 3, 2 / 3, 1, 1]


def test_repeated_and_missing_action_names(read_text):
    members = {
        "actions/choices/values.bin": words(1, 1, 0, dtype="<u4"),
        "actions/choices/string-mapping.bin": words(0, 0, 2),
        "actions/choices/strings.bin": b"go",
    }
    model = read_text(m_umb=archive({"#choice-actions": 2}, members))
    assert (model.actions_in(0), model.actions_in(1)) == (("go", "go#2"), (0,))


def test_missing_offsets_mean_one_to_one(read_text):
    members = {"state-to-choices.bin": None, "choice-to-branches.bin": words(0, 2, 4), "state-is-initial.bin": words(2)}
    members["branch-to-probability.bin"] = words(0.5, 0.5, 0.5, 0.5, dtype="<f8")
    model = read_text(m_umb=archive({"#players": 0, "#choices": 2}, members))
    assert (type(model), model.transitions(1), model.initial.tolist()) == (sj.MRP, {0: 0.5, 1: 0.5}, [0, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (archive({"time": "stochastic", "#players": 0}), r"continuous-time model \(CTMC\)"),
        (archive({"#players": 2}), "a game"),
        (archive({"branch-probability-type": {"type": "double-interval"}}), "interval model"),
        (archive({"branch-probability-type": None}), "without probabilities"),
        (archive({"#states": 10**12}), "claims 1,000,000,000,000 states"),
        (archive({"#states": 4 * 10**9}, {"state-to-choices.bin": None}), "no state-to-choices.bin"),
        (archive({"#branches": 4 * 10**9}), "has 32 bytes"),
        (archive(members={"branch-to-target.bin": words(1, 1, 0, 2**32)}), "position 4,294,967,296"),
        (archive(members={"state-to-choices.bin": words(1, 0, 3)}), "do not rise"),
        (archive(members={"sojourn/index.json": b'{"version": 2}'}), "later release"),
        (archive(**{"format-version": 2}), "version 2"),
        (archive(members={"./index.json": None}), "no index.json"),
        (archive()[:5120], "truncated"),
        (gzip.compress(archive())[:-20], "truncated"),
        (b"", "empty"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_refusals(read_text, content, message):
    with pytest.raises(sj.ModelError, match=f"m.umb: .*{message}"):
        read_text(m_umb=content)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_a_file_that_unpacks_without_end_is_refused(read_text, monkeypatch, pack):
    monkeypatch.setattr(archives, "FREELY_UNPACKED", 2**20)
    with pytest.raises(sj.ModelError, match="over 500 times its size"):
        read_text(m_umb=pack(bytes(2**23)))


def test_a_file_that_unpacks_to_more_than_memory_is_refused(read_text, monkeypatch):
    monkeypatch.setattr(archives, "machine_memory", lambda: 20_000)
    with pytest.raises(sj.ModelError, match="Unpacking the file would need more"):
        read_text(m_umb=gzip.compress(archive()))
