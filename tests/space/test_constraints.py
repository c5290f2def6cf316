"""Constraints as text: reading them, and keeping to them."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgewalk as rw
from ridgewalk.expression import Condition, violation
from ridgewalk.space import Space, moves

pytestmark = pytest.mark.filterwarnings("error")


def parts(count, kind=None):
    return {f"p{i}": kind or rw.Real(0, 100) for i in range(count)}


def wavy(params):
    return sum(
        math.sin(index + value / 30) for index, value in enumerate(params.values()) if value != str(value)
    )


def run(space, constraints, trials=16, objective=wavy, **options):
    study = rw.minimize(objective, space, constraints=constraints, trials=trials, seed=0, **options)
    tried = [trial.params for trial in study.trials]
    assert len({str(params) for params in tried}) == trials
    return tried


@pytest.mark.parametrize(
    "text",
    [
        "a + 2 * b - 3 <= c / 2",
        "-a < b < c + 1",
        "a % 2 == 0 or not b >= c and c != 1",
        "a ** 2 + abs(b - c) > max(a, b, 2) * min(b, c)",
        "a // 2 in [0, 1] and b not in (1, 3)",
        "(a > 1) + (b > 1) + (c > 1) <= 1",
    ],
)
def test_a_condition_means_what_python_means(text):
    grid = np.array(list(itertools.product(range(5), repeat=3)), dtype=float)
    ours = violation(Condition(text).tree, dict(zip("abc", grid.T, strict=True))) == 0
    assert ours.tolist() == [bool(eval(text, dict(zip("abc", row, strict=True)))) for row in grid.tolist()]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').remove('f') == 0", "not allowed"),
        ("x[0] < 1", "not allowed"),
        ("x + 1", "no comparison"),
        ("x = 1", "Write =="),
        ("x ^ 2 < 1", r"\*\*"),
        ("xx < 1", "Did you mean 'x'"),
        ("kind == 'c'", "not among"),
        ("kind + 1 < 2", "is text"),
        ("x" + "*x" * 5000 + " < 1", "too deep"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        rw.Study({"x": rw.Real(0, 1), "kind": ["a", "b"]}, direction="minimize", constraints=[text])


def test_odd_names_and_choices():
    space = {"NaCl (g/L)": rw.Real(0, 9), "µ": rw.Real(0, 9), "opt.lr": rw.Real(0, 9), "kind": ["a", "`b`"]}
    for p in run(space, ["`NaCl (g/L)` + µ + opt.lr == 9", "kind == '`b`' or µ < 1"]):
        assert p["NaCl (g/L)"] + p["µ"] + p["opt.lr"] == pytest.approx(9, rel=1e-12)
        assert p["kind"] == "`b`" or p["µ"] < 1


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize(
    "kind", [rw.Real(0, 100), rw.Real(0, 100, step=2.5), rw.Int(1, 90), rw.Real(0.01, 99, log=True)]
)
def test_a_mixture_adds_up(count, kind):
    space = parts(count, kind)
    for params in run(space, [" + ".join(space) + " == 100"]):
        assert math.fsum(params.values()) == pytest.approx(100, rel=1e-11)
        assert all(map(kind.contains, params.values()))


@pytest.mark.parametrize(
    ("kind", "sign"), [(rw.Real(0, 100), "<="), (rw.Int(1, 24), "<"), (rw.Real(1e-6, 1, log=True), "<")]
)
def test_twenty_settings_keep_their_order(kind, sign):
    space = parts(20, kind)
    for params in run(space, [f" {sign} ".join(space)]):
        assert eval(f" {sign} ".join(map(repr, params.values())))


KINDS = [
    rw.Real(-2, 7),
    rw.Real(0, 5, step=0.5),
    rw.Int(0, 12, step=3),
    rw.Ordinal([0, 1, 2, 5, 10]),
    rw.Int(1, 9),
]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 3))
def test_every_proposal_meets_random_constraints_that_have_a_solution(seed, dimension, count):
    rng = np.random.default_rng(seed)
    space = {f"p{i}": KINDS[rng.integers(len(KINDS))] for i in range(dimension)}
    point = np.array([kind.decode(rng.random()) for kind in space.values()])
    weights, signs = rng.choice([-3, -1, 1, 2, 5], (count, dimension)), rng.choice(["==", "<=", ">="], count)
    texts = [
        " + ".join(f"{w} * {name}" for w, name in zip(row, space, strict=True))
        + f" {sign} {float(row @ point)!r}"
        for row, sign in zip(weights, signs, strict=True)
    ]
    study = rw.Study(space, direction="minimize", constraints=texts, seed=0, repeats=True)
    study.optimize(wavy, trials=7)
    for trial in study.trials:
        excess = weights @ (list(trial.params.values()) - point)
        assert (np.where(signs == "==", abs(excess), np.where(signs == "<=", excess, -excess)) < 1e-9).all()
        assert all(kind.contains(trial.params[name]) for name, kind in space.items())


def test_samples_are_even_over_a_simplex():
    space = Space(parts(5, rw.Real(0, 1)), ["p0 + p1 + p2 + p3 + p4 == 1"])
    rng = np.random.default_rng(0)
    rows = moves.scatter(space, rng.random((4000, 5)), rng)
    # Each part of a uniform blend of five is Beta(1, 4).
    assert np.mean(rows > 0.4, axis=0) == pytest.approx([0.6**4] * 5, abs=0.04)


def test_a_blend_is_optimized_onto_its_edge():
    def loss(p):
        return (p["p0"] - 70) ** 2 + (p["p1"] - 30) ** 2 + 5 * (p["p2"] + p["p3"])

    study = rw.minimize(loss, parts(4), constraints="p0 + p1 + p2 + p3 == 100", trials=30, seed=0)
    assert study.best.params == pytest.approx({"p0": 70, "p1": 30, "p2": 0, "p3": 0}, abs=0.5)


def test_other_constraints_are_met_however_little_room_they_leave():
    for p in run({"width": rw.Int(8, 1024), "heads": rw.Int(3, 64)}, ["width % heads == 0"]):
        assert p["width"] % p["heads"] == 0
    for p in run(parts(6), [" + ".join(f"(p{i} - 20) ** 2" for i in range(6)) + " <= 1"]):
        assert math.dist(p.values(), [20] * 6) <= 1 + 1e-12


def test_a_rule_is_kept_by_moves_from_an_allowed_start():
    def rule(params):
        return abs(sum(params.values()) - 100) < 1e-9

    tried = run(parts(10), None, trials=20, allow=rule, start=[dict.fromkeys(parts(10), 10)])
    assert all(map(rule, tried))
    assert min(map(wavy, tried)) < wavy(tried[0]) - 1


def test_a_small_set_of_solutions_is_tried_whole():
    study = rw.Study(
        parts(3, rw.Int(0, 30)), direction="minimize", constraints=["3 * p0 + 5 * p1 + 7 * p2 == 31"]
    )
    expected = [p for p in itertools.product(range(31), repeat=3) if np.dot(p, [3, 5, 7]) == 31]
    assert sorted(tuple(trial.params.values()) for trial in study.ask_batch(99)) == expected


@pytest.mark.parametrize("step", [None, 0.5])
def test_an_inactive_part_of_a_sum_counts_as_none(step):
    space = {"kind": ["one", "two"], "a": rw.Real(0, 9, step=step), "c": rw.Real(0, 9, step=step)}
    space["b"] = rw.Real(1, 9, step=step, when={"kind": ["two"]})
    tried = run(space, ["a + b + c == 10", "b >= a"])
    assert {p["kind"] for p in tried} == {"one", "two"}
    assert all(p["a"] + p.get("b", 0) + p["c"] == pytest.approx(10) for p in tried)
    # A comparison with an inactive parameter does not hold the others to 0.
    assert all(p["b"] >= p["a"] - 1e-9 if "b" in p else p["a"] >= 1 - 1e-9 for p in tried)

    options = {"direction": "minimize", "constraints": ["a + b + c == 10"]}
    assert rw.Study(space, start=[{"a": 2, "c": 3}], **options).ask().params["b"] == pytest.approx(5)
    with pytest.raises(ValueError, match="a \\+ b \\+ c"):
        rw.Study(space, start=[{"kind": "one", "a": 2, "c": 3}], **options)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("off <= b <= a", "b <= a"),
        ("a + b <= 3 and off <= 1", "a + b <= 3"),
        ("a + b == 4 - off", "a + b == 4"),
        ("a <= 1 + 2 * off", "a <= 1"),
        ("a + b - off <= 3", "a + b <= 3"),
        ("a * off + b <= 2", "b <= 2"),
        ("(a > 0) + (b > 0) + (off > 0) <= 1", "a == 0 or b == 0"),
        ("a / (1 + a + b + off) <= 0.5", "a <= 1 + b"),
        ("max(a, off, b) <= 2", "a <= 2 and b <= 2"),
        ("not (a > 2 or off > 2)", "a <= 2"),
        ("not (a > 2 and off > 2)", "True"),
        ("a > 2 or off > 2", "True"),
        ("a <= off", "True"),
        ("a % off == 0", "True"),
        ("abs(off - 3) <= 1", "True"),
    ],
)
def test_what_a_constraint_demands_while_a_parameter_is_inactive(text, meaning):
    space = {
        "a": rw.Int(0, 4),
        "b": rw.Int(0, 4),
        "on": [False, True],
        "off": rw.Int(1, 4, when={"on": True}),
    }
    grid = [{"a": a, "b": b, "on": False} for a, b in itertools.product(range(5), repeat=2)]
    expected = [bool(eval(meaning, dict(params))) for params in grid]
    space = Space(space, [text])
    rows = np.array([space.encode(params) for params in grid])

    assert list(map(space.contains, grid)) == expected
    assert (space.constraints.violation(rows, {}) == 0).tolist() == expected
    repaired, missed, _ = moves.repair(space, np.nan_to_num(rows), {})
    assert all(eval(meaning, space.decode(row)) for row in repaired[missed == 0])


def test_the_layers_that_exist_keep_their_order():
    space = {"layers": rw.Int(1, 3), "w1": rw.Int(8, 99)}
    space |= {"w2": rw.Int(8, 99, when={"layers": [2, 3]}), "w3": rw.Int(8, 99, when={"layers": [3]})}
    tried = run(space, ["w3 <= w2 <= w1"], objective=lambda p: p["w1"] - p.get("w2", 0) + 50 * p["layers"])
    assert {p["layers"] for p in tried} == {1, 2, 3}
    assert all(p.get("w3", 0) <= p.get("w2", 0) <= p["w1"] for p in tried)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["p0 <= 50"] * 1001, "at most 1,000 constraints"),
        (["p0 <= 50" + " " * 50_000] * 2, "100,000 characters in all"),
        ([" <= ".join(["p0", "p1"] * 1001)], "2,000 linear comparisons"),
        (["abs(" * 101 + "p0" + ")" * 101 + " <= 50"], "too deep"),
    ],
    ids=["many", "long", "chained", "deep"],
)
def test_constraints_past_a_limit_are_refused(texts, cause):
    with pytest.raises(ValueError, match=cause):
        Space(parts(2), texts)


@pytest.mark.parametrize(
    "text", ["1 * (" * 45 + "p0" + " + 0)" * 45 + " <= 3", "not " * 801 + "p0 > 3"], ids=len
)
def test_a_deeply_nested_constraint_is_met(text):
    assert rw.Study(parts(2), direction="minimize", constraints=[text]).ask().params["p0"] <= 3


def test_a_conflict_is_found_among_many_constraints_and_a_long_one_is_cut_short():
    texts = ["p0 + p1 <= 9", *(f"p{i % 3} <= {50 + i}" for i in range(60)), "p1 >= 10"]
    with pytest.raises(ValueError, match=r"meets 'p0 \+ p1 <= 9' together with 'p1 >= 10'\. "):
        rw.Study(parts(3), direction="minimize", constraints=texts)
    with pytest.raises(ValueError, match="together with 14 more"):
        rw.Study(
            parts(26), direction="minimize", constraints=[f"p{i} + 1 <= p{(i + 1) % 26}" for i in range(26)]
        )


@pytest.mark.parametrize(
    ("texts", "named"),
    [
        (
            ["p2 < 50", "p0 + p1 >= 150", "p1 <= p2 + 9", "p0 + p1 + p2 <= 290"],
            "'p2 < 50' together with 'p0 + p1 >= 160'",
        ),
        (["p0 <= p1", "p0 + p1 + p2 == 101"], "'p0 + p1 + p2 == 101'"),
        (["p0 <= p1", "p0 * p1 > 1e5"], "'p0 * p1 > 1e5'"),
    ],
)
def test_constraints_that_nothing_meets_are_named_at_once(texts, named, tmp_path):
    texts = [text.replace("150", "160") for text in texts]
    with pytest.raises(ValueError, match="No setting") as caught:
        rw.Study(
            parts(3, rw.Int(0, 100, step=2)),
            direction="minimize",
            constraints=texts,
            storage=tmp_path / "s.db",
        )
    assert named in str(caught.value)
    assert "290" not in str(caught.value)
    assert "p0 <= p1" not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_constraints_are_stored_and_stay_until_they_are_lifted(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db", "seed": 0}
    rw.Study(parts(3), **options).add({"p0": 90, "p1": 90, "p2": 90}, -9)
    study = rw.Study(parts(3), constraints=["p0 + p1 + p2 == 100"], **options)
    for blend, value in (((33.3, 33.3, 33.3), 1), ((100, 0, 0), 2), ((0, 50, 50), 3)):
        study.add(dict(zip(study.space, blend, strict=True)), value)

    for seen in (rw.Study.open(options["storage"]), rw.Study(parts(3), **options)):
        assert sum(seen.ask().params.values()) == pytest.approx(100)
        assert seen.leaders[0].value == 1
        assert seen.recommend().params == pytest.approx(dict.fromkeys(study.space, 100 / 3))
    with pytest.raises(ValueError, match="stored constraints"):
        rw.Study(parts(2), **options)
    assert rw.Study(parts(2), constraints=[], **options).constraints == []


def test_the_answers_keep_to_the_blend(tmp_path):
    study = rw.minimize(
        lambda p: p["p0"], parts(4), constraints="p0 + p1 + p2 + p3 == 100", trials=14, seed=0
    )
    assert next(iter(study.importance())) == "p0"
    assert not study.advice().keep_going
    assert "data:image/svg" in rw.write_report(study, tmp_path / "r.html").read_text()
