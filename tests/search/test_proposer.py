import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_info

import ridgewalk as rw
from ridgewalk.search import Proposer
from ridgewalk.search.trust_region import CoarseTrustRegion, TrustRegion
from ridgewalk.space import Space

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = {"x": rw.Real(0, 1), "y": rw.Real(0, 1)}


def bowl(params):
    return (params["x"] - 0.27) ** 2 + (params["y"] - 0.81) ** 2


def run(objective, space=SQUARE, trials=25, direction="minimize", seed=0, **options):
    study = rw.Study(space, direction=direction, seed=seed, **options)
    for _ in range(trials):
        trial = study.ask()
        study.tell(trial, objective(trial.params))
    return study


KINDS = st.one_of(
    st.builds(lambda low, span: rw.Real(low, low + span), st.floats(-1e9, 1e9), st.floats(0, 1e9)),
    st.builds(lambda low, ratio: rw.Real(low, low * ratio, log=True), st.floats(1e-9, 1), st.floats(1, 1e9)),
    st.builds(lambda count: rw.Real(0.1, 0.1 * count, step=0.1), st.integers(1, 30)),
    st.builds(lambda high, log: rw.Int(1, high, log=log), st.integers(1, 10**6), st.booleans()),
    st.builds(rw.Ordinal, st.lists(st.integers(-99, 99), min_size=1, max_size=5, unique=True)),
    st.builds(lambda count: rw.Choice([None, "a", (1, 2), [3]][:count]), st.integers(1, 4)),
)


@st.composite
def spaces(draw):
    space = {}
    for index, kind in enumerate(draw(st.lists(KINDS, min_size=1, max_size=5))):
        parents = [name for name, other in space.items() if other.size]
        if parents and draw(st.booleans()):
            parent = draw(st.sampled_from(parents))
            kind = replace(kind, when={parent: [space[parent].decode(0)]})
        space[f"p{index}"] = kind
    return space


@given(spaces(), st.lists(st.floats(), min_size=18, max_size=18), st.booleans())
def test_every_proposal_is_valid_and_new_whatever_the_results(space, results, two_objectives):
    direction = {"a": "minimize", "b": "maximize"} if two_objectives else {"a": "minimize"}
    study = rw.Study(space, direction=direction, seed=0)
    seen = []
    for index, result in enumerate(results):
        try:
            trial = study.ask()
        except rw.SpaceExhausted:
            assert None in [k.size for k in space.values()] or len(Space(space).enumerate(99)) == len(seen)
            break
        params = trial.params
        for name, kind in space.items():
            active = all(p in params and params[p] in values for p, values in (kind.when or {}).items())
            assert (name in params) == active
            assert not active or kind.contains(params[name])
        assert params not in seen
        seen.append(params)
        if index % 7 != 6:  # Some are left running.
            study.tell(trial, dict(zip(direction, [result, results[-index]], strict=False)))


@pytest.mark.parametrize(
    "distort",
    [
        lambda v: v,
        lambda v: v * 1e-300,
        lambda v: v * 1e300,
        lambda v: 1e9 + v,
        lambda v: 1e200 if v > 0.3 else v,
    ],
    ids=["plain", "tiny", "huge", "offset", "outliers"],
)
def test_a_bowl_is_solved_at_any_scale(distort):
    # Random search leaves about 1e-2 after as many trials.
    assert bowl(run(lambda p: distort(bowl(p)), trials=30).best.params) < 1e-4


def test_a_narrow_turned_valley_is_followed():
    def valley(p):
        return math.sqrt(1e4 * (p["x"] + p["y"] - 0.9) ** 2 + (p["x"] - p["y"] - 0.3) ** 2)

    assert run(valley, trials=50).best.value < 0.05


def test_constant_results_spread_the_trials_out():
    x = sorted(trial.params["x"] for trial in run(lambda p: 1.0, {"x": rw.Real(0, 1)}, trials=20).trials)

    assert np.diff([0, *x, 1]).max() < 0.1  # Random points leave a gap of 0.17 on average.


def test_a_grid_of_a_trillion_points_is_searched():
    study = run(lambda p: sum((v - 37) ** 2 for v in p.values()), {name: range(100) for name in "abcdef"}, 40)

    assert study.best.value <= 3


def test_a_proposal_depends_only_on_the_seed_and_the_stored_trials():
    study = run(lambda p: None if p["x"] > 0.7 else bowl(p))
    trials = [replace(trial, memo=json.loads(json.dumps(trial.memo))) for trial in study.trials]
    used = Proposer(Space(SQUARE), study.goal, seed=0)

    for number in 24, 7, 19, 3, 22:
        fresh = Proposer(Space(SQUARE), study.goal, seed=0)
        for proposer in fresh, used:
            assert proposer.propose(trials[:number], number) == (trials[number].params, trials[number].memo)


def test_studies_in_threads_agree_and_leave_the_thread_limit_alone():
    run(bowl, trials=1)
    before = threadpool_info()

    with ThreadPoolExecutor(3) as pool:
        bests = list(pool.map(lambda _: run(bowl, trials=15).best.params, range(3)))

    assert bests[0] == bests[1] == bests[2]
    assert threadpool_info() == before


