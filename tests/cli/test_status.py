import ridgewalk as rw


def test_with_repeats_the_best_setting_is_not_the_luckiest(cli):
    study = rw.Study({"x": range(9)}, direction="maximize", storage="s.db", repeats=True)
    for x, values in {7: (74, 45, 47), 5: (70, 71, 69), 2: (30, 33, 31)}.items():
        for value in values:
            study.add({"x": x}, value)
    status = cli("status s.db --json").json
    assert status["best"]["params"] == status["recommended"]["params"] == {"x": 5}
    assert "at x = 5, from 3 trials" in cli("status s.db").out


def test_no_setting_is_named_that_may_no_longer_be_run(cli):
    study = rw.Study({"x": range(9), "kind": ["gone", "kept"]}, direction="minimize", storage="s.db")
    for x, kind in ((0, "gone"), (1, "kept"), (2, "kept")):
        study.add({"x": x, "kind": kind}, x)
    rw.Study(
        {"x": range(9), "kind": ["kept"]}, direction="minimize", storage="s.db", allow=lambda p: p["x"] > 1
    )
    assert cli("status s.db --json").json["best"]["params"] == {"x": 2, "kind": "kept"}
    said = cli("status s.db").out
    assert "gone" not in said
    assert "no longer allows it: trial 0" in said


def test_a_study_whose_trials_all_failed_says_why(cli):
    study = rw.Study({"x": range(9)}, direction="minimize", storage="s.db")
    for trial in study.ask_batch(4):
        study.tell(trial, OSError("no GPU"))
    assert "mend this first: OSError: no GPU" in cli("status s.db").out
