import math
import shutil

import numpy as np
import pytest

import ridgewalk as rw

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = {"x": rw.Real(0, 1), "y": rw.Real(0, 1)}


def sampled(objective, space, count, direction="minimize", seed=0, **options):
    """Return a study of random points of the unit cube."""
    study = rw.Study(space, direction=direction, **options)
    for point in np.random.default_rng(seed).random((count, len(space))):
        params = dict(zip(space, point, strict=True))
        study.add(params, objective(params))
    return study


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.7) ** 2


def test_importance_matches_the_total_effects_of_ishigami():
    def ishigami(params):
        a, b, c, _ = (math.pi * (2 * value - 1) for value in params.values())
        return math.sin(a) * (1 + 0.1 * c**4) + 7 * math.sin(b) ** 2

    shares = sampled(ishigami, dict.fromkeys("abcd", rw.Real(0, 1)), 150).importance()

    assert shares == pytest.approx({"a": 0.448, "b": 0.356, "c": 0.196, "d": 0}, abs=0.06)
    assert list(shares) == list("abcd")
    assert sum(shares.values()) == pytest.approx(1)


def test_importance_of_main_effects_has_next_to_no_sampling_error():
    study = sampled(lambda p: p["a"] + 2 * p["b"] + 3 * p["c"], dict.fromkeys("abc", rw.Real(0, 1)), 30)

    assert study.importance() == pytest.approx({"a": 1 / 14, "b": 4 / 14, "c": 9 / 14}, abs=0.004)


def test_importance_and_predict_take_a_limited_outcome():
    study = sampled(
        lambda p: {"a": p["x"], "b": 5 * p["y"]}, SQUARE, 20, {"a": "maximize"}, limits={"b": (1, None)}
    )

    assert study.importance("b")["y"] > 0.99
    assert study.predict([{"x": 0.2, "y": 0.6}], "b").mean == pytest.approx([3], abs=0.01)
    with pytest.raises(ValueError, match=r"\['a', 'b'\]"):
        study.importance("c")


def test_recommend_beats_luck_and_its_interval_holds_the_truth():
    rng = np.random.default_rng(0)
    held, regrets = [], []
    for seed in range(20):
        study = sampled(lambda p: rng.normal(80 - 50 * bowl(p), 3), SQUARE, 50, "maximize", seed)
        pick = study.recommend()
        held.append(pick.low <= 80 - 50 * bowl(pick.params) <= pick.high)
        regrets.append([bowl(pick.params), bowl(study.best.params)])
        assert pick.high - pick.low < 12  # One measurement's interval is 12 wide.

    ours, luckiest = np.mean(regrets, axis=0)
    assert ours < 0.75 * luckiest
    assert np.mean(held) >= 0.85


def test_recommend_stays_within_the_limits():
    study = sampled(
        lambda p: {"a": p["x"], "b": p["x"]}, SQUARE, 20, {"a": "minimize"}, limits={"b": (0.5, 1)}
    )

    assert study.recommend().params == study.best.params


@pytest.mark.parametrize("question", ["recommend", "importance"])
def test_too_few_results_are_named(question):
    with pytest.raises(rw.NoResult, match="needs 3 results"):
        getattr(sampled(bowl, SQUARE, 2), question)()


def test_constant_results_have_a_pick_and_no_importance():
    study = sampled(lambda p: 4.0, SQUARE, 12)

    assert study.recommend().mean == pytest.approx(4)
    with pytest.raises(rw.NoResult, match="the same"):
        study.importance()


def test_advice_goes_on_early_and_stops_on_a_solved_bowl():
    study = rw.minimize(bowl, SQUARE, trials=7, seed=0)
    assert study.advice().keep_going

    study.optimize(bowl, trials=40)
    assert not study.advice().keep_going
    assert study.advice().at_bounds == {}


def test_advice_names_the_bound_that_hides_the_optimum():
    space = {"x": rw.Real(0.5, 1), "y": rw.Real(0, 1), "unused": rw.Real(0, 1)}

    advice = rw.minimize(bowl, space, trials=25, seed=0).advice()

    assert advice.at_bounds == {"x": "low"}
    assert "the low end of x" in str(advice)


def test_advice_stops_when_every_setting_was_tried():
    assert not rw.minimize(lambda p: p["x"], {"x": range(4)}, trials=4).advice().keep_going


def test_advice_on_several_objectives_follows_the_front():
    study = rw.Study({"x": rw.Real(0, 9)}, direction={"a": "minimize", "b": "minimize"})
    for x in np.linspace(0, 1, 15):
        study.add({"x": x}, {"a": x, "b": 1 - x})
    assert study.advice().keep_going

    for x in np.linspace(2, 9, 15):
        study.add({"x": x}, {"a": x, "b": x})
    assert not study.advice().keep_going


@pytest.mark.parametrize("wild", [[50], [1e300], [-1e3], [1e6, -1e6, 1e6]])
def test_stray_results_leave_importance_as_it_was(wild):
    study = sampled(bowl, SQUARE | {"unused": rw.Real(0, 1)}, 30)
    for index, value in enumerate(wild):
        study.add(dict.fromkeys(study.space, 0.2 + 0.3 * index), value)

    assert study.importance() == pytest.approx({"x": 0.5, "y": 0.5, "unused": 0}, abs=0.03)


