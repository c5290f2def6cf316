"""Plates, targets, lists of candidates and descriptors."""

import numpy as np
import pandas as pd
import pytest

import ridgewalk as rw

pytestmark = pytest.mark.filterwarnings("error")

LAB = {
    "heat": rw.Real(20, 90, step=5),
    "humidity": rw.Real(10, 90),
    "dose": rw.Real(0, 1),
    "base": ["K", "Na"],
}


def crop(p):  # The best dose follows the humidity.
    return -((p["dose"] - p["humidity"] / 100) ** 2) - ((p["heat"] - 60) / 100) ** 2 + p["humidity"] / 100


def test_a_plate_shares_a_temperature_that_the_search_chooses():
    study = rw.Study(LAB, direction="maximize", seed=0, start=[{"humidity": 80}])
    heats = []
    for humidity in (45.3, 20, 95, 45.3, 60):
        plate = study.ask_batch(8, fixed={"humidity": humidity}, same=["heat"], replicates=2)
        assert {t.params["humidity"] for t in plate} == {humidity}
        assert [t.params for t in plate[::2]] == [t.params for t in plate[1::2]]
        assert len({str(t.params) for t in plate}) == 4
        heats += {t.params["heat"] for t in plate}
        for trial in plate:
            study.tell(trial, crop(trial.params))
    assert len(heats) == 5
    assert study.ask().params["humidity"] == 80  # The start setting has waited for its turn.
    pick = study.recommend(fixed={"humidity": 30})
    assert (pick.params["humidity"], pick.params["dose"]) == (30, pytest.approx(0.3, abs=0.08))
    assert pick.low <= crop(pick.params) <= pick.high


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fixed": {"humid": 1}}, "Did you mean 'humidity'"),
        ({"same": ["hear"]}, "Did you mean 'heat'"),
        ({"fixed": {"base": "Li"}}, "not among"),
        ({"replicates": 3}, "multiple"),
        ({"fixed": {"heat": 90}}, r"No setting with \{'heat': 90.0\}.*'heat \+ humidity <= 95'"),
    ],
)
def test_a_batch_that_cannot_be_is_refused_whole(options, cause):
    study = rw.Study(LAB, direction="maximize", constraints=["heat + humidity <= 95"])
    with pytest.raises(ValueError, match=cause):
        study.ask_batch(4, **options)
    assert not study.trials


def test_a_fixed_part_leaves_the_rest_of_the_blend():
    study = rw.Study(
        dict.fromkeys("abcd", rw.Real(0, 100)), direction="minimize", constraints=["a+b+c+d == 100"]
    )
    for share in (97.5, 100, 12):
        for trial in study.ask_batch(1 if share == 100 else 5, fixed={"a": share}):
            assert (trial.params["a"], sum(trial.params.values())) == (share, pytest.approx(100))
            study.tell(trial, trial.params["b"])


def acidity(p):
    return 3 + 6 * p["x"] ** 2 + 2 * np.sin(3 * p["y"])


SQUARE = dict.fromkeys("xy", rw.Real(0, 1))


def test_a_target_is_hit_and_the_value_stays_as_measured(tmp_path):
    study = rw.Study(SQUARE, direction={"pH": rw.Target(7.4)}, seed=0, storage=tmp_path / "s.db")
    study.optimize(acidity, trials=13)
    seen = rw.Study.open(tmp_path / "s.db")
    assert seen.goal.directions == {"pH": rw.Target(7.4)}
    assert seen.best.value == pytest.approx(7.4, abs=0.02)
    assert [abs(t.value - 7.4) for t in seen.top(13)] == sorted(abs(t.value - 7.4) for t in seen.trials)
    assert seen.recommend().mean == pytest.approx(7.4, abs=0.03)
    assert seen.predict([{"x": 0.5, "y": 0.5}]).mean == pytest.approx(
        [acidity({"x": 0.5, "y": 0.5})], abs=0.01
    )
    assert not seen.advice().keep_going
    assert "aim at 7.4 in pH" in rw.write_report(seen, tmp_path / "r.html").read_text()
    with pytest.raises(ValueError, match="Target"):
        rw.Study(SQUARE, direction={"pH": rw.Target(7)}, storage=tmp_path / "s.db")


