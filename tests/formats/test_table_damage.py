"""Damaged input gives a result or a ModelError, and nothing else."""

import contextlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sojourn as sj
from sojourn.formats import read_policy, write_table
from sojourn.formats.tables import delimited

LONG = (
    b"state,action,next_state,probability,cost,terminal,initial,label: far\n"
    b"up,go,up,1/2,1.5,,1,\nup,go,end,50%,2,,,\nup,stay,up,1,-1,,,\nend,,,,,1,,x\n"
)
SQUARE = b"from;up;down;reward\nup;0,5;0,5;1\ndown;;1;2\n"
POLICY = b"time,state,action,probability\n0,up,go,1\n1,up,go,.5\n1,up,stay,.5\n"
LOG = b"id,time,state,action,reward\n1,30/01/2024,a,go,1\n1,31/01/2024,b,go,2\n1,01/02/2024,a,,\n2,30/01/2024,b,go,3\n"
PIECES = [
    b"",
    *b', ; " . - / % 0 1e999 nan inf up state \xff \xef\xbb\xbf \0 : 99999999999999999999'.split(),
    b"\n",
    b"\r",
    b" ",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 10**5), st.sampled_from([0, 1, 1, 3, 20, 10**6]), st.sampled_from(PIECES)), max_size=4
)


def damaged(content, edits):
    for place, length, piece in edits:
        place %= len(content) + 1
        content = content[:place] + piece + content[place + length :]
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damage")


def outcome(path):
    try:
        model = sj.read(path)
    except sj.ModelError:
        return None
    assert np.allclose(model.dynamics.to_sparse().sum(axis=1), 1)
    assert all(np.isfinite(stream.expected).all() for stream in model.rewards.values())
    return tuple(model.states), [
        each.tolist() for each in (*model.dynamics, *(s.expected for s in model.rewards.values()))
    ]


@settings(max_examples=400)
@given(st.sampled_from([LONG, SQUARE]), EDITS)
def test_both_readers_of_text_agree(folder, content, edits):
    (path := folder / "model.csv").write_bytes(damaged(content, edits))
    small = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "LARGE_BYTES", 0)
        assert outcome(path) == small


@pytest.mark.parametrize("ending", [".xlsx", ".parquet", ".arrow"])
@settings(max_examples=100)
@given(edits=EDITS)
def test_binary_tables(folder, ending, edits):
    write_table(pl.read_csv(LONG), path := folder / f"model{ending}")
    path.write_bytes(damaged(path.read_bytes(), edits))
    assert outcome(path) or edits


@settings(max_examples=200)
@given(EDITS)
def test_policies(folder, edits):
    model = sj.read(pl.read_csv(LONG))
    (path := folder / "policy.csv").write_bytes(damaged(POLICY, edits))
    with contextlib.suppress(sj.ModelError) if edits else contextlib.nullcontext():
        assert read_policy(path, model).at(0).probabilities().sum() == pytest.approx(2)


@settings(max_examples=400)
@given(EDITS)
def test_logs(folder, edits):
    (path := folder / "log.csv").write_bytes(damaged(LOG, edits))
    with contextlib.suppress(sj.ModelError) if edits else contextlib.nullcontext():
        fitted = sj.estimate(path)
        assert 0 < fitted.counts.sum() == len(fitted.log.histories)
