import io
import itertools
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridgewalk as rw


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def study_of(values, direction="minimize"):
    study = rw.Study({"x": rw.Real(0, 1), "y": rw.Real(0, 1)}, direction=direction, seed=0)
    for (x, y), value in zip(np.random.default_rng(0).random((len(values), 2)), values, strict=True):
        study.add({"x": x, "y": y}, value)
    return study


@pytest.mark.parametrize(
    ("direction", "best"), [("minimize", [3, 3, 3, 1, 1]), ("maximize", [3, 3, 5, 5, 5])]
)
def test_progress_follows_the_best_past_failures(direction, best):
    ax = rw.plot.progress(study_of([3, None, 5, 1, 2], direction))
    assert_array_equal(line(ax, "best so far").get_ydata(), best)
    assert_array_equal(line(ax, "failed").get_xdata(), [1])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("trial", "value")


def test_progress_leaves_out_of_the_best_what_breaks_a_limit(trade_off):
    ax = rw.plot.progress(trade_off, "yield")
    assert line(ax, "best so far").get_ydata()[-1] == 30
    assert line(ax, "outside the limits").get_ydata().tolist() == [99]


def test_a_wild_outcome_does_not_flatten_the_rest():
    ax = rw.plot.progress(study_of([*range(-5, 5), 1e12]))
    assert ax.get_ylim()[1] < 6
    assert line(ax, "off the scale").get_xdata().tolist() == [10]
    assert rw.plot.progress(study_of(np.logspace(3, -6, 10))).get_yscale() == "log"


def study_with_curves(count):
    """Trial n reports 1 / step + n. The second fails, the third runs on, and the first is best."""
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize")
    for number in range(count):
        trial = study.add_running({"x": number / count})
        for step in range(1, 2 + number % 3):
            study.should_stop(trial, 10 * step, 1 / step + number)
    for number in set(range(count)) - {2}:
        study.tell(number, None if number == 1 else study.trials[number].steps[-1][1])
    return study


def test_curves_show_each_trial_in_its_state():
    ax = rw.plot.curves(study_with_curves(4))
    assert line(ax, "failed").get_xydata().tolist() == [[10, 2], [20, 1.5]]
    assert_allclose(line(ax, "running").get_xydata(), [[10, 3], [20, 2.5], [30, 7 / 3]])
    assert line(ax, "best: trial 0").get_xydata().tolist() == [[10, 1]]
    assert ax.get_ylim()[0] < 1 and ax.get_ylim()[1] > 4
    with pytest.raises(rw.NoResult, match="should_stop"):
        rw.plot.curves(study_of([1, 2]))


def test_many_curves_share_lines_and_none_is_left_out():
    study = study_with_curves(450)
    lines = [line for line in rw.plot.curves(study).lines if line.get_markevery() is not None]
    ends = sorted(tuple(point) for line in lines for point in line.get_xydata()[line.get_markevery()])
    assert ends == sorted(trial.steps[-1] for trial in study.trials) and len(lines) < 250


def test_importance_has_the_largest_share_on_top(study):
    ax, shares = rw.plot.importance(study), study.importance()
    assert ticks(ax.yaxis)[0] == "lr" and ax.yaxis_inverted()
    assert [bar.get_width() for bar in ax.patches] == [shares[name] for name in ticks(ax.yaxis)]


def test_slices_show_the_model_through_the_best_trial_on_each_scale(study):
    panels = {ax.get_xlabel(): ax for ax in rw.plot.slices(study)}
    assert set(panels) == set(study.space)
    assert len({ax.get_ylim() for ax in panels.values()}) == 1
    assert [name for name, ax in panels.items() if ax.get_xscale() == "log"] == ["lr"]
    assert ticks(panels["batch"].xaxis) == ["16", "32", "128"]
    assert ticks(panels["optimizer"].xaxis) == ["adam", "sgd"]
    x, y = line(panels["lr"], "model").get_data()
    assert_allclose(y, study.predict([{**study.best.params, "lr": lr} for lr in x]).mean)
    assert 3e-3 < x[np.argmin(y)] < 3e-2
    having = [t for t in study.trials if t.state == "complete" and "momentum" in t.params]
    marks = [mark for mark in panels["momentum"].lines if mark.get_label() in ("trials", "off the scale")]
    assert sum(len(mark.get_xdata()) for mark in marks) == len(having)


def test_the_star_is_one_trial_in_every_picture_and_failures_are_drawn(study):
    name = f"best: trial {study.best.number}"
    assert line(rw.plot.progress(study), name).get_xdata() == [study.best.number]
    ax = rw.plot.contour(study, "lr", "layers")
    assert line(ax, name).get_xydata().tolist() == [[study.best.params[key] for key in ("lr", "layers")]]
    assert line(ax, "failed").get_xdata() == [study.trials[3].params["lr"]]
    assert line(rw.plot.slices(study, "lr")[0], "failed").get_xdata() == [study.trials[3].params["lr"]]