def test_everything_combines_with_a_target():
    def objective(p):
        return None if p["y"] > 0.9 else {"pH": acidity(p), "cost": p["x"], "waste": p["z"]}

    study = rw.Study(
        SQUARE | {"z": rw.Real(0, 1)},
        direction={"pH": rw.Target(7.4), "cost": "minimize"},
        limits={"waste": (None, 0.5)},
        constraints=["x + y + z == 1.5"],
        seed=0,
    )
    for _ in range(8):
        for trial in study.ask_batch(4):
            study.tell(trial, objective(trial.params))
    front = study.pareto
    assert front[0].values["pH"] == pytest.approx(7.4, abs=0.1)
    assert front[0].values["cost"] < 0.7 and front[-1].values["cost"] < 0.3


def stock(count):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": range(count),
            "x": rng.random(count),
            "y": rng.random(count),
            "kind": rng.choice(["a", "b"], count),
        }
    )


def bowl(p):
    return (p["x"] - 0.3) ** 2 + (p["y"] - 0.7) ** 2 + (p["kind"] == "a")


def test_only_candidates_are_proposed_and_the_best_of_many_is_found():
    rows = stock(50_000)
    study = rw.minimize(bowl, SQUARE | {"kind": ["a", "b"]}, candidates=rows, trials=25, seed=0)
    assert len(study.to_frame()[["x", "y", "kind"]].merge(rows)) == 25
    assert study.best.value <= np.sort(bowl(rows))[3]


def test_candidates_that_are_left_out_are_counted_by_their_reason():
    space = {"kind": ["a", "b"], "x": rw.Real(0, 1), "y": rw.Real(0, 1, when={"kind": ["a"]})}
    rows = [("a", 0.1, 0.2), ("b", 0.2, None), ("a", 0.3, None), (None, 0.4, 0.5), ("a", 7, 0), ("b", 0.9, 0)]
    frame = pd.DataFrame(rows, columns=list(space))
    with pytest.warns(UserWarning) as caught:
        study = rw.Study(space, direction="minimize", candidates=frame, constraints=["x <= 0.5"])
    assert str(caught[0].message) == (
        "Some of the candidates are left out: 2 for an empty cell under 'kind', 'y'; "
        "1 for a value outside the space under 'x'; 1 for breaking a constraint."
    )
    assert sorted(trial.params["x"] for trial in study.ask_batch(9)) == [0.1, 0.2]
    with pytest.raises(ValueError, match="1 for an empty cell under 'y'"):
        rw.Study(space, direction="minimize", candidates=frame[2:3])


def test_a_stored_list_is_used_up_within_the_space_and_its_constraints(tmp_path):
    rows, space = stock(40), {"x": rw.Real(0, 0.8), "y": rw.Real(0, 1), "kind": ["a", "b"]}
    with pytest.warns(UserWarning, match="of the candidates are left out"):
        rw.Study(
            space, direction="minimize", candidates=rows, constraints=["x <= y"], storage=tmp_path / "s.db"
        )
    study = rw.Study.open(tmp_path / "s.db")
    first = study.ask_batch(99, fixed={"kind": "b"})
    rest = rw.Study(space, direction="minimize", storage=tmp_path / "s.db").ask_batch(99)
    for trials, kind in ((first, "b"), (rest, "a")):
        assert sorted(t.params["x"] for t in trials) == sorted(
            rows.query(f"x <= 0.8 and x <= y and kind == {kind!r}").x
        )
    with pytest.raises(rw.SpaceExhausted):
        study.ask()


