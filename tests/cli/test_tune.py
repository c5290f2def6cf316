import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgewalk as rw
from ridgewalk.cli.program import Command, last_line, read_score
from ridgewalk.space import Space

SPACE = Space({"lr": rw.Real(0, 1), "kind": ["a", "b c"], "depth": rw.Int(1, 3, when={"kind": ["a"]})})


def python(source):
    Path("run.py").write_text(f"import json, os, sys, time\n{source}\n")
    return sys.executable, "-S", "run.py"


def test_a_run_keeps_each_trials_output_and_resumes(cli):
    Path("s.toml").write_text('x = { low = -1.0, high = 1.0 }\nword = ["$(touch hit); *", "{x}"]\n')
    program = python("print(sys.argv[2]); print('warm', file=sys.stderr); print(float(sys.argv[1]) ** 2)")
    cli("tune s.toml --minimize --trials 3 --study s.db --", *program, "{x}", "{word}")
    status = cli("tune s.toml --trials 5 --workers 2 --study s.db --json --", *program, "{x}", "{word}").json
    trials = rw.Study.open("s.db").trials
    assert len(trials) == 5
    assert status["best"]["value"] == min(trial.value for trial in trials)
    for trial in trials:
        assert trial.value == trial.params["x"] ** 2
        assert (
            Path(f"s.db.logs/trial-{trial.number:04}.out").read_text().splitlines()[0] == trial.params["word"]
        )
        assert Path(f"s.db.logs/trial-{trial.number:04}.err").read_text() == "warm\n"
    assert not Path("hit").exists()
    assert "--trials 15" in cli("tune s.toml --trials 5 --study s.db --", *program, "{x}", "{word}").err
    assert (
        "--minimize" in cli("tune s.toml --maximize --study s.db --", *program, "{x}", "{word}", code=1).err
    )


def test_failures_and_hangs_cost_one_trial_each(cli):
    Path("s.toml").write_text('mode = ["fine", "crash", "hang", "chat"]\n')
    program = python(
        "mode = sys.argv[1]\nif mode == 'crash': print(1); sys.exit('no GPU')\n"
        "if mode == 'hang': time.sleep(60)\n"
        "print('done' if mode == 'chat' else json.dumps({'loss': 2, 'size': 5, 'host': 'a'}))"
    )
    cli("tune s.toml --goal loss=min --limit size<=9 --trial-timeout 2 --study s.db --", *program, "{mode}")
    trials = {trial.params["mode"]: trial for trial in rw.Study.open("s.db").trials}
    assert (trials["fine"].values, trials["fine"].info) == ({"loss": 2, "size": 5}, {"host": "a"})
    assert "code 1: no GPU" in trials["crash"].error and "'done'" in trials["chat"].error
    assert trials["hang"].state == "failed"


def test_a_program_reports_steps_and_is_stopped_with_its_children(cli):
    Path("s.toml").write_text("[net]\nlevel = { low = 0.0, high = 9.0 }\nepochs = 20\n")
    study = rw.Study({"net": {"level": rw.Real(0, 9), "epochs": 20}}, direction="minimize", storage="s.db")
    for level in (0.0, 0.0, 0.0, 9.0):
        study.enqueue({"net.level": level})
    program = python(
        "import subprocess\nlevel, epochs, folder, *rest = sys.argv[1:]\n"
        "open(folder + '/seen', 'w').write(json.dumps([os.environ['CUDA_VISIBLE_DEVICES'], *rest]))\n"
        "for step in range(1, int(epochs) + 1):\n"
        "    print('{\"step\": \"broken', json.dumps({'step': step, 'other': 0}), sep='\\n')\n"
        "    print(json.dumps({'step': step, 'value': float(level) + 1 / step}))\n"
        "    if float(level) and step == 5: subprocess.run(['sleep', '60'])"
    )
    words = "{net.level}", "{net.epochs}", "{folder}", "{worker}", "{params}"
    done = cli("tune s.toml --trials 4 --devices 3 --resumable --study s.db --json --", *program, *words)
    first, *_, poor = study.trials
    assert (first.state, first.steps) == ("complete", tuple((step, 1 / step) for step in range(1, 21)))
    assert (poor.state, poor.value) == ("stopped", poor.steps[-1][1]) and poor.duration < 30
    assert json.loads((poor.folder / "seen").read_text()) == [
        "3",
        "0",
        '{"net": {"level": 9.0, "epochs": 20}}',
    ]
    assert done.json["best"]["params"] == {"net.level": 0.0}


