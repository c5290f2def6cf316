"""Related studies: what they save, what they cost when they mislead, and how they are read and stored."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import ridgewalk as rw
from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate import model, transfer
from ridgewalk.surrogate.kernel import Covariance, Kernel

SPACE = {"x": rw.Real(0, 1), "y": rw.Real(0, 1), "kind": rw.Choice(["a", "b", "c", None])}


def loss(p):
    return (p["x"] - 0.85) ** 2 + (p["y"] - 0.15) ** 2 + 0.2 * (p["kind"] is not None)


def results(seed=0, objective=loss, n=40):
    rng = np.random.default_rng(seed)
    rows = [
        {"x": x, "y": y, "kind": SPACE["kind"].values[i % 4]} for i, (x, y) in enumerate(rng.random((n, 2)))
    ]
    return pd.DataFrame(rows, dtype=object).assign(value=[objective(row) for row in rows])


def study_of(frame, space=SPACE, direction="minimize", **options):
    study = rw.Study(space, direction=direction, **options)
    with study.transaction():
        for row in frame.to_dict("records"):
            study.add({name: row[name] for name in space}, row["value"])
    return study


def search(related, trials, objective=loss, space=SPACE, **options):
    return rw.minimize(objective, space, related=related, trials=trials, seed=0, progress=False, **options)


def settings(study):
    return [trial.params for trial in study.trials]


def test_pooled_hyperparameters_maximize_the_joint_posterior():
    rng = np.random.default_rng(0)
    kernels = [Kernel(rng.random((15, 1)), Inputs(np.zeros(1, bool))) for _ in range(3)]
    ys = [np.sin(9 * kernel.x[:, 0] + shift) + rng.normal(0, 0.2, 15) for shift, kernel in enumerate(kernels)]
    prior = transfer.EARLIER.over(kernels[0], 1)

    def cost(theta):
        laws = [stats.multivariate_normal(cov=Covariance(kernel, theta).matrix) for kernel in kernels]
        fit = sum(law.logpdf(y) for law, y in zip(laws, ys, strict=True))
        return -fit - stats.norm.logpdf(theta, prior.mean, prior.sd).sum()

    least = optimize.minimize(cost, prior.mean, method="L-BFGS-B", tol=1e-4).fun
    assert cost(transfer.pooled_theta(kernels, ys, prior)) < least + 0.1 < cost(prior.mean) - 1


def test_the_first_trial_is_good_and_related_results_are_not_the_studys():
    study = search([results(objective=lambda p: loss(p) - 100)], 1)
    assert len(study.trials) == 1
    assert 0 <= study.best.value < 0.05 < search(None, 3).best.value


def test_any_scale_direction_and_source_give_the_same_trials(tmp_path):
    frame = results()
    upside_down = frame.assign(value=-8 * frame["value"])
    study_of(upside_down, direction="maximize", storage=tmp_path / "old.db").close()
    expected = settings(search(frame, 5))
    for source in (
        frame.assign(value=2.0**700 * frame["value"]),
        study_of(frame).to_frame(),
        tmp_path / "old.db",
    ):
        assert settings(search([source], 5)) == expected


def test_misleading_studies_are_overcome():
    related = [results(seed, lambda p: -loss(p)) for seed in range(2)]
    assert search(related, 16).best.value < 0.01


@pytest.mark.parametrize("weights", [[0, 1, 0], [-1, 0, 0], [1, 0, 1]])
def test_a_few_results_tell_which_studies_to_trust(weights):
    rng, inputs = np.random.default_rng(0), Inputs(np.zeros(2, bool))
    # The earlier studies' predictions are noise to the kernel, so only their weights can explain y.
    x = np.hstack([rng.random((60, 2)), rng.normal(size=(60, 3))])
    y = x[:, 2:] @ weights
    kernel, panel = transfer.informed(Kernel(x[:12], inputs), model.experts(), slice(2, 5))
    fitted = model.fit(kernel, y[:12], panel, active=2)
    assert np.corrcoef(fitted.process.mean(x[12:]), y[12:])[0, 1] > 0.95


def test_spaces_may_overlap_in_part():
    frame = results(n=80).assign(gone=np.arange(80))
    space = {"x": rw.Real(0.5, 2, log=True), "kind": rw.Choice(["b", None, "new"]), "z": rw.Real(0, 1)}
    frame.loc[0, "x"] = -1.0
    study = search([frame], 12, lambda p: loss({**p, "y": p["z"]}), space)
    assert study.trials[0].params["kind"] is None
    assert study.best.value < 0.01


def test_choices_that_pandas_cannot_hash_and_nested_names_carry_over(tmp_path):
    space = {"net": {"layers": rw.Choice([[8], [8, 8], [4, 2, 1]]), "rate": rw.Real(0, 1)}}

    def objective(p):
        return p["net"]["rate"] / 10 - len(p["net"]["layers"])

    search(search(None, 8, objective, space), 0, objective, space, storage=tmp_path / "s.db")
    assert rw.Study.open(tmp_path / "s.db").ask().params["net"]["layers"] == [4, 2, 1]


def test_objects_and_conditions_carry_over_from_a_file(tmp_path):
    def space(depth):
        return {"f": rw.Choice([min, max, abs]), "depth": depth, "n": rw.Int(1, 9, when={"f": [max]})}

    def objective(p):
        return -p.get("n", 0)

    old = search(None, 10, objective, space(rw.Choice(["auto", 2, 3])), storage=tmp_path / "old.db")
    for source in (tmp_path / "old.db", old.to_frame().drop(columns="depth")):
        assert search(source, 1, objective, space(rw.Int(1, 5))).best.params["f"] is max


def test_stopped_trials_count_as_poor_whatever_their_last_score():
    old = study_of(results().query("x > 0.5"))
    for x in np.linspace(0, 0.4, 8):
        trial = old.ask(fixed={"x": x, "y": 0.15, "kind": None})
        assert old.should_stop(trial, 1, np.nan)
        old.tell(trial, -5.0)
    assert search([old], 1).best.params["x"] > 0.5


def test_a_resumed_study_equals_an_unbroken_one_without_its_sources(tmp_path):
    old, path = tmp_path / "old.db", tmp_path / "new.db"
    study_of(results(), storage=old).close()
    unbroken = search([old, results(1)], 7)
    search([old, results(1)], 2, storage=path)
    old.unlink()
    search(None, 4, storage=path)
    study = pickle.loads(pickle.dumps(rw.Study.open(path)))
    study.optimize(loss, trials=7, progress=False)
    assert settings(study) == settings(unbroken)


def test_an_empty_list_lifts_them(tmp_path):
    search([results()], 0, storage=tmp_path / "s.db")
    assert settings(search([], 2, storage=tmp_path / "s.db")) == settings(search(None, 2))


def test_a_file_stands_for_its_other_studies(tmp_path):
    path = tmp_path / "all.db"
    for seed in range(2):
        study_of(results(seed), storage=path, name=f"old {seed}")
    for trials in (2, 5):
        study = search(path, trials, storage=path, name="new")
    assert settings(study) == settings(search([results(0), results(1)], 5))


def test_they_combine_with_constraints_limits_objectives_and_batches():
    def outcomes(p):
        return {"loss": loss(p), "gain": p["y"], "size": p["x"], "fresh": p["x"] + p["y"]}

    frame = results().rename(columns={"value": "loss"}).assign(gain=lambda f: f["y"], size=lambda f: f["x"])
    study = rw.Study(
        SPACE,
        direction={"loss": "minimize", "gain": "maximize"},
        limits={"size": (None, 0.6), "fresh": (0.1, None)},
        constraints=["x + y <= 1.2"],
        related=[frame, frame.drop(columns=["gain", "size"])],
        seed=0,
    )
    for _ in range(3):
        for trial in study.ask_batch(4):
            study.tell(trial, outcomes(trial.params))
    assert len({tuple(p.values()) for p in settings(study)}) == 12
    assert all(p["x"] + p["y"] <= 1.2 + 1e-9 for p in settings(study))
    assert sum(trial.number >= 8 for trial in study.pareto) >= 2


def test_a_target_is_met_with_related_results_on_another_scale():
    study = rw.Study(SPACE, direction=rw.Target(0.4), related=results(0, lambda p: 50 * loss(p)), seed=0)
    study.optimize(loss, trials=8, progress=False)
    assert study.best.value == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(("aim", "x"), [(rw.Target(5), 1 / 6), ("minimize", 0)])
def test_an_outcome_of_the_same_name_is_taken_as_measured(aim, x):
    old = study_of(results(0, lambda p: 4 + 6 * p["x"], 16), direction={"pH": "maximize"})
    first = rw.Study(SPACE, direction={"pH": aim}, related=old, seed=0).ask()
    assert first.params["x"] == pytest.approx(x, abs=0.08)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.rename(columns={"kind": "knid"}), "'knid' for 'kind'"),
        (lambda f: study_of(f.assign(X=f["x"]), {"X": SPACE["x"], "y": SPACE["y"]}), "'X' for 'x'"),
        (lambda f: f.assign(x=f["x"] + 273), "no value of 'x'"),
        (lambda f: f.assign(kind=["A", "B"] * 4), "no value of 'kind'"),
    ],
)
def test_a_likely_slip_is_named(spoil, message):
    with pytest.warns(UserWarning, match=message):
        rw.Study(SPACE, direction="minimize", related=spoil(results(n=8)))


def test_a_stock_keeps_a_parameter_in_its_index_and_refuses_a_misspelt_one():
    space = {"grain": rw.Real(0, 9), "x1": rw.Real(0, 9), "heat": rw.Real(0, 9)}
    stock = pd.DataFrame({"grain": [1.25], "x2": [1], "heat": [2]})
    assert (
        rw.Study(space, direction="minimize", candidates=stock.set_index("grain")).ask().params["grain"]
        == 1.25
    )
    for name in ("grian", "Grain (µm)", "grain_size"):
        with pytest.raises(ValueError, match="for 'grain'"):
            rw.Study(space, direction="minimize", candidates=stock.rename(columns={"grain": name}))


def test_the_search_moves_on_where_their_favourites_fail():
    study = search([results()], 12, lambda p: None if p["x"] > 0.6 else loss(p))
    assert sum(trial.value is not None for trial in study.trials) >= 4


def test_they_combine_with_a_budget_of_steps_and_pausing():
    def train(p):
        for step in range(len(rw.current_trial().steps) + 1, 10):
            yield loss(p) + 1 - step / 9

    assert search([results()], None, train, cost="steps", budget=30, resumable=True).best.value < 0.05


def test_a_hundred_studies_work():
    assert search([results(seed, n=12) for seed in range(100)], 5).best.value < 0.05


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda f: [f, {"x": 1}], TypeError, "study 2 .* dict"),
        (lambda f: f.rename(columns={"value": "score"}), ValueError, "no results under 'value'"),
        (lambda f: f.assign(value="high"), ValueError, "not one column of numbers"),
        (lambda f: f.assign(value=1.0), ValueError, "teaches nothing"),
        (lambda f: rw.Study(SPACE, direction="minimize"), ValueError, "teaches nothing"),
        (lambda f: f[["value"]].assign(kind=["A", "B"] * 20), ValueError, "Check the spelling"),
        (lambda f: f[["value"]], ValueError, "one column for some of 'x'"),
        (lambda f: f.rename(columns={"x": "X"}), ValueError, "'X' for 'x'"),
        (lambda f: f.assign(x="wide"), ValueError, "other values than numbers"),
        (lambda f: [f] * 501, ValueError, "500 related studies"),
        (
            lambda f: pd.DataFrame(np.eye(2).repeat(1_250_001, 0), columns=["x", "value"]),
            ValueError,
            "5,000,000",
        ),
        (lambda f: "old.csv", TypeError, "rw.read_table"),
        (lambda f: "absent.db", rw.StorageError, "absent.db"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(tmp_path, monkeypatch, spoil, error, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        rw.Study(SPACE, direction="minimize", related=spoil(results()), storage="new.db")
    assert not list(tmp_path.iterdir())