def test_settings_expected_to_break_a_limit_are_greyed(limited):
    (span,) = rw.plot.slices(limited, "x")[0].patches
    assert_allclose([span.get_x(), span.get_x() + span.get_width()], [0.6, 1], atol=0.02)
    (grey,) = rw.plot.contour(limited, "x", "y").collections[-1].get_paths()
    assert grey.contains_point((0.7, 0.5)) and not grey.contains_point((0.5, 0.5))


def test_nested_settings_are_drawn_by_their_dotted_names():
    study = rw.Study({"fit": {"lr": rw.Real(0, 1), "epochs": 10}}, direction="minimize")
    rates = np.linspace(0, 1, 11).tolist()
    for lr in rates:
        study.add({"fit": {"lr": lr}}, (lr - 0.3) ** 2)
    (ax,) = np.ravel(rw.plot.slices(study))
    assert ax.get_xlabel() == "fit.lr" and rates in [list(line.get_xdata()) for line in ax.lines]


def test_given_axes_are_filled_with_the_most_important(study):
    figure, ax = plt.subplots()
    assert rw.plot.slices(study, ax=ax) is ax and ax.get_xlabel() == "lr"
    assert plt.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="2 panels"):
        rw.plot.slices(study, ["lr", "batch"], ax=ax)


@pytest.mark.parametrize(("name", "font"), [("importance", 10), ("contour", 10), ("slices", 13)])
def test_long_labels_and_a_title_fit_the_figure_and_clear_the_key(name, font):
    choices = [f"a choice with a long name, {index}" for index in range(4)]
    study = rw.Study({"the rate of learning": rw.Real(0, 1), "kind": choices}, direction="minimize")
    for rate, choice in itertools.product([0.1, 0.5, 0.9], range(4)):
        study.add({"the rate of learning": rate, "kind": choices[choice]}, 12345 * (rate + choice))
    with plt.rc_context({"font.size": font}):
        ax = np.ravel(getattr(rw.plot, name)(study))[0]
        title = ax.set_title("A title over the key")
        ax.figure.draw_without_rendering()
    assert all(ax.figure.bbox_inches.contains(*corner) for corner in ax.figure.get_tightbbox().corners())
    assert name == "importance" or not title.get_window_extent().overlaps(ax.get_legend().get_window_extent())


def assert_apart(artists):
    boxes = [artist.get_window_extent() for artist in artists]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("count", [1, 6])
def test_the_labels_of_slices_stay_apart_and_in_the_figure(count):
    ranges = [(2e-4, 8e-4), (1e-4, 1e-3), (1e-4, 2.5e-2), (0.9, 0.999), (1e4, 9e5), (1, 10)][:count]
    space = {f"regularization_strength_of_the_layer_numbered_{r}": rw.Real(*r, log=True) for r in ranges}
    outcome = "validation_cross_entropy_loss_on_the_holdout_set"
    study = rw.Study(space, direction={outcome: "minimize"}, seed=0)
    for u in np.linspace(0, 1, 8):
        study.add({name: kind.decode(u) for name, kind in space.items()}, {outcome: 1e7 * (1 + u)})
    panels = rw.plot.slices(study)
    figure, offset = panels[0].figure, panels[0].yaxis.offsetText
    figure.draw_without_rendering()
    assert offset.get_text() == "1e7" and figure.get_supylabel().startswith("validation")
    names = [*figure.texts, *(ax.xaxis.label for ax in panels)]
    assert_apart([*names, offset, panels[0].get_legend()])
    assert all(figure.bbox.contains(*at) for name in names for at in name.get_window_extent().corners())
    for ax in panels:
        assert len(ticks(ax.xaxis)) >= 2 and not ax.get_ylabel()
        assert_apart(ax.get_xticklabels())


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_a_contour_is_brightest_at_the_optimum_and_hatched_away_from_trials(direction):
    study = rw.Study({"x": rw.Real(0, 1), "y": rw.Real(1, 100, log=True)}, direction=direction, seed=0)
    for x, u in np.random.default_rng(0).random((25, 2)) * [0.5, 1]:
        loss = (x - 0.25) ** 2 + (u - 0.7) ** 2
        study.add({"x": x, "y": 100**u}, loss if direction == "minimize" else -loss)
    ax = rw.plot.contour(study, "x", "y")
    filled, hatched = ax.collections
    brightest = filled.get_paths()[np.argmax(filled.get_facecolor()[:, :3].sum(axis=1))]
    assert ax.get_yscale() == "log"
    assert brightest.contains_point((0.25, 100**0.7)) and not brightest.contains_point((0.25, 2))
    assert any(path.contains_point((0.97, 10)) for path in hatched.get_paths())
    assert not any(path.contains_point((0.25, 10)) for path in hatched.get_paths())


