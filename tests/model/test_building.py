import pickle

import numpy as np
import pytest
from scipy import sparse

import sojourn as sj
from sojourn.model.draft import Draft, RewardDraft
from sojourn.model.process import build

BY_ACTION = np.array([[[0.5, 0.5, 0], [0, 1, 0], [0.25, 0, 0.75]], [[0, 0, 1], [1, 0, 0], [0, 0.5, 0.5]]])
REWARDS = np.array([[1.0, 2], [3, 4], [5, 6]])
PAIR_ROWS = BY_ACTION.swapaxes(0, 1).reshape(6, 3)
SHUFFLE = [4, 1, 0, 5, 3, 2]
STATES, ACTIONS = np.divmod(np.arange(6), 2)

LAYOUTS = {
    "pymdptoolbox": lambda: sj.MDP(BY_ACTION, REWARDS),
    "pymdptoolbox, sparse": lambda: sj.MDP([sparse.csr_matrix(each) for each in BY_ACTION], REWARDS),
    "pymdptoolbox, transition rewards": lambda: sj.MDP(BY_ACTION, np.repeat(REWARDS.T[..., None], 3, axis=2)),
    "sparse transition rewards": lambda: sj.MDP(
        [sparse.csr_array(each) for each in BY_ACTION],
        [sparse.csr_array(np.tile(each[:, None], 3)) for each in REWARDS.T],
    ),
    "quantecon": lambda: sj.MDP(BY_ACTION.swapaxes(0, 1), REWARDS),
    "pairs": lambda: sj.MDP.from_pairs(PAIR_ROWS, REWARDS.ravel(), STATES, ACTIONS),
    "shuffled sparse pairs": lambda: sj.MDP.from_pairs(
        sparse.coo_array(PAIR_ROWS[SHUFFLE]), REWARDS.ravel()[SHUFFLE], STATES[SHUFFLE], ACTIONS[SHUFFLE]
    ),
    "shared pairs": lambda: sj.MDP.from_pairs(
        sparse.csr_array(PAIR_ROWS), REWARDS.ravel(), STATES, ACTIONS, copy=False
    ),
    "pickled": lambda: pickle.loads(pickle.dumps(sj.MDP(BY_ACTION, REWARDS))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model(layout):
    model = LAYOUTS[layout]()
    for state, action in np.ndindex(3, 2):
        assert model.transitions(state, action) == {t: p for t, p in enumerate(BY_ACTION[action, state]) if p}
        assert model.stream().expected[model.choice(state, action)] == REWARDS[state, action]


def test_a_cube_with_as_many_actions_as_states_needs_its_layout():
    cube = np.array([[[1, 0], [1, 0]], [[0, 1], [0, 1]]])
    with pytest.raises(sj.ModelError, match="ambiguous"):
        sj.MDP(cube, np.zeros((2, 2)))
    assert sj.MDP(cube, 0, layout="action-first").transitions(0, 1) == {1: 1}
    assert sj.MDP(cube, 0, layout="state-first").transitions(0, 1) == {0: 1}


def test_a_reward_of_minus_infinity_removes_the_action():
    model = sj.MDP(BY_ACTION, [[1, -np.inf], [3, 4], [5, 6]], states="abc", actions=["x", "y"])
    assert model.actions_in("a") == ("x",)
    assert model.actions_in("b") == ("x", "y")


def test_pairs_may_be_labelled():
    rows, names = [[0, 1], [1, 0], [1, 0]], ["new", "old"]
    model = sj.MDP.from_pairs(rows, [1, 2, 3], ["new", "old", "old"], ["run", "run", "fix"])
    assert model.transitions("new") == {"old": 1}
    with pytest.raises(sj.ModelError, match="state_names"):
        sj.MDP.from_pairs(rows, [1, 2, 3], ["old", "new", "old"], ["run", "run", "fix"])
    model = sj.MDP.from_pairs(rows, [1, 2, 3], ["old", "new", "old"], ["run", "run", "fix"], state_names=names)
    assert model.transitions("new") == {"new": 1}


def test_a_model_is_immutable_and_leaves_its_inputs_alone():
    matrix, rewards = sparse.csr_array([[0.499999, 0.5], [0, 1]]), np.array([1.0, 2])
    model = sj.MRP(matrix, rewards)
    shared = sj.MDP.from_pairs(matrix, rewards, [0, 1], [0, 0], copy=False)
    assert matrix.data[0] == 0.499999
    assert sum(shared.transitions(0).values()) == pytest.approx(1, abs=1e-15)
    matrix.data[:], rewards[:] = 0, 0
    assert model.transitions(1) == {1: 1}
    assert model.stream().expected.tolist() == [1, 2]
    with pytest.raises(AttributeError):
        model.states = ()
    with pytest.raises(ValueError, match="read-only"):
        model.dynamics.probabilities[0] = 0


def test_sparse_input_stays_sparse():
    assert len(sj.MRP(sparse.eye_array(10**6), 1).dynamics.successors) == 10**6


def test_terminal_states_end_the_process_whatever_their_rows_say():
    model = sj.MRP([[0, 0, 0], [0.5, 0, 0.5], [0, 1, 0]], [np.nan, 1, 7], states="abc", terminal=["a", "c"])
    assert model.terminal == ("a", "c")
    assert model.transitions("c") == {"c": 1}
    assert model.stream().expected.tolist() == model.stream(1).expected.tolist() == [0, 1, 0]


def test_targets():
    model = sj.MRP(np.eye(3), states=[(0, 0), (0, 1), "exit"], labels={"grid": [(0, 0), (0, 1)]})
    assert model.states_in((0, 1)) == model.states_in("(0,1)") == ((0, 1),)
    assert model.select(["grid", "exit"]).all()
    assert model.states_in(lambda state: state == "exit") == ("exit",)
    with pytest.raises(sj.ModelError, match="Did you mean 'grid'"):
        model.select("gird")
    with pytest.raises(sj.ModelError, match=r"no state or label \(0, 2\)"):
        model.select((0, 2))


@pytest.mark.parametrize(
    ("initial", "expected"),
    [("b", [0, 1]), ({"a", "b"}, [0.5, 0.5]), ({"a": 0.25, "b": 0.75}, [0.25, 0.75]), ([1, 0], [1, 0])],
)
def test_initial_distributions(initial, expected):
    assert sj.MRP(np.eye(2), states="ab", initial=initial).initial.tolist() == expected


def test_streams():
    model = sj.MRP(np.eye(2), {"cost": [1, 2], "qaly": [3, 4]})
    assert model.stream().is_cost
    assert not model.stream("qaly").is_cost
    with pytest.raises(sj.ModelError, match="Did you mean 'qaly'"):
        model.stream("qualy")
    with pytest.raises(sj.ModelError, match="several"):
        sj.MRP(np.eye(2), {"a": 1, "b": 2}).stream()


def test_a_fair_gamble_earns_exactly_nothing():
    assert sj.MRP([[0.1, 0.3, 0.6]] * 3, [[3, -1, 0]] * 3).stream().expected.tolist() == [0, 0, 0]


def test_scattered_rows_are_gathered_with_their_rewards():
    rewards = RewardDraft(on_states=np.array([100.0, 0]), on_transitions=np.array([1.0, 2, 3, 4, 5]))
    rows = [np.array(each) for each in ([0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [1, 1, 0, 1, 0], [0.5, 1, 1, 0.5, 0])]
    model = build(Draft.from_rows(*rows, states="ab", actions="xy", rewards={"reward": rewards}))
    assert model.transitions("a", "x") == {"b": 1}
    assert model.stream().per_transition.tolist() == [101, 104, 103, 2]
    assert model.stream().expected.tolist() == [102.5, 103, 2]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sj.MRP([[0.5, 0.4], [0, 1]], states="ab"), "state 'a'.*sum to 0.9.*normalize"),
        (lambda: sj.MRP([[1.5, -0.5], [0, 1]], states="ab"), "state 'a', next state 'b'.*-0.5"),
        (lambda: sj.MRP([[np.nan, 1], [0, 1]], normalize=True), "probability is nan"),
        (lambda: sj.MRP([[0, 0], [0, 1]], normalize=True), "sum to 0.*terminal"),
        (lambda: sj.MRP(np.eye(2), [1, np.inf]), "state 1: the reward is inf"),
        (lambda: sj.MRP(np.eye(2), [1, 2, 3]), r"shape \(3,\)"),
        (lambda: sj.MRP(np.eye(2), states="aa"), "repeat: 'a'"),
        (lambda: sj.MRP(np.eye(2), states="abc"), "3 names"),
        (lambda: sj.MRP([[1], [0, 1]]), "rectangular"),
        (lambda: sj.MRP(np.ones((2, 3))), "square"),
        (lambda: sj.MRP(np.zeros((0, 0))), "no states"),
        (lambda: sj.MRP(np.eye(2), initial=[0.5, 0.4]), "sum to 0.9"),
        (lambda: sj.MRP(np.eye(2), states=["new", "worn"], terminal="wron"), "Did you mean 'worn'"),
        (lambda: sj.MRP(np.zeros((25, 25))), "(?s)25 faults.*state 9:.*15 more"),
        (lambda: sj.MDP(np.eye(2)), "three axes"),
        (lambda: sj.MDP(np.ones((2, 3, 4))), r"shape \(2, 3, 4\)"),
        (lambda: sj.MDP(BY_ACTION, REWARDS.T), r"shape \(2, 3\)"),
        (lambda: sj.MDP.from_pairs(np.eye(2), 0, [0, 0], "xx"), "(?s)more than one row.*1 has no actions"),
        (lambda: sj.MDP.from_pairs(np.eye(2), 0, [0, 2], "xx"), "state number 2"),
        (lambda: sj.MDP.from_pairs(np.eye(2), 0, [0], "xx"), "2 rows.*1 states"),
    ],
)
def test_bad_input_is_named(make, words):
    with pytest.raises(sj.ModelError, match=words):
        make()


def test_changing_a_sparse_matrix_afterwards_leaves_the_model_alone():
    matrix = sparse.csr_array([[0.5, 0.5], [0.0, 1.0]])
    model = sj.MRP(matrix)
    matrix.data[0] = 0
    matrix.eliminate_zeros()
    assert model.transitions(0) == {0: 0.5, 1: 0.5}


@pytest.mark.parametrize("rows_at_once", [1, 2, 3])
def test_the_size_of_the_pieces_changes_nothing(monkeypatch, rows_at_once):
    def built():
        rewards = np.arange(18.0).reshape(2, 3, 3) - 6.5
        model = sj.MDP(BY_ACTION * 3, rewards, terminal=[0, 2], normalize=True)
        return (*model.dynamics, model.choice_actions, *vars(model.stream()).values())

    whole = built()
    monkeypatch.setattr("sojourn.model.assembly._ROWS_AT_ONCE", rows_at_once)
    np.testing.assert_equal(built(), whole)
