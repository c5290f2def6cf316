import csv
import shlex
from pathlib import Path

import openpyxl
import pytest

import ridgewalk as rw

CREATE = "add lab.db past.csv --space space.toml --maximize --seed 0"


def trials():
    return rw.Study.open("lab.db").trials


def read_sheet(name="today.csv"):
    with open(name, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save_sheet(rows, name="today.csv"):
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def sheet(cli):
    cli(CREATE)
    cli("ask lab.db -n 3 --out today.csv")
    return read_sheet()


def test_past_results_are_stored_once(cli):
    assert cli(CREATE, "--json").json["stored"] == 5
    assert cli(CREATE, "--json").json["known"] == 5
    stored = trials()
    assert [trial.value for trial in stored] == [31.5, 58.0, 44.2, 12.9, None]
    assert stored[1].params == {"temperature": 60, "minutes": 20, "catalyst": "Pd", "loading": 2.5}
    assert stored[3].params == {"temperature": 85, "minutes": 80, "catalyst": "none"}
    assert (stored[4].state, stored[0].info) == ("failed", {"Operator": "AK"})


def test_a_growing_log_with_its_own_numbers_and_true_replicates(cli):
    log = "Trial,temperature,minutes,catalyst,yield\n1,40,10,none,5\n2,40,10,none,5\n3,50,10,none,6\n"
    Path("log.csv").write_text(log)
    for _ in range(2):
        cli("add lab.db log.csv --space space.toml --maximize")
    Path("log.csv").write_text(log + "4,40,10,none,5\n")
    cli("add lab.db log.csv")
    assert [trial.value for trial in trials()] == [5, 5, 6, 5]


@pytest.mark.parametrize(
    ("old", "new", "line"), [("31,5", "13,5", 2), ("60;40", "65;40", 4), ("failed", "9", 6)]
)
def test_a_corrected_row_of_a_past_sheet_is_no_second_run(cli, old, new, line):
    cli(CREATE)
    Path("past.csv").write_text(Path("past.csv").read_text().replace(old, new))
    error = cli(CREATE, code=1).err
    assert f"line {line}: trial {line - 2}" in error and "--replace" in error
    assert cli(CREATE, "--replace", "--json").json["replaced"] == 1
    assert cli(CREATE, "--json").json["known"] == len(trials()) == 5


def test_a_sheet_is_filled_in_over_several_days(cli, sheet):
    sheet[0]["result"] = "61.5"
    save_sheet(sheet)
    cli("add lab.db today.csv")
    assert [trial.state for trial in trials()[5:]] == ["complete", "running", "running"]
    assert [trial["number"] for trial in cli("status lab.db --json").json["open"]] == [6, 7]

    sheet[1] |= {"result": "70", "temperature": "62.5"}
    sheet[2]["result"] = "Cancelled"
    save_sheet(sheet)
    assert cli("add lab.db today.csv --json").json["edited"] == 1
    assert cli("add lab.db today.csv --json").json["known"] == 3
    assert [(trial.state, trial.value) for trial in trials()[5:]] == [
        ("complete", 61.5),
        ("complete", 70),
        ("cancelled", None),
    ]
    assert trials()[6].params["temperature"] == 62.5
    assert "Best: trial 6, with result = 70" in cli("status lab.db").out


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"result": "about 3"}, "result is 'about 3'"),
        ({"result": "#DIV/0!"}, "#DIV/0!"),
        ({"catalyst": "Pt"}, "'Pt' is not among"),
        ({"minutes": ""}, "'minutes'"),
        ({"minutes": "long"}, "minutes is 'long'"),
        ({"trial": "99"}, "no trial '99'"),
        ({"trial": "5"}, "on line 2 too"),
        ({"trial": "0"}, "--replace"),
    ],
)
def test_a_bad_row_names_its_line_and_nothing_is_stored(cli, sheet, edit, message):
    before = trials()
    for row in sheet:
        row["result"] = "50"
    sheet[2] |= edit
    save_sheet(sheet)
    error = cli("add lab.db today.csv", code=1).err
    assert "today.csv, line 4" in error and message in error
    assert trials() == before


