"""Each framework's callback, against the curve that the framework itself records."""

import warnings

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

import ridgewalk as rw
from ridgewalk.integrations import lightgbm, xgboost

pytestmark = pytest.mark.filterwarnings("ignore:The first .* all failed")

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X[:, 0] + np.sin(X[:, 1])
ROUNDS = 12


def check(curve_at):
    """Run three good rates and a hopeless one. `curve_at` trains, and gives the framework's own scores."""
    curves = []

    def objective(params):
        curves.append(list(curve_at(params["rate"])))
        return curves[-1][-1]

    start = [{"rate": rate} for rate in (0.3, 0.25, 0.2, 1e-4)]
    trials = rw.minimize(objective, {"rate": rw.Real(1e-4, 1)}, start=start, trials=4).trials
    assert (trials[0].state, len(trials[0].steps)) == ("complete", ROUNDS), trials[0].traceback
    assert trials[3].state == "stopped" and len(curves[3]) < ROUNDS / 2
    assert [list(trial.steps) for trial in trials] == [list(enumerate(curve, 1)) for curve in curves]


def lightgbm_train(rate, callback=None, metric="l2"):
    data, log = lgb.Dataset(X[:150], Y[:150]), {}
    options = {"learning_rate": rate, "metric": metric, "verbosity": -1, "num_threads": 1}
    callbacks = [
        callback or lightgbm.Callback(),
        lgb.record_evaluation(log),
        lgb.early_stopping(50, verbose=False),
    ]
    sets = [data, lgb.Dataset(X[150:], Y[150:])]
    lgb.train(options, data, ROUNDS, valid_sets=sets, valid_names=["fit", "held"], callbacks=callbacks)
    return log["held"]["l2"]


def lightgbm_cv(rate):
    options = {"learning_rate": rate, "verbosity": -1, "num_threads": 1}
    log = lgb.cv(
        options, lgb.Dataset(X, Y), ROUNDS, nfold=2, stratified=False, callbacks=[lightgbm.Callback()]
    )
    return log["valid l2-mean"]


def lightgbm_estimator(rate):
    model = lgb.LGBMRegressor(learning_rate=rate, n_estimators=ROUNDS, verbosity=-1, n_jobs=1)
    with warnings.catch_warnings(action="ignore"):  # Newer versions prefer another name for eval_set.
        model.fit(X[:150], Y[:150], eval_set=[(X[150:], Y[150:])], callbacks=[lightgbm.Callback()])
    return model.evals_result_["valid_0"]["l2"]


def xgboost_train(rate):
    """Train in two parts, the second of which goes on from the first's model."""
    data, model, curve = xgb.DMatrix(X[:150], Y[:150]), None, []
    sets = [(data, "train"), (xgb.DMatrix(X[150:], Y[150:]), "held")]
    for rounds in (ROUNDS - 3, 3):
        log = {}
        more = {"evals": sets, "evals_result": log, "verbose_eval": False, "xgb_model": model}
        model = xgb.train({"eta": rate, "nthread": 1}, data, rounds, callbacks=[xgboost.Callback()], **more)
        curve += log["held"]["rmse"]
        if len(log["held"]["rmse"]) < rounds:
            break
    return curve


def xgboost_cv(rate):
    log = xgb.cv(
        {"eta": rate, "nthread": 1}, xgb.DMatrix(X, Y), ROUNDS, nfold=2, callbacks=[xgboost.Callback()]
    )
    return log["test-rmse-mean"]


@pytest.mark.parametrize(
    "train", [lightgbm_train, lightgbm_cv, lightgbm_estimator, xgboost_train, xgboost_cv]
)
def test_boosting_reports_its_curve_and_a_poor_trial_stops(train):
    check(train)


