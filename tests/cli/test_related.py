"""The option --related."""

from pathlib import Path

import ridgewalk as rw


def asked(storage):
    return [trial.params for trial in rw.Study.open(storage).trials]


def test_a_sheet_its_study_and_its_export_give_the_same_head_start(cli):
    Path("s.toml").write_text('dose = { low = 0.0, high = 10.0 }\nbase = ["KOH", "NaOH"]\n')
    lines = [
        f"{dose};{base};{90 - (dose - 8) ** 2 - 20 * (base == 'koh')},5"
        for dose in range(11)
        for base in ("koh", "NaOH")
    ]
    Path("old.csv").write_text("\n".join(["Dose;Base;Result", *lines, "3;KOH;failed"]))
    cli("add old.db old.csv --space s.toml --maximize")
    cli("export old.db -o export.csv")
    for number, source in enumerate(["old.csv", "old.db", "export.csv"]):
        cli(f"ask {number}.db --space s.toml --maximize --seed 0 --related {source}")
        cli(f"ask {number}.db")
        assert asked(f"{number}.db") == asked("0.db")
    assert asked("0.db")[0]["base"] == "NaOH"
    assert 7 < asked("0.db")[0]["dose"] < 9
    cli("tune s.toml --maximize --seed 0 --trials 1 --study t.db --related old.db -- echo {dose}")
    assert asked("t.db") == asked("0.db")[:1]
    cli("add lifted.db old.csv --space s.toml --maximize --seed 0 --related old.csv")
    cli("ask lifted.db --related none")
    cli("ask old.db --seed 0")
    assert asked("lifted.db")[-1] == asked("old.db")[-1]


def test_a_source_that_cannot_be_used_creates_no_study(cli):
    Path("s.toml").write_text("dose = { low = 0.0, high = 10.0 }\n")
    Path("old.csv").write_text("dose,score\n1,2\n3,4\n")
    assert (
        "no column for any of 'result'"
        in cli("ask n.db --space s.toml --maximize --related old.csv", code=1).err
    )
    assert "absent.db" in cli("ask n.db --space s.toml --maximize --related absent.db", code=1).err
    assert not Path("n.db").exists()


def test_a_sheet_is_read_with_the_care_and_the_options_of_add(cli):
    Path("s.toml").write_text('dose = { low = 0.0, high = 1.0 }\nbase = ["KOH", "NaOH"]\nheat = [20, 40]\n')
    sheet = "dose,base,haet,Yield\n10%,KOH,20,10\n50%,NaHO,40,{}\n80%,NaOH,20,90\n30%,KOH,20,failed\n"
    Path("first.csv").write_text("dose,base,heat,Yield\n0.1,KOH,20,10\n")
    cli("add n.db first.csv --space s.toml --maximize")
    for result, message in [("<5", "line 3: Yield is '<5'"), ("(35)", "could be -35 or 35")]:
        Path("old.csv").write_text(sheet.format(result))
        assert message in cli("ask n.db --related old.csv --percent 1", code=1).err
    Path("old.csv").write_text(sheet.format("<5"))
    assert "only `ridgewalk ask`" in cli("add n.db first.csv --related old.csv", code=1).err
    notes = cli("ask n.db --related old.csv --percent 1 --missing <5").err
    assert all(text in notes for text in ("no column for 'heat'", "include 'NaHO'", "left out: line 3, 5"))


def test_a_column_serves_one_parameter_only(cli):
    Path("s.toml").write_text("t = { low = 0.0, high = 9.0 }\nT = { low = 20, high = 90 }\n")
    Path("stock.csv").write_text("lot,T\nA,35\n")
    cli("ask n.db --space s.toml --maximize --candidates stock.csv")
    assert asked("n.db")[0]["T"] == 35