def test_wild_results_count_where_a_parameter_explains_them():
    study = sampled(lambda p: p["x"], {"x": rw.Real(0, 1), "y": rw.Real(0, 1.2)}, 30)
    for x in (0.1, 0.5, 0.9):
        study.add({"x": x, "y": 1.15}, 1e4)

    assert study.importance()["y"] > 0.8


def test_importance_credits_a_choice_of_which_few_values_were_tried():
    study = rw.Study({"kind": [f"k{i}" for i in range(1000)], "x": rw.Real(0, 1)}, direction="minimize")
    for index, x in enumerate(np.random.default_rng(0).random(30)):
        study.add({"kind": f"k{index % 5}", "x": x}, index % 5 + x)

    assert study.importance()["kind"] == pytest.approx(2 / (2 + 1 / 12), abs=0.03)


def test_recommend_gives_a_setting_of_the_space_as_it_is_now(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db"}
    study = rw.Study({"x": rw.Real(0, 1), "kind": ["gone", "kept"], "dropped": [1]}, **options)
    for x in np.linspace(0, 1, 5):
        study.add({"x": x, "kind": "gone", "dropped": 1}, x)
        study.add({"x": x, "kind": "kept", "dropped": 1}, x + 1)

    pick = rw.Study({"x": rw.Real(0, 1), "kind": ["kept", "new"]}, **options).recommend()

    assert pick.params == {"x": 0, "kind": "kept"}
    assert pick.mean == pytest.approx(1, abs=0.05)


def test_advice_stops_when_every_allowed_setting_was_tried():
    study = rw.Study({"x": range(9)}, direction="minimize", allow=lambda p: p["x"] % 3 == 0)
    for total, keep_going in ((2, True), (3, False)):
        study.optimize(lambda p: p["x"], trials=total)
        assert study.advice().keep_going is keep_going


@pytest.mark.parametrize(("count", "keep_going"), [(12, True), (40, False)])
def test_advice_gives_up_on_results_that_never_differ(count, keep_going):
    assert sampled(lambda p: 4.0, SQUARE, count).advice().keep_going is keep_going


def test_advice_names_a_bound_that_an_added_result_lies_far_beyond():
    study = sampled(lambda p: -min(p["x"], 1.2), {"x": rw.Real(0, 1)}, 12)
    for x in (1.6, 1.8, 50):
        study.add({"x": x}, -1.2 - 1e-6 * x)

    assert study.advice().at_bounds == {"x": "high"}


def test_advice_goes_on_once_the_space_has_grown(tmp_path):
    path = tmp_path / "s.db"
    study = rw.minimize(lambda p: (p["x"] - 3) ** 2 + p["y"], SQUARE, trials=25, storage=path, seed=0)
    assert not study.advice().keep_going

    for name, change in {"wider": {"x": rw.Real(0, 5)}, "added": {"z": rw.Real(0, 1)}}.items():
        copy = shutil.copy(path, tmp_path / f"{name}.db")
        assert rw.Study(SQUARE | change, direction="minimize", storage=copy).advice().keep_going, name


@pytest.mark.parametrize("obstacle", ["rule", "limit", "failure"])
@pytest.mark.parametrize("in_the_way", [False, True])
def test_advice_hopes_for_an_untried_range_unless_it_is_out_of_reach(obstacle, in_the_way):
    def cost(p):  # Above 0.8, a setting is of no use.
        return p["x"] if in_the_way else p["y"]

    def objective(p):
        failed = obstacle == "failure" and cost(p) > 0.8
        return None if failed else {"loss": (p["x"] - 3) ** 2 + p["y"], "cost": cost(p)}

    study = rw.Study(
        SQUARE | {"x": rw.Real(0, 2)},
        direction={"loss": "minimize"},
        allow=(lambda p: cost(p) <= 0.8) if obstacle == "rule" else None,
        limits={"cost": (None, 0.8)} if obstacle == "limit" else None,
    )
    for x, y in [(0.8 if in_the_way else 1, 0), (0.8001, 0), *np.random.default_rng(0).random((50, 2))]:
        if obstacle != "rule" or cost({"x": x, "y": y}) <= 0.8:
            study.add({"x": x, "y": y}, objective({"x": x, "y": y}))

    assert study.advice().keep_going is not in_the_way


def test_advice_goes_on_after_a_grid_that_straddles_the_optimum():
    study = rw.Study(SQUARE, direction="minimize")
    for x in np.linspace(0, 1, 5):
        for y in np.linspace(0, 1, 9):
            study.add({"x": x, "y": y}, (x - 0.12) ** 2 + (y - 0.13) ** 2)

    assert study.advice().keep_going


def test_questions_of_no_or_endless_size_are_refused():
    study = sampled(bowl, SQUARE, 5)

    with pytest.raises(ValueError, match="at least one"):
        study.predict([])
    with pytest.raises(ValueError, match="at most 10,000"):
        study.promising(10**10)


def test_the_shares_of_a_few_parameters_are_not_spread_over_many():
    study = rw.Study({f"x{i}": rw.Real(0, 1) for i in range(50)}, direction="minimize", seed=0)
    for x in np.random.default_rng(50).random((100, 50)):
        study.add({f"x{i}": value for i, value in enumerate(x)}, 3 * x[3] + 4 * (x[7] - 0.5) ** 2)
    linear, square = 9 / 12, 16 / 180  # The variances of the two terms.
    shares = study.importance()
    assert shares["x3"] == pytest.approx(linear / (linear + square), abs=0.04)
    assert shares["x7"] == pytest.approx(square / (linear + square), abs=0.04)
