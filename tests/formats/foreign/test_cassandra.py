import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sojourn as sj
from sojourn.formats.foreign.wildcards import ANY, WildcardTable

PREAMBLE = "discount : 0.9  # ignored\nvalues: cost\nstates: low\n  mid high\nactions: stay R\n"
MDP = f"""{PREAMBLE}start: 0.5 0 0.5
T: * identity
T: R : low uniform
T: R : 1 reset
T:R:high 0.1 0.2
  0.7
T: stay : high : high 0
T: stay : high : low 1.0
R: * : * : * 1
R: R : high 10 20 30
R: stay 0 0 0  0 5 0  6 0 0
"""


def test_later_entries_overwrite_earlier_ones(read_text):
    model = read_text(m_mdp=MDP)
    rows = [[1, 0, 0], [1 / 3] * 3, [0, 1, 0], [0.5, 0, 0.5], [1, 0, 0], [0.1, 0.2, 0.7]]
    np.testing.assert_allclose(model.dynamics.to_sparse().toarray(), rows)
    np.testing.assert_allclose(model.stream("cost").expected, [0, 1, 5, 1, 6, 26])
    assert model.stream().is_cost


def test_rewards_are_averaged_over_observations(read_text, caplog):
    entries = "T: * uniform O: * uniform O: * : 1 0.2 0.8 R: 0 : 0 1 3 10 20 R: 0 : 1 : * : dim 4"
    model = read_text(m_pomdp=f"states: 2 actions: 1 observations: dim lit {entries}")
    np.testing.assert_allclose(model.stream().expected, [(2 + 18) / 2, (2 + 0.8) / 2])
    assert model.initial.tolist() == [0.5, 0.5]
    assert "underlying MDP" in caplog.text


@pytest.mark.parametrize(
    ("start", "chances"),
    [
        ("start: mid", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: uniform", [1 / 3] * 3),
        ("start: low high", [0.5, 0, 0.5]),
        ("start include: 0 mid", [0.5, 0.5, 0]),
        ("start exclude : low", [0, 0.5, 0.5]),
    ],
)
def test_starts(read_text, start, chances):
    assert read_text(m_mdp=f"{PREAMBLE}{start}\nT: * identity").initial.tolist() == pytest.approx(chances)


def test_wildcards_of_zero_are_not_expanded(read_text):
    model = read_text(m_mdp="states: 100000 actions: 2 T: * : * : * 0 T: * : * : 7 1 R: * : * : * 2")
    assert (len(model.dynamics.successors), model.stream().expected.min()) == (200_000, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MDP.replace("R : low", "R : lov"), "line 8: There is no state 'lov'"),
        (MDP.replace("  0.7\n", ""), "line 10: 'T:' has 2 numbers here, but needs 3"),
        (MDP.replace("0.7", "0.6"), "line 10, state 'high', action 'R': the probabilities sum to 0.9"),
        (MDP.replace("T: * identity", ""), "state 'low', action 'stay': the probabilities sum to 0"),
        (MDP.replace("0.5 0 0.5", "0.5 0.5"), "has 2 probabilities, but there are 3 states"),
        ("states: 1000000000000 actions: 1", "claims 1,000,000,000,000 states"),
        ("states: 10000000 actions: 1 T: 0 : 0 : 0 1", "claims 10,000,000 states"),
        ("states: 2000000 actions: 1 T: * uniform", "would need more than"),
        ("states: 1 actions: 1 observations: 2 T: * identity R: 0 : 0 : 0 : 1 5", "'O: 0 : 0' must"),
        ("T: * identity", "must declare 'states:'"),
        ("mdp\nmodule m", "Expected a keyword"),
    ],
    ids=lambda case: case[-30:],
)
def test_refusals(read_text, text, message):
    with pytest.raises(sj.ModelError, match=message):
        read_text(m_mdp=text)


@given(st.lists(st.tuples(st.tuples(*[st.integers(ANY, 2)] * 3), st.integers(0, 2))))
def test_a_wildcard_table_matches_a_dense_one(entries):
    table, dense = WildcardTable((3, 4, 3)), np.zeros((3, 4, 3))
    for indices, value in entries:
        table.set(indices, value, 0)
        dense[tuple(slice(None) if index == ANY else index for index in indices)] = value
    cells, values, _ = table.nonzero()
    np.testing.assert_equal((tuple(cells), values), (np.nonzero(dense), dense[dense != 0]))