def test_a_pause_waits_for_the_checkpoint_and_the_trial_goes_on_in_one_log(cli):
    Path("s.toml").write_text("x = [2, 1]\n")
    study = rw.Study({"x": [2, 1]}, direction="minimize", storage="s.db")
    for x in (2, 1):
        study.enqueue({"x": x})
    program = python(
        "x, path = float(sys.argv[1]), sys.argv[2] + '/epoch'\n"
        "log = open(path + '.log', 'w')\n"
        "done = int(open(path).read()) if os.path.exists(path) else 0\n"
        "print('from', done)\n"
        "for step in range(done + 1, 6):\n"
        "    print(json.dumps({'step': step, 'value': x + 1 / step}))\n"
        "    with open(path, 'w') as file:\n"
        "        time.sleep(0.4 * (x == 1 and not done)); file.write(str(step))\n"
        "    time.sleep(0.2 * (x == 1 and not done))"
    )
    options = "--cost steps --budget 10 --trials 2 --resumable --study s.db"
    done = cli(f"tune s.toml {options} --", *program, "{x}", "{folder}")
    second = study.trials[1]
    assert (second.state, second.values) == ("complete", {"value": 1.2}), second.error
    assert second.resumed_from and second.steps == tuple((step, 1 + 1 / step) for step in range(1, 6))
    assert "Trial 1 paused at step" in done.err and "Spent: 10 steps" in done.out
    (log,) = Path("s.db.logs").glob("trial-0001*.out")
    assert log.read_text().count("from") == 2


def test_a_program_that_goes_on_after_its_last_step_keeps_its_score(cli):
    Path("s.toml").write_text("x = [1]\n")

    def interrupted(params):
        rw.should_stop(1, 0.5)
        raise KeyboardInterrupt

    study = rw.Study({"x": [1]}, direction="minimize", storage="s.db")
    with pytest.raises(KeyboardInterrupt):
        study.optimize(interrupted, trials=1, resumable=True)
    cli("tune s.toml --trials 1 --resumable --study s.db -- echo Resuming {x}")
    assert [(trial.state, trial.value) for trial in study.trials] == [("complete", 0.5)]


def test_a_program_that_never_scores_is_an_error(cli):
    error = cli(
        "tune space.toml --minimize --trials 2 --", *python("sys.exit('broken')"), "{params}", code=1
    ).err
    assert "exited with code 1: broken" in error and "ridgewalk-logs" in error
    (kept,) = Path("ridgewalk-logs").glob("*.db")  # Though no --study was given.
    assert str(kept) in error and len(rw.Study.open(kept).trials) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["{temprature}"], "Did you mean {temperature}?"), (["--x={catalyst:.2f}"], "format")],
)
def test_a_misspelt_placeholder_is_refused_before_any_trial(cli, arguments, message):
    program = python("open('ran', 'w')")
    assert message in cli("tune space.toml --minimize --study s.db --", *program, *arguments, code=1).err
    assert not Path("ran").exists() and not Path("s.db").exists()


def test_an_unknown_program_is_refused(cli):
    assert "no program 'pythn'" in cli("tune space.toml --minimize -- pythn {params}", code=1).err


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_the_program_does_not_outlive_a_killed_run(cli):
    program = python("open('id.tmp', 'w').write(str(os.getpid())); os.rename('id.tmp', 'id'); time.sleep(60)")
    command = [
        sys.executable,
        "-m",
        "ridgewalk",
        "tune",
        "space.toml",
        "--minimize",
        "--",
        *program,
        "{params}",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        while not os.path.exists("id") and run.poll() is None:
            time.sleep(0.05)
        child = psutil.Process(int(Path("id").read_text()))
        run.kill()
    deadline = time.monotonic() + 20
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if child.status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(child.pid)
            time.sleep(0.05)


def test_arguments_are_filled_in():
    arguments = ["--lr={lr}", "{lr:.1e}", "--depth", "{depth}", "d={depth}", "{kind}", "out/{trial}"]
    arguments += ['{"lr": {lr}, "o": {"k": {}}}', "{{lr}}", "{params}"]
    command = Command([sys.executable, *arguments], SPACE)
    params = {"lr": 0.1 + 0.2, "kind": "b c"}
    assert command.fill(rw.Trial(7, params))[1:] == [
        *["--lr=0.30000000000000004", "3.0e-01", "b c", "out/7"],
        *['{"lr": 0.30000000000000004, "o": {"k": {}}}', "{lr}", json.dumps(params)],
    ]
    assert command.fill(rw.Trial(0, {"lr": 0.5, "kind": "a", "depth": 2}))[3:6] == ["--depth", "2", "d=2"]


def test_the_last_line_is_found_after_progress_bars_colours_and_bad_bytes():
    printed = b"\xff" * 2_000_000 + b"\n10%\r99%\r\x1b[32m0.25\x1b[0m\r\n \n"
    assert read_score(last_line(printed), ["value"]) == {"value": 0.25}


def test_a_json_score_must_say_which_number_counts():
    assert read_score('{"loss": 1.5}', ["value"]) == {"value": 1.5}
    for line in (
        '{"loss": 1, "epoch": 9}',
        '{"loss": NaN, "epoch": 9}',
        '{"value": true}',
        "loss: 3",
        "1_0",
        "",
    ):
        with pytest.raises(ChildProcessError):
            read_score(line, ["value"])


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.dictionaries(st.sampled_from(["value", "a", "b", "info"]), inner),
    max_leaves=5,
)