@pytest.mark.parametrize(("x", "y"), [("optimizer", "batch"), ("momentum", "optimizer"), (None, "layers")])
def test_a_contour_takes_any_kinds(study, x, y):
    ax = rw.plot.contour(study, x, y)
    ax.figure.draw_without_rendering()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (x or "lr", y)


def test_a_grid_of_models_gets_readable_pictures():
    """Accuracy has plateaus, a log grid has long decimals, and a list of dicts adds parents and constants."""
    space = {
        "model": ["svm", "tree"],
        "solver": ["auto"],
        "C": rw.Ordinal(np.logspace(-2, 1, 7), when={"model": ["svm"]}),
        "gamma": rw.Real(0, 1, when={"model": ["svm"]}),
    }
    study = rw.Study(space, direction="maximize")
    study.add({"model": "tree", "solver": "auto"}, 0.3)
    for C, gamma in itertools.product(space["C"].values, [0.1, 0.5, 0.9]):
        study.add({"model": "svm", "solver": "auto", "C": C, "gamma": gamma}, min(0.9 + C, 44 / 45))
    assert "solver" not in ticks(rw.plot.importance(study).yaxis)
    ax = rw.plot.contour(study)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("C", "gamma")
    assert ticks(ax.xaxis) == ["0.01", "0.0316", "0.1", "0.316", "1", "3.16", "10"]
    colours = ticks(rw.plot.contour(study, "C", "model").figure.axes[1].yaxis)
    assert len(set(colours)) == len(colours) > 1 and max(map(len, colours)) <= 6


def test_a_study_whose_space_has_changed_is_drawn(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db", "seed": 0}
    old = rw.Study({"x": rw.Real(0, 2), "kind": ["a", "b", "c"]}, **options)
    for x, kind in itertools.product([0.2, 0.9, 1.8], "abc"):
        old.add({"x": x, "kind": kind}, x + "cba".index(kind))
    new = rw.Study({"x": rw.Real(0, 1), "kind": ["a", "b"]}, **options)
    assert line(rw.plot.slices(new, "kind")[0], "best: trial 1").get_xydata().tolist() == [[1, 1.2]]
    assert len(line(rw.plot.contour(new), "trials").get_xdata()) == 6


def test_pareto_marks_the_front(trade_off):
    ax = rw.plot.pareto(trade_off)
    assert sorted(line(ax, "Pareto front").get_xydata().tolist()) == [[1, 10], [2, 25], [3, 30]]
    assert line(ax, "beaten").get_xydata().tolist() == [[4, 20]]
    assert line(ax, "outside the limits").get_xydata().tolist() == [[0, 99]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("cost (minimize)", "yield (maximize)")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values", [[0.0] * 10, [1e-300 * v for v in range(10)], [1e9 + v / 1e3 for v in range(10)]]
)
def test_flat_tiny_and_offset_outcomes_are_drawn(values):
    study = study_of(values)
    for ax in (rw.plot.progress(study), rw.plot.contour(study, "x", "y"), *rw.plot.slices(study, "x")):
        ax.figure.draw_without_rendering()
        assert np.isfinite(ax.get_ylim()).all()


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", ["progress", "importance", "slices", "contour"])
def test_users_text_is_drawn_as_typed(awkward, name):
    figure, image = np.ravel(getattr(rw.plot, name)(awkward))[0].figure, io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    text = "\n".join(ElementTree.fromstring(image.getvalue()).itertext())
    assert "$x_$ <i>" in text
    assert name == "progress" or r"$\nosuch{$" in text
    assert name not in ("slices", "contour") or "$a^$" in text


def test_too_little_or_a_wrong_name_is_said_before_a_figure_opens(study):
    for draw in (rw.plot.importance, rw.plot.slices, rw.plot.contour):
        with pytest.raises(rw.NoResult):
            draw(study_of([]))
    for call, message in [
        (lambda: rw.plot.progress(study, "loss"), "no outcome 'loss'"),
        (lambda: rw.plot.slices(study, "rl"), "no parameter 'rl'"),
        (lambda: rw.plot.contour(study, "rl"), "no parameter 'rl'"),
        (lambda: rw.plot.contour(study, "lr", "lr"), "two parameters"),
        (lambda: rw.plot.pareto(study), "two outcomes"),
        (lambda: rw.plot.progress("tuning.db"), "Study.open"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    assert not plt.get_fignums()
    assert rw.plot.progress(study_of([])).texts[0].get_text() == "No results yet"


def test_heavy_libraries_load_on_first_use():
    heavy = "{'matplotlib', 'sklearn', 'pandas', 'plotly', 'flask'}"
    code = f"import sys, ridgewalk as rw; rw.plot.fit, rw.write_report; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