def test_all_bad_rows_are_named_at_once(cli, sheet):
    sheet[0]["result"], sheet[1]["catalyst"], sheet[2]["minutes"] = "<1", "Pt", "long"
    save_sheet(sheet)
    lines = cli("add lab.db today.csv", code=1).err.splitlines()[1:]
    assert [line.split(":")[0].strip() for line in lines] == [f"today.csv, line {n}" for n in (2, 3, 4)]


def test_a_failed_run_keeps_its_notes(cli):
    cli(CREATE)
    assert (trials()[4].state, trials()[4].info) == ("failed", {"Operator": "AK"})


def test_a_planned_run_is_recognized_when_copied_to_a_log_with_fewer_digits(cli):
    Path("dose.toml").write_text("dose = { low = 0.01, high = 2.0, log = true }")
    plan = cli("ask lab.db --space dose.toml --maximize --seed 0 -n 3 --json").json
    dose = float(f"{plan[1]['params']['dose']:.2g}")
    Path("log.csv").write_text(f"dose,result\n{dose},7\n5,8\n")
    for _ in range(2):
        cli("add lab.db log.csv")
        assert [trial.value for trial in trials()] == [None, 7, None, 8]
    assert trials()[1].params == {"dose": dose}


def test_a_bad_first_sheet_creates_no_study(cli):
    Path("past.csv").write_text(Path("past.csv").read_text().replace("Ni", "Zn"))
    cli(CREATE, code=1)
    assert not Path("lab.db").exists()


def test_a_changed_result_needs_replace(cli, sheet):
    cli("tell lab.db 5 -1.5 --set Temperature=33")
    assert (trials()[5].value, trials()[5].params["temperature"]) == (-1.5, 33)
    assert "--replace" in cli("tell lab.db 5 2", code=1).err
    cli("tell lab.db 5 2 --replace")
    cli("tell lab.db 6 failed")
    assert [(trial.state, trial.value) for trial in trials()[5:7]] == [("complete", 2), ("failed", None)]
    assert "Open trials: 7" in cli("tell lab.db 70 1", code=1).err


def test_a_row_without_its_number_finds_its_open_trial(cli, sheet):
    save_sheet([{name: text for name, text in sheet[1].items() if name != "trial"} | {"result": "4"}])
    cli("add lab.db today.csv")
    assert [trial.value for trial in trials()[5:]] == [None, 4, None]


def add_log(cli, *rows, code=0):
    Path("log.csv").write_text("\n".join(["temperature,minutes,catalyst,result", *rows]))
    return cli("add lab.db log.csv --space space.toml --maximize --json", code=code)


def test_a_row_of_ones_own_without_a_result_is_open_until_it_has_one(cli):
    rows = ["40,10,none,5", "50,10,none,", "60,20,none,", "70,40,none,", "80,80,none,"]
    assert [add_log(cli, *rows).json["opened"] for _ in range(2)] == [4, 0]
    assert [trial["number"] for trial in cli("status lab.db --json").json["open"]] == [1, 2, 3, 4]

    cli("tell lab.db 4 9")
    rows[1:4] = ["50,10,none,6", "60,20,none,7", "70,40,none,cancelled"]
    for _ in range(2):
        add_log(cli, *rows)
        assert [(t.params["temperature"], t.value) for t in trials()] == [
            *[(40, 5), (50, 6), (60, 7), (70, None), (80, 9)]
        ]
        assert trials()[3].state == "cancelled"


@pytest.mark.parametrize(("row", "value"), [("35,10,none,2", 2), ("35,10,none,", None)])
def test_an_open_trial_whose_row_is_gone_stays_open_and_is_named(cli, row, value):
    for _ in range(2):
        assert "stay open" not in add_log(cli, "30,10,none,1", "40,10,none,").err
    note = add_log(cli, "30,10,none,1", row).err
    assert [(t.params["temperature"], t.value) for t in trials()] == [(30, 1), (40, None), (35, value)]
    assert "trial 1: temperature = 40" in note and "tell STUDY TRIAL cancelled" in note
    cli("tell lab.db 1 cancelled")
    assert "stay open" not in add_log(cli, "30,10,none,1", row).err