@settings(max_examples=200)
@given(
    JSON.map(json.dumps) | st.text('{}[]":,.-1eavlu ', max_size=20), st.sampled_from([["value"], ["a", "b"]])
)
def test_any_line_gives_outcomes_or_a_clear_failure(line, outcomes):
    try:
        told = read_score(line, outcomes)
    except ChildProcessError as error:
        assert str(error).startswith("The program")
    else:
        assert all(type(told[name]) in (int, float) for name in outcomes)
        assert not line.startswith("{") or not any(math.isnan(told[name]) for name in outcomes)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([*'{{}}: ".2fd-', "lr", "kind", "depth", "trial", "params"]), max_size=8).map(
        "".join
    )
)
def test_any_argument_is_filled_in_or_refused_beforehand(argument):
    try:
        command = Command([sys.executable, "{params}", argument], SPACE)
    except ValueError as error:
        assert "{" in str(error)
    else:
        assert len(command.fill(rw.Trial(0, {"lr": 0.5, "kind": "a", "depth": 2}))) == 3


def test_runs_that_share_a_log_folder_keep_their_own_scores_and_logs(cli):
    Path("s.toml").write_text("x = [1]\n")
    inner = [
        sys.executable,
        "-m",
        "ridgewalk",
        *["tune", "s.toml", "--minimize", "--trials", "1", "--study", "b.db"],
    ]
    inner += ["--logs", "logs", "--", "expr", "{x}", "+", "1"]
    # The other run begins and ends while this one's program waits, and a child outlives that program.
    program = python(
        f"import subprocess; print(1); sys.stdout.flush(); subprocess.run({inner}, capture_output=True)\n"
        "subprocess.Popen(['sleep', '999'])"
    )
    cli("tune s.toml --minimize --trials 1 --study a.db --logs logs --", *program)
    assert [rw.Study.open(name).best.value for name in ("a.db", "b.db")] == [1, 2]
    assert sorted(path.read_text() for path in Path("logs").glob("*.out")) == ["1\n", "2\n"]


@pytest.mark.parametrize(("exit_code", "state"), [(0, "complete"), (1, "cancelled")])
def test_a_full_log_disk_ends_the_run_and_costs_no_trial(cli, exit_code, state):
    Path("s.toml").write_text("x = [1, 2, 3]\n")
    Path("logs").mkdir()
    Path("logs/trial-0000.err").symlink_to("/dev/full")
    program = python(f"print('warm', file=sys.stderr); print(1); sys.exit({exit_code})")
    error = cli("tune s.toml --minimize --trials 3 --study s.db --logs logs --", *program, "{x}", code=1).err
    assert "No space left" in error
    assert [trial.state for trial in rw.Study.open("s.db").trials] == [state]


def test_another_command_does_not_join_a_study_unasked(cli):
    Path("s.toml").write_text("x = [1, 2, 3, 4]\n")
    cli("tune s.toml --minimize --trials 1 --study s.db -- echo typo {x}", code=1)
    cli("tune s.toml --trials 2 --study s.db -- env KEY=s3cret echo {x}")
    before = Path("s.db").read_bytes()
    Path("s.toml").write_text("x = [1, 2, 3, 4, 5]\n")
    assert "another command" in cli("tune s.toml --trials 3 --study s.db -- echo 1{x}", code=1).err
    assert Path("s.db").read_bytes() == before
    assert b"s3cret" not in before
    cli("tune s.toml --trials 3 --study s.db --changed-command -- echo {x}")
    cli("tune s.toml --trials 4 --study s.db -- env KEY=s3cret echo {x}")
    assert len(rw.Study.open("s.db").trials) == 4


@pytest.mark.parametrize("storage", ["host=127.0.0.1 port=none password=s3cret", "postgresql:/u:s3cret@h/d"])
@pytest.mark.parametrize("words", ["status", "export", "tune space.toml --minimize --study"])
def test_no_command_prints_a_password(cli, words, storage):
    output = cli(words, storage, *(["--", "echo", "{params}"] if "tune" in words else []), code=1)
    assert "s3cret" not in output.out + output.err + str(os.listdir())


def test_a_study_without_a_command_takes_the_first_that_scores(cli):
    Path("s.toml").write_text("x = [1, 2, 3, 4]\n")
    rw.minimize(lambda params: params["x"], {"x": [1, 2, 3, 4]}, trials=1, storage="s.db")
    cli("tune s.toml --trials 2 --study s.db -- echo typo {x}")
    cli("tune s.toml --trials 3 --study s.db -- echo {x}")
    assert "another command" in cli("tune s.toml --trials 4 --study s.db -- echo 1{x}", code=1).err