def lightgbm_best(rate):
    options, log = {"learning_rate": rate, "verbosity": -1, "num_threads": 1}, {}
    callbacks = [lightgbm.Callback(), lgb.record_evaluation(log), lgb.early_stopping(50, verbose=False)]
    sets = [lgb.Dataset(X[150:], Y[150:] * np.sign(rate - 0.01))]
    model = lgb.train(options, lgb.Dataset(X[:150], Y[:150]), 50, valid_sets=sets, callbacks=callbacks)
    return model.best_score["valid_0"]["l2"]


def xgboost_best(rate):
    sets = [(xgb.DMatrix(X[150:], Y[150:]), "held")]
    more = {"evals": sets, "early_stopping_rounds": 50, "verbose_eval": False}
    data = xgb.DMatrix(X[:150], Y[:150])
    return xgb.train({"eta": rate, "nthread": 1}, data, 50, callbacks=[xgboost.Callback()], **more).best_score


@pytest.mark.parametrize("train", [lightgbm_best, xgboost_best])
def test_a_stopped_trial_has_its_best_score_under_the_frameworks_own_early_stopping(train):
    start = [{"rate": 0.3}, {"rate": 1e-3}]
    study = rw.minimize(lambda params: train(params["rate"]), {"rate": rw.Real(0, 1)}, start=start, trials=2)
    assert [trial.state for trial in study.trials] == ["complete", "stopped"]
    assert len(study.trials[1].steps) > 1
    for trial in study.trials:
        assert trial.value == pytest.approx(min(score for _, score in trial.steps), rel=1e-12)


def test_one_of_several_metrics_has_to_be_named():
    check(lambda rate: lightgbm_train(rate, lightgbm.Callback("l2"), ["l1", "l2"]))
    study = rw.minimize(lambda params: lightgbm_train(0.1, metric=["l1", "l2"]), {"x": [1]}, trials=1)
    assert "Callback('l1', 'held')" in study.trials[0].error


@pytest.mark.filterwarnings("ignore")
def test_lightning_reports_each_validated_epoch_and_goes_on_from_a_checkpoint(tmp_path):
    pl = pytest.importorskip("lightning.pytorch", reason="Lightning is too large for the test extra")
    import torch

    from ridgewalk.integrations.lightning import Callback

    data = torch.utils.data.DataLoader(torch.ones(2, 1))

    class Module(pl.LightningModule):
        def __init__(self, rate, interrupted_at=None):
            super().__init__()
            self.rate, self.interrupted_at, self.curve = rate, interrupted_at, []
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            if self.current_epoch == self.interrupted_at:
                raise SystemExit
            return self.weight.square().sum() / 4

        def validation_step(self, batch):
            self.log("loss", self.weight.item())

        def on_validation_end(self):
            self.curve += (
                [] if self.trainer.sanity_checking else [self.trainer.callback_metrics["loss"].item()]
            )

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), self.rate)

    def fit(module, *callbacks, path=None, **options):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": bool(callbacks)}
        trainer = pl.Trainer(max_epochs=ROUNDS, callbacks=[*callbacks, Callback("loss")], **quiet, **options)
        trainer.fit(module, data, data, ckpt_path=path)
        return module.curve

    check(lambda rate: fit(Module(rate)))
    study = rw.minimize(lambda params: fit(Module(0.1), check_val_every_n_epoch=4)[-1], {"x": [1]}, trials=1)
    assert [step for step, _ in study.best.steps] == [4, 8, 12]

    def resumable(params):
        folder = rw.current_trial().folder
        path = next(folder.iterdir(), None)
        return fit(Module(0.1, None if path else 5), pl.callbacks.ModelCheckpoint(folder), path=path)[-1]

    study = rw.Study({"x": [1]}, direction="minimize", storage=tmp_path / "s.db")
    with pytest.raises(SystemExit):
        study.optimize(resumable, trials=1, resumable=True)
    study.optimize(resumable, trials=1, resumable=True)
    (trial,) = study.trials
    # Each of an epoch's two batches takes a twentieth off the weight.
    np.testing.assert_allclose(
        trial.steps, [(epoch, 0.95 ** (2 * epoch)) for epoch in range(1, 13)], rtol=1e-5
    )