def test_a_batch_is_spread_out():
    study = run(lambda p: math.sin(9 * p["x"]) * math.cos(7 * p["y"]), trials=8)

    points = np.array([list(trial.params.values()) for trial in study.ask_batch(4)])

    assert (np.linalg.norm(points[:, None] - points, axis=2) + np.eye(4)).min() > 0.02


def test_a_long_history_still_leads_to_the_optimum():
    study = rw.Study(SQUARE, direction="minimize", seed=0)
    for x, y in np.random.default_rng(0).random((1500, 2)):
        study.add({"x": x, "y": y}, bowl({"x": x, "y": y}))

    assert min(bowl(trial.params) for trial in study.ask_batch(3)) < study.best.value / 10


def test_a_rule_that_allows_one_point_in_a_hundred_is_kept_and_optimized_within():
    def near_diagonal(p):
        return abs(p["x"] - p["y"]) < 0.005

    study = run(bowl, trials=15, allow=near_diagonal)

    assert all(near_diagonal(trial.params) for trial in study.trials)
    assert study.best.params["x"] == pytest.approx(0.54, abs=0.02)


@pytest.mark.parametrize("space", [SQUARE, {"x": range(50)}])
def test_an_impossible_rule_is_named(space):
    with pytest.raises(ValueError, match="allow= rule refuse"):
        run(bowl, space, allow=lambda p: False)


def test_a_rule_can_leave_a_space_used_up():
    study = run(lambda p: p["x"], {"x": range(30)}, trials=10, allow=lambda p: p["x"] % 3 == 0)

    with pytest.raises(rw.SpaceExhausted):
        study.ask()


def test_a_failing_region_is_approached_from_the_safe_side():
    studies = [run(lambda p: bowl(p) if p["y"] < 0.7 else None, trials=40, seed=seed) for seed in range(5)]

    assert np.mean([trial.state == "failed" for study in studies for trial in study.trials[20:]]) <= 0.4
    assert np.median([study.best.value for study in studies]) < 0.12**2


def test_limits_are_met_though_no_start_is_within_them():
    def outcomes(p):
        return {"loss": bowl(p), "distance": math.hypot(p["x"] - 0.87, p["y"] - 0.01)}

    study = run(outcomes, direction={"loss": "minimize"}, limits={"distance": (None, 0.1)}, trials=30)

    assert min(trial.values["distance"] for trial in study.trials[:5]) > 0.1
    assert study.best.value == pytest.approx(0.9**2, abs=0.01)


def test_a_lower_limit_works_like_an_upper_one():
    study = run(
        lambda p: {"loss": bowl(p), "x": p["x"]}, direction={"loss": "minimize"}, limits={"x": (0.6, None)}
    )

    assert study.best.value == pytest.approx(0.33**2, abs=0.005)


def test_two_objectives_spread_along_their_front():
    def outcomes(p):
        return {"a": p["x"] ** 2 + (p["y"] - 0.3) ** 2, "b": -((p["x"] - 1) ** 2) - (p["y"] - 0.3) ** 2}

    front = [trial.params for trial in run(outcomes, direction={"a": "minimize", "b": "maximize"}).pareto]

    on_line = sorted(p["x"] for p in front if abs(p["y"] - 0.3) < 0.03)
    assert np.diff([0, *on_line, 1]).max() < 0.15


def test_a_front_may_reach_the_largest_float():
    study = rw.Study(SQUARE, direction={"a": "minimize", "b": "maximize"}, seed=0)
    for x in np.linspace(0, 1, 6):
        study.add({"x": x, "y": x}, dict.fromkeys("ab", 1.7e308 * x))

    assert 0 <= study.ask().params["x"] <= 1


def test_ucb_follows_its_schedule_and_finds_the_optimum():
    rule = rw.UCB(horizon=30)

    assert [rule.weight(t) for t in (0, 10)] == pytest.approx([6, 1 + 5 / math.e])
    assert run(bowl, trials=32, acquisition=rule).best.value < 1e-3


def test_ucb_refuses_limits():
    with pytest.raises(ValueError, match="UCB"):
        run(bowl, direction={"a": "minimize"}, limits={"b": (0, 1)}, acquisition=rw.UCB(horizon=5))


def test_a_coarse_neighbourhood_looks_past_a_cluster_of_good_results():
    rng = np.random.default_rng(0)
    study = rw.Study(SQUARE, direction="minimize", seed=0)
    for x, y in [*rng.random((60, 2)), *rng.normal([0.3, 0.8], 1e-5, (60, 2))]:
        study.add({"x": x, "y": y}, bowl({"x": x, "y": y}))
    space, both = Space(SQUARE), np.arange(2)
    observations = Proposer(space, study.goal, seed=0).observations(study.trials)

    fine, coarse = TrustRegion(space, observations, both), CoarseTrustRegion(space, observations, both, rng)

    assert pdist(observations.rows[fine.results]).max() < 1e-3
    assert pdist(observations.rows[coarse.results]).min() > 5e-3


def test_a_few_parameters_are_found_among_many_idle_ones():
    study = run(bowl, SQUARE | {f"idle{i}": rw.Real(0, 1) for i in range(40)}, trials=35)

    assert study.best.value < 1e-3


def test_a_choice_that_always_fails_is_given_up():
    study = run(lambda p: None if p["k"] == "bad" else bowl(p), SQUARE | {"k": ["a", "bad", "c"]}, trials=50)

    assert sum(trial.state == "failed" for trial in study.trials) <= 5