@pytest.mark.parametrize("run", [[40, 55], [45, 55], [50, 40]])
def test_an_exported_row_closes_its_trial_whatever_settings_were_run(cli, run):
    add_log(cli, "40,10,none,", "50,10,none,")
    cli("export lab.db --out today.csv")
    save_sheet([row | {"temperature": t, "result": t / 5} for row, t in zip(read_sheet(), run, strict=True)])
    for _ in range(2):
        assert not cli("add lab.db today.csv").err
        assert [(t.params["temperature"], t.value) for t in trials()] == [(t, t / 5) for t in run]


def test_an_exported_result_is_corrected_by_its_number(cli):
    add_log(cli, "40,10,none,5")
    cli("export lab.db --out today.csv")
    save_sheet([read_sheet()[0] | {"temperature": 45, "result": 6}])
    cli("add lab.db today.csv --replace")
    assert [(t.params["temperature"], t.value) for t in trials()] == [(45, 6)]


def test_another_studys_export_does_not_claim_an_open_row(cli):
    add_log(cli, "40,10,none,")
    cli("ask other.db --space space.toml --maximize")
    cli("tell other.db 0 7 --set temperature=45")
    cli("export other.db --out other.csv")
    cli("add lab.db other.csv")
    assert [(t.params["temperature"], t.value) for t in trials()] == [(40, None), (45, 7)]


def test_replicates_are_filled_in_one_by_one_and_corrected(cli):
    for results in (["", "", ""], ["5", "", ""], ["5", "5", ""]):
        add_log(cli, *(f"40,10,none,{result}" for result in results))
        assert [trial.value for trial in trials()] == [float(r) if r else None for r in results]
    assert "--replace" in add_log(cli, "40,10,none,5", "40,10,none,6", "40,10,none,", code=1).err


def test_a_logs_own_numbers_do_not_claim_the_trials_that_it_opened(cli):
    header = "trial,temperature,minutes,catalyst,result\n"
    for rows in ("1,40,10,none,\n2,50,10,none,\n", "1,40,10,none,5\n"):
        Path("log.csv").write_text(header + rows)
        cli("add lab.db log.csv --space space.toml --maximize")
    assert [(t.params["temperature"], t.value) for t in trials()] == [(40, 5), (50, None)]


def test_a_row_that_can_open_no_trial_is_named(cli):
    output = add_log(cli, "40,10,none,5", "50,,none,", "60,10,none,cancelled")
    assert (output.json["skipped"], len(trials())) == (2, 1)
    assert "line 3: The setting lacks a value for 'minutes'" in output.err and "line 4" in output.err


@pytest.mark.parametrize("command", ["ask", "export", "report"])
def test_a_sheet_is_never_written_over(cli, sheet, command):
    before = Path("today.csv").read_bytes()
    assert "not written over" in cli(f"{command} lab.db --out today.csv", code=1).err
    assert Path("today.csv").read_bytes() == before
    assert len(trials()) == 8


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_export_adds_nothing_to_its_study_and_all_to_a_new_one(cli, suffix):
    choices = ["=1+1", "-O2", "007", "7", "NA", "Co", "CO", "", " a,b\n", True, [1, 2], 0.1]
    rw_space = {"c": choices, "result": rw.Real(0, 1)}
    study = rw.Study(rw_space, direction="minimize", storage="lab.db")
    for n, choice in enumerate(choices):
        study.add({"c": choice, "result": n / 17}, n / 7 if n else None)
    rw.Study(rw_space, direction="minimize", storage="copy.db")
    cli(f"export lab.db --out all.{suffix}")
    assert cli(f"add lab.db all.{suffix} --json").json["known"] == len(choices)
    cli(f"add copy.db all.{suffix}")
    for copy, original in zip(rw.Study.open("copy.db").trials, trials(), strict=True):
        assert (copy.params["c"], copy.state) == (original.params["c"], original.state)
        assert copy.values == pytest.approx(original.values, rel=1e-15)


