import math

import numpy as np

import sojourn as sj

GOLF = sj.problems.golf()
(TEE,) = GOLF.states_in("tee")
PLACES = GOLF.states[:-1]


def test_each_stroke_costs_one_and_only_the_club_is_chosen():
    assert GOLF.terminal == ("hole",)
    assert set(GOLF.stream().of_transitions(GOLF.dynamics)[:-1]) == {-1}
    assert {GOLF.actions_in(place) for place in PLACES} == {("putter", "driver")}


def test_putts_are_exact_and_short_and_drives_long_and_scattered():
    for place in PLACES:
        (rest,) = GOLF.transitions(place, "putter")
        assert math.dist(place, (0, 0) if rest == "hole" else rest) <= 4
    landings = GOLF.transitions(TEE, "driver")
    assert len(landings) > 1 and min(math.dist(TEE, landing) for landing in landings) > 8


def test_putting_values():
    putting = sj.evaluate(GOLF, lambda _: "putter", sj.Total())
    assert putting.value(TEE) == -6
    assert np.array_equal(putting.values == -1, GOLF.select("green"))
    assert np.array_equal(putting.values == -np.inf, GOLF.select("sand")) and GOLF.select("sand").any()


def test_the_driver_holes_out_only_from_a_small_part_of_the_green():
    near, green = {place for place in PLACES if "hole" in GOLF.transitions(place, "driver")}, GOLF.states_in("green")
    assert near < set(green) and 0 < len(near) < len(green) / 4


def test_two_drives_and_a_putt_are_best():
    best = sj.solve(GOLF, sj.Total())
    assert math.isclose(best.action_values(TEE)["driver"], -3) and best.optimal_actions(TEE) == ("driver",)
    assert np.isfinite(best.values).all()
    for second in GOLF.transitions(TEE, "driver"):
        assert best.action(second) == "driver"
        assert set(GOLF.transitions(second, "driver")) <= set(GOLF.states_in("green"))