def test_parameters_that_the_list_lacks_are_searched_as_usual():
    rows = stock(30)[["x", "kind"]]
    study = rw.minimize(bowl, SQUARE | {"kind": ["a", "b"]}, candidates=rows, trials=25, seed=0)
    assert len(study.to_frame()[["x", "kind"]].merge(rows)) == 25
    assert study.best.params["y"] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"z": [1]}, "one column for some of"),
        ({"x": ["high"]}, "other values than numbers"),
        ({"x": [7.0]}, "No row"),
    ],
)
def test_a_list_that_does_not_suit_the_space_is_refused(rows, cause):
    with pytest.raises(ValueError, match=cause):
        rw.Study(SQUARE, direction="minimize", candidates=pd.DataFrame(rows))


@pytest.mark.parametrize("step", [None, 0.5])
def test_a_blend_is_completed_around_a_listed_part(step):
    space = {
        "a": rw.Real(0, 100, step=step and 5),
        "b": rw.Real(0, 100, step=step),
        "c": rw.Real(0, 100, step=step),
    }
    options = {"constraints": ["a + b + c == 100"], "candidates": {"a": [12.5, 31, 64.5]}, "seed": 0}
    study = rw.minimize(lambda p: (p["a"] - 31) ** 2 + (p["b"] - 20) ** 2, space, trials=16, **options)
    assert {trial.params["a"] for trial in study.trials} <= {12.5, 31, 64.5}
    assert all(sum(trial.params.values()) == pytest.approx(100) for trial in study.trials)
    assert study.best.params == pytest.approx({"a": 31, "b": 20, "c": 49}, abs=1)