def test_a_workbook_with_several_outcomes_and_a_limit(cli):
    goals = "--goal yield=maximize --goal cost=min --limit waste<=3"
    cli(f"ask lab.db --space space.toml {goals} -n 3 --out today.xlsx")
    book = openpyxl.load_workbook("today.xlsx")
    assert [cell.value for cell in book.active[1]][-3:] == ["yield", "cost", "waste"]
    for row, outcomes in ((2, [50, 9, 1]), (3, [90, 1, 4]), (4, [60, None, 1])):
        for column, value in enumerate(outcomes, 6):
            book.active.cell(row, column, value)
    book.save("today.xlsx")
    cli("add lab.db today.xlsx --space space.toml")
    assert [trial.state for trial in trials()] == ["complete", "complete", "running"]
    cli("tell lab.db 2 yield=60 cost=12 waste=0")
    assert [trial["number"] for trial in cli("status lab.db --json").json["pareto"]] == [2, 0]
    assert "none on 'waste'" in cli("ask lab.db --limit cost<=10").err


def test_report_writes_a_page(cli):
    cli("ask lab.db --space space.toml --minimize")
    cli("report lab.db")
    assert "temperature" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("status lab.db", "no study at lab.db"),
        ("add lab.db past.csv", "--space"),
        ("add lab.db past.csv --space space.toml", "--minimize or --maximize"),
        ("add lab.db past.csv --space space.toml --minimize --maximize", "only one"),
        ("add past.csv past.csv --space space.toml --minimize", "past.csv"),
        ("ask lab.db --space space.toml --minimize --limit cost<3", "--limit takes"),
    ],
)
def test_errors_leave_the_files_alone(cli, words, message):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert message in cli(words, code=1).err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def add_text(cli, text, more="", code=0):
    Path("log.csv").write_text(text, encoding="utf-8")
    return cli(f"add lab.db log.csv --space space.toml --maximize {more}", code=code)


def test_a_study_remembers_its_results_column(cli):
    cli(CREATE)
    add_text(cli, "Temperature,Minutes,Catalyst,Yield,Lot\n30,10,none,,2311\n35,10,none,,2310\n")
    assert [trial.state for trial in trials()[5:]] == ["running", "running"]
    assert (
        "no column 'Yield'" in add_text(cli, "Temperature,Minutes,Catalyst,Lot\n30,10,none,7\n", code=1).err
    )


def test_a_first_sheet_with_two_columns_that_could_be_results_is_asked_about(cli):
    text = "Temperature,Minutes,Catalyst,Yield,Lot\n30,10,none,,2311\n35,10,none,,2310\n"
    assert "--result Yield, or --result Lot" in add_text(cli, text, code=1).err
    add_text(cli, text, "--result Yield")
    add_text(cli, text.replace(",,2311", ",5,2311"))
    assert [trial.value for trial in trials()] == [5, None]


def test_a_study_keeps_one_scale_and_one_unit(cli):
    add_text(cli, "Temperature (°C),minutes,catalyst,Yield\n40,10,none,58%\n")
    book = openpyxl.Workbook()
    book.active.append(["temperature", "minutes", "catalyst", "yield"])
    book.active.append([50, 10, "none", 0.92])
    book.active["D2"].number_format = "0%"
    book.save("later.xlsx")
    cli("add lab.db later.xlsx")
    error = add_text(cli, "Temperature (°F),minutes,catalyst,Yield\n80,10,none,7%\n", code=1).err
    assert "in °F here, but has been in °C" in error
    fraction = "temperature,minutes,catalyst,Yield\n60,10,none,0.95\n"
    assert "--percent 1" in add_text(cli, fraction, code=1).err
    add_text(cli, fraction, "--percent 1")
    assert [trial.value for trial in trials()] == [58, 92, 95]


def test_a_study_of_fractions_asks_once_about_percents(cli):
    header = "temperature,minutes,catalyst,result\n"
    add_text(cli, header + "40,10,none,0.58\n")
    assert "--percent 1" in add_text(cli, header + "50,10,none,92%\n", code=1).err
    add_text(cli, header + "50,10,none,92%\n", "--percent 1")
    add_text(cli, header + "60,10,none,7%\n")
    assert [trial.value for trial in trials()] == [0.58, 0.92, 0.07]


