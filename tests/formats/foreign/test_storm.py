"""Storm reads what we write, and builds the modelling languages for us."""

import json

import numpy as np
import pytest

import sojourn as sj

stormpy = pytest.importorskip("stormpy")

COIN = """mdp
const int N;
module coin
  heads: [0..N] init 0;
  [fair] heads < N -> 1/2: (heads'=heads+1) + 1/2: (heads'=0);
  [bent] heads < N -> 1/3: (heads'=heads+1) + 2/3: (heads'=0);
endmodule
label "won" = heads = N;
rewards "flips" [fair] true: 1; [bent] true: 1; endrewards
"""


def storm_values(path, question):
    theirs = (stormpy.build_model_from_umb if ".umb" in path.suffixes else stormpy.build_model_from_drn)(str(path))
    result = stormpy.model_checking(theirs, stormpy.parse_properties(question)[0])
    return [result.get_value(state) for state in range(theirs.nr_states)]


@pytest.mark.parametrize("name", ["m.umb", "m.drn", "m.umb.xz", "m.drn.gz"])
@pytest.mark.parametrize("goal", ["min", "max"])
def test_storm_gets_the_same_values(rich_model, tmp_path, name, goal):
    sj.write(rich_model, tmp_path / name)
    ours = sj.solve(rich_model, sj.Total(until="Goal"), minimize=goal == "min")
    assert storm_values(tmp_path / name, f'R{{"cost"}}{goal}=? [F "Goal"]') == pytest.approx(ours.values, rel=1e-5)


@pytest.mark.parametrize("name", ["m.umb", "m.drn"])
@pytest.mark.parametrize("decides", [False, True])
def test_repeated_and_unsorted_successors_with_their_own_rewards(tmp_path, name, decides):
    chance = np.random.default_rng(0)

    def step(state, action=None):
        successors = [*chance.integers(0, 9, 6).tolist(), 9]
        return zip(chance.dirichlet(np.ones(7)), successors, chance.random(7), strict=True)

    options = {"terminal": 9, "labels": {"end": [9]}}
    model = sj.MDP.from_function(step, 0, [0, 1], **options) if decides else sj.MRP.from_function(step, 0, **options)
    sj.write(model, tmp_path / name)
    theirs = storm_values(tmp_path / name, f'R{"max" * decides}=? [F "end"]')
    assert theirs == pytest.approx(sj.solve(model, sj.Total()).values, rel=1e-5)


@pytest.mark.parametrize("constants", ["N=3", {"N": 3}])
def test_the_prism_language(read_text, constants, capfd):
    model = read_text({"constants": constants}, m_prism=COIN)
    solution = sj.solve(model, sj.Total(until="won"), minimize=True)
    assert (solution.value(0), solution.action(0)) == (pytest.approx(14), "fair")
    assert not capfd.readouterr().out


def test_jani(read_text):
    destinations = [{"location": place, "probability": {"exp": 0.5}} for place in "ab"]
    won = {"name": "b", "transient-values": [{"ref": "won", "value": True}]}
    automaton = {"name": "coin", "locations": [{"name": "a"}, won], "initial-locations": ["a"]}
    document = {
        **{"jani-version": 1, "name": "coin", "type": "dtmc", "system": {"elements": [{"automaton": "coin"}]}},
        "variables": [{"name": "won", "type": "bool", "transient": True, "initial-value": False}],
        "automata": [{**automaton, "edges": [{"location": "a", "destinations": destinations}]}],
    }
    model = read_text(m_jani=json.dumps(document))
    assert sj.solve(model, sj.Total(until="won"), reward=1).value(0) == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COIN, "leaves 'N' open"),
        (COIN.replace("mdp", "ctmc"), "continuous-time"),
        (COIN.replace("mdp", "smg"), "a game"),
        (COIN.replace("int N", "int N = 2").replace("heads < N", "true"), "out of its range"),
        (COIN[:90], "Storm cannot build it"),
    ],
    ids=lambda case: case[:14],
)
def test_refusals(read_text, text, message):
    with pytest.raises(sj.ModelError, match=message):
        read_text(m_nm=text)