def test_a_number_that_is_taken_out_of_its_list_is_no_longer_a_candidate(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db"}
    rw.Study({"lot": [101, 102, 103]}, candidates={"lot": [101, 102, 103]}, **options)
    assert {trial.params["lot"] for trial in rw.Study({"lot": [101, 103]}, **options).ask_batch(3)} == {
        101,
        103,
    }


def test_a_fixed_number_is_judged_as_given_beside_candidates():
    space = {"x": rw.Real(0, 10, step=5), "y": rw.Real(0, 10)}
    study = rw.Study(space, direction="minimize", constraints=["x * y <= 30"], candidates={"y": [4, 5, 6]})
    assert [trial.params for trial in study.ask_batch(3, fixed={"x": 7})] == [{"x": 7, "y": 4}]


def test_a_listed_row_may_leave_its_inactive_parameter_empty():
    space = {"kind": ["bare", "coated"], "coat": rw.Real(1, 5, when={"kind": ["coated"]}), "heat": [1, 2]}
    rows = pd.DataFrame({"kind": ["bare", "coated", "coated"], "coat": [None, 2, 2]})
    trials = rw.Study(space, direction="minimize", candidates=rows).ask_batch(9)
    assert sorted((t.params.get("coat", 0), t.params["heat"]) for t in trials) == [
        (0, 1),
        (0, 2),
        (2, 1),
        (2, 2),
    ]


@pytest.mark.parametrize("heading", ["y", "Y (mm)"])
def test_a_new_parameter_is_not_searched_freely_if_the_stored_list_had_its_column(heading, tmp_path):
    options, rows = {"direction": "minimize", "storage": tmp_path / "s.db"}, stock(9)
    rw.Study({"x": rw.Real(0, 1)}, candidates=rows.rename(columns={"y": heading}), **options)

    with pytest.raises(ValueError, match="for 'y', which is a new parameter"):
        rw.Study(SQUARE, **options)

    assert list(rw.Study.open(options["storage"]).space) == ["x"]
    assert rw.Study({"x": rw.Real(0, 1), "z": [1, 2]}, **options).ask().params["x"] in set(rows.x)
    assert rw.Study(SQUARE, candidates=rows, **options).ask().params["y"] in set(rows.y)


def test_an_interrupted_trial_is_repeated_only_while_its_row_is_listed(tmp_path):
    def interrupt(params):
        raise KeyboardInterrupt

    for name, rows, expected in (("kept", [2.5, 7], 2.5), ("gone", [7], 7)):
        options = {"space": {"x": rw.Int(0, 9)}, "direction": "minimize", "storage": tmp_path / name}
        with pytest.raises(KeyboardInterrupt):
            rw.Study(**options, candidates={"x": [2.5 if name == "kept" else 3]}).optimize(interrupt)
        trial = rw.Study(**options, candidates={"x": rows}).ask()
        assert (trial.params["x"], trial.retry_of) == (expected, 0 if name == "kept" else None)


def test_tables_past_a_limit_are_refused():
    wide = pd.DataFrame(np.broadcast_to(np.int8(0), (50_001, 1000)), copy=False).rename(columns=str)
    with pytest.raises(ValueError, match="at most 50,000,000 values"):
        rw.Study(dict.fromkeys(wide, rw.Real(0, 1)), direction="minimize", candidates=wide)
    with pytest.raises(ValueError, match="at most 10,000,000 numbers"):
        rw.Choice(["a", "b"], descriptors=np.broadcast_to(0.0, (2, 5_000_001)))


def solvents(columns=2):
    rng = np.random.default_rng(0)
    polarity = np.linspace(0, 1, 20)
    table = pd.DataFrame(polarity[:, None] * rng.normal(size=columns) + 0.01 * rng.normal(size=(20, columns)))
    return table.assign(constant=3.0).set_axis([f"s{i}" for i in range(20)]), polarity


@pytest.mark.parametrize("columns", [2, 3000])
def test_an_untried_solvent_is_predicted_from_its_like(columns, tmp_path):
    table, polarity = solvents(columns)
    space = {"solvent": rw.Choice(list(table.index), descriptors=table.iloc[::-1])}
    study = rw.Study(space, direction="maximize", storage=tmp_path / "s.db")
    truth = np.sin(3 * polarity)
    for index in range(0, 20, 2):
        study.add({"solvent": f"s{index}"}, truth[index])

    seen = rw.Study.open(tmp_path / "s.db")
    band = seen.predict(pd.DataFrame({"solvent": table.index[1:-1:2], "note": "other columns are left out"}))

    assert seen.space == study.space
    assert band.mean == pytest.approx(truth[1:-1:2], abs=0.15)
    assert seen.ask().params["solvent"] in ("s9", "s11")


def test_descriptors_may_be_an_array_or_named_in_a_column():
    table, _ = solvents()
    forms = table, table.to_numpy(), table.rename_axis("name").reset_index().iloc[::-1].reset_index(drop=True)
    assert len({rw.Choice(list(table.index), descriptors=form).descriptors for form in forms}) == 1
    with pytest.raises(ValueError, match="'s99' has 0 rows"):
        rw.Choice(["s1", "s99"], descriptors=table)
    with pytest.raises(ValueError, match="a row for each of the 2 values"):
        rw.Choice(["s1", "s2"], descriptors=table.to_numpy())


@pytest.mark.parametrize(
    ("cell", "cause"),
    [(np.nan, "no finite number for 'b' in the column 'boils'"), ("?", "the column 'boils' holds text")],
)
def test_a_descriptor_that_is_no_number_is_not_guessed(cell, cause):
    table = pd.DataFrame({"size": [1, 2, 4], "boils": [60, cell, 90], "empty": np.nan}, index=list("abc"))
    with pytest.raises(ValueError, match=cause):
        rw.Choice(list("abc"), descriptors=table)
    # Neither the row of another value nor an empty column is needed.
    assert rw.Choice(list("ac"), descriptors=table) == rw.Choice(list("ac"), descriptors=[[1, 60], [4, 90]])


def test_predict_takes_a_frame_with_inactive_cells():
    space = {"kind": [None, "b"], "m": rw.Real(0, 1, when={"kind": ["b"]})}
    study = rw.minimize(lambda p: p.get("m", 2.0), space, trials=8, seed=0)
    assert study.predict(study.to_frame()).mean == pytest.approx(study.to_frame().value, abs=0.02)


def test_descriptors_are_not_misaligned_and_outlast_a_plain_space(tmp_path):
    table, lots = pd.DataFrame({"lot": [104, 101, 103, 102], "size": [9.0, 1, 4, 2]}), [101, 102, 103, 104]
    with pytest.raises(ValueError, match="'lot' names the values"):
        rw.Choice(lots, descriptors=table)
    described = rw.Choice(lots, descriptors=table.set_index("lot"))
    assert described == rw.Choice(lots, descriptors=[1.0, 2, 4, 9])

    for kind in (described, rw.Choice(lots)):
        study = rw.Study({"lot": kind}, direction="minimize", storage=tmp_path / "s.db")
        assert study.space["lot"] == rw.Study.open(tmp_path / "s.db").space["lot"] == described


def test_a_candidates_column_in_another_case_is_asked_about():
    stock = pd.DataFrame({"Grain": [12.0, 45], "kind": ["c", "d"]})
    with pytest.raises(ValueError, match="'Grain' for 'grain'"):
        rw.Study({"grain": rw.Real(10, 100), "kind": ["c", "d"]}, direction="maximize", candidates=stock)


@pytest.mark.parametrize(("stock", "pick"), [([1, 2, 3, 4, 9], 4), ([5.5, 9.5], 5.5)])
def test_the_pick_is_among_the_present_candidates(stock, pick, tmp_path):
    options = {"space": {"x": rw.Real(0, 10)}, "direction": "minimize", "storage": tmp_path / "s.db"}
    first = rw.Study(**options, candidates={"x": [1, 2, 3, 4, 5, 7, 8, 9]}, seed=0)
    first.optimize(lambda p: (p["x"] - 5) ** 2, trials=8)

    study = rw.Study(**options, candidates={"x": stock})

    assert study.recommend().params == {"x": pick}
    assert study.best.params == {"x": 5}


def test_the_pick_keeps_a_listed_number_after_the_space_gains_a_parameter(tmp_path):
    options, space = {"direction": "minimize", "storage": tmp_path / "s.db"}, {"x": rw.Real(0, 10, step=5)}
    rw.Study(space, candidates={"x": [1.5, 4.2, 8.1]}, **options).optimize(
        lambda p: abs(p["x"] - 4), trials=3
    )
    assert rw.Study(space | {"y": rw.Real(0, 1)}, **options).recommend().params["x"] == 4.2


@pytest.mark.parametrize("heat", [rw.Real(20, 100, step=5), rw.Choice(["cold", "warm", "hot"]), rw.Int(1, 3)])
def test_a_shared_parameter_takes_a_second_value_on_the_second_plate(heat):
    study = rw.Study({"heat": heat, "x": rw.Real(0, 1)}, direction="minimize", seed=0)
    plates = []
    for _ in range(2):
        plate = study.ask_batch(6, same=["heat"])
        plates += {trial.params["heat"] for trial in plate}
        for trial in plate:
            study.tell(trial, (trial.params["x"] - 0.4) ** 2)
    assert len(plates) == len(set(plates)) == 2


@pytest.mark.parametrize("constraints", [None, ["a + b <= 0.5"]])
def test_a_large_batch_is_new_allowed_and_near_the_best(constraints):
    space = {"a": rw.Real(0, 1), "b": rw.Real(0, 1), "heat": rw.Int(0, 9)}
    study = rw.Study(space, direction="minimize", seed=0, constraints=constraints)

    def loss(params):
        return (params["a"] - 0.2) ** 2 + (params["b"] - 0.1) ** 2

    first = study.ask_batch(10)
    for trial in first:
        study.tell(trial, loss(trial.params))
    settings = [trial.params for trial in study.ask_batch(150, same=["heat"])]
    assert len({(p["a"], p["b"]) for p in settings}) == 150
    assert len({p["heat"] for p in settings}) == 1
    assert not constraints or all(p["a"] + p["b"] <= 0.5 + 1e-9 for p in settings)
    # Random settings in the square have a median loss of 0.38.
    assert sorted(map(loss, settings[100:]))[25] < 0.15


def test_a_large_batch_takes_each_setting_of_a_grid_once():
    study = rw.Study({"a": rw.Int(0, 11), "b": rw.Int(0, 10)}, direction="minimize", seed=0)
    batch = study.ask_batch(200)
    assert sorted((t.params["a"], t.params["b"]) for t in batch) == [
        (a, b) for a in range(12) for b in range(11)
    ]