def test_a_code_for_no_value_is_never_a_result(cli):
    text = "temperature,minutes,catalyst,result\n40,10,none,-999\n"
    assert "--missing -999" in add_text(cli, text, code=1).err
    add_text(cli, text, "--missing -999")
    assert [trial.state for trial in trials()] == ["running"]


@pytest.mark.parametrize(
    "names", ["Trial,Temperature,Minutes,Catalyst,Loading", "trial,temperature,minutes,catalyst,loading"]
)
def test_a_notebooks_own_numbers_take_over_no_open_trials(cli, names):
    cli("ask lab.db --space space.toml --maximize --seed 0 -n 5")
    add_text(cli, f"{names},result\n" + "".join(f"{n},{20 + n},{10 + n},none,,{n}\n" for n in (1, 2, 3)))
    assert [trial.value for trial in trials()] == [None] * 5 + [1, 2, 3]


@pytest.mark.parametrize(("answer", "values"), [("study", [7]), ("own", [None, 7])])
def test_a_numbered_row_that_shares_nothing_with_its_trial_is_asked_about(cli, answer, values):
    Path("space.toml").write_text("dose = [1, 2, 3]")
    cli("ask lab.db --space space.toml --maximize")
    text = "trial,dose,result\n0,2.5,7\n"
    assert f"--trial-numbers {answer}" in add_text(cli, text, code=1).err
    add_text(cli, text, f"--trial-numbers {answer}")
    assert [trial.value for trial in trials()] == values


def test_a_sheet_with_one_setting_edited_in_every_row_closes_its_trials(cli, sheet):
    save_sheet([row | {"temperature": 21.5, "result": 3} for row in sheet])
    assert cli("add lab.db today.csv --json").json["edited"] == 3


def test_a_replicate_of_another_day_is_stored_but_a_respelled_date_is_not(cli):
    counts = []
    for day in ("2024-03-05", "2024-03-06", "3/6/2024", "2024-03-05"):
        add_text(cli, f"temperature,minutes,catalyst,result,date\n40,10,none,5,{day}\n", "--repeats")
        counts.append(len(trials()))
    assert counts == [1, 2, 2, 2]


FIRST = ["30,10,none,1", "40,10,none,5", "50,10,none,6", "60,10,none,7"]


def add_rows(cli, rows, more="", code=0):
    return add_text(cli, "\n".join(["temperature,minutes,catalyst,result", *rows]), more, code)


@pytest.mark.parametrize(("answer", "replicates"), [("stored", 1), ("new", 2)])
@pytest.mark.parametrize("later", [[FIRST[1]], ["70,10,none,8", FIRST[1]], [*FIRST[:2], "80,20,none,9"]])
def test_an_undated_row_that_equals_a_run_of_another_sheet_is_asked_about(cli, later, answer, replicates):
    add_rows(cli, FIRST)
    assert "equals trial 1" in add_rows(cli, later, code=1).err and len(trials()) == 4
    # Once it is answered, either sheet can be added again.
    for rows, more in (
        (later, f"--equal-rows {answer}"),
        (later, ""),
        (FIRST, ""),
        (later, "--equal-rows new"),
    ):
        add_rows(cli, rows, more)
        assert [trial.value for trial in trials()].count(5) == replicates


@pytest.mark.parametrize(
    ("later", "count"),
    [(["70,10,none,8", *FIRST[::-1]], 5), ([*FIRST[2:], "70,10,none,8"], 5), (FIRST[1:3], 4)],
    ids=["sorted anew", "overlapping", "excerpt"],
)
def test_rows_that_are_plainly_copied_are_not_asked_about(cli, later, count):
    add_rows(cli, FIRST)
    add_rows(cli, later)
    assert len(trials()) == count


def test_a_replicate_that_equals_an_earlier_result_can_close_its_open_trial(cli):
    add_rows(cli, FIRST)
    add_rows(cli, ["40,10,none,", "40,10,none,"])
    add_rows(cli, [FIRST[1]], code=1)
    add_rows(cli, [FIRST[1]], "--equal-rows new")
    assert [trial.value for trial in trials()] == [1, 5, 6, 7, 5]


def test_an_edited_remark_is_no_new_run(cli):
    cli(CREATE, "--repeats")
    Path("past.csv").write_text(Path("past.csv").read_text().replace("31,5;AK", "31,5;JK"))
    assert cli(CREATE, "--json").json["known"] == 5


@pytest.mark.parametrize("row", ["RT,long,none,failed", "\nRT,long,Ni,55"])
def test_a_faulty_run_is_not_skipped_as_a_remark(cli, row):
    error = add_log(cli, "40,10,Pd,5", "50,10,Pd,6", row, code=1).err
    assert "temperature is 'RT'" in error


def test_a_last_run_whose_choice_is_called_mean_is_not_dropped(cli):
    Path("space.toml").write_text('pool = ["attention", "first", "mean"]')
    text = "pool,result,note\nattention,5,a\nfirst,6,b\nmean,9,\n"
    assert "--end 4 keeps it" in add_text(cli, text, code=1).err
    assert add_text(cli, text, "--end 4 --json").json["stored"] == 3


def test_a_footer_as_wide_as_the_sheet_is_asked_about(cli):
    Path("space.toml").write_text("dose = [1, 2, 3]")
    text = "dose,result\n1,5\n2,6\n\nOperator,AK\n"
    assert "--end 3" in add_text(cli, text, code=1).err
    assert add_text(cli, text, "--end 3 --json").json["stored"] == 2


def test_a_typed_code_is_asked_about_as_in_a_sheet(cli, sheet):
    assert "--missing -999" in cli("tell lab.db 5 -999", code=1).err
    assert "--missing 9999" in cli("tell lab.db 5 7 --set temperature=9999", code=1).err
    assert cli("tell lab.db 5 -999 --missing -999 --json").json["state"] == "running"
    cli("tell lab.db 5 -999 --missing NA")
    assert trials()[5].value == -999


def test_typed_percents_and_units_keep_the_scale_of_the_study(cli):
    Path("log.csv").write_text("temperature (C),minutes,catalyst,yield\n40,10,none,58%\n")
    cli("add lab.db log.csv --space space.toml --goal yield=maximize")
    cli("ask lab.db -n 3")
    assert "--percent 1" in cli("tell lab.db 1 0.92", code=1).err
    assert "has been in C" in cli("tell lab.db 1 92 --set temperature=72°F", code=1).err
    cli("tell lab.db 1 92% --set temperature=72°C")
    assert (trials()[1].value, trials()[1].params["temperature"]) == (92, 72)
    cli("tell lab.db 2 0.92 --percent 1")
    cli("tell lab.db 3 0.92 --percent 100")
    assert [trial.value for trial in trials()[2:]] == [92, 0.92]


def test_a_clock_time_is_not_stored_as_seconds_among_minutes(cli):
    Path("log.csv").write_text("temperature,minutes,catalyst,yield\n40,0:20:00,none,58\n")
    error = cli("add lab.db log.csv --space space.toml --maximize", code=1).err
    assert "line 2: '0:20:00' in 'minutes' is 1200 seconds, but the range so far is 10 to 80" in error


@pytest.mark.parametrize(
    ("row", "message"),
    [("40,20,none,(35)", "'(35)' in 'yield' could be -35 or 35"), ("40,2 h,none,35", "is not in minutes")],
)
def test_a_cell_of_a_notebook_with_two_readings_is_refused(cli, row, message):
    Path("log.csv").write_text(f"temperature,minutes,catalyst,yield\n{row}\n")
    assert message in cli("add lab.db log.csv --space space.toml --maximize", code=1).err


@pytest.mark.parametrize(
    ("names", "answer"), [("yield,yield", "6"), ("yield (NMR),yield (GC)", "yield (GC)")]
)
def test_either_of_two_columns_of_results_can_be_chosen(cli, names, answer):
    Path("log.csv").write_text(f"temperature,minutes,catalyst,loading,{names}\n40,20,Pd,2 mol%,31,35\n")
    add = "add lab.db log.csv --space space.toml --goal yield=maximize"
    assert f"--result {shlex.quote(answer)}" in cli(add, code=1).err
    cli(add, "--result", answer)
    assert [(trial.params["loading"], trial.value) for trial in trials()] == [(2, 35)]
