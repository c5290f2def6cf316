import csv
import io
from pathlib import Path

import pytest

import ridgewalk as rw


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def blend(cli):
    Path("s.toml").write_text("a = { low = 0, high = 100 }\nb = { low = 0, high = 100 }\nheat = [20, 40]\n")
    return lambda words, *more, **options: cli(f"ask s.db {words}", *more, **options)


def test_a_study_keeps_its_constraint_and_target_from_plate_to_plate(cli, blend):
    blend("--space s.toml --goal pH=7.5 --constraint", "a + b == 100")
    plate = rows(blend("-n 6 --same heat --replicates 2").out)
    assert ({int(row["a"]) + int(row["b"]) for row in plate}, len({row["heat"] for row in plate})) == (
        {100},
        1,
    )
    assert {row["b"] for row in rows(blend("-n 2 --fix a=31").out)} == {"69"}
    for number, value in enumerate([9, 7.4, 7.3, 2]):
        cli(f"tell s.db {number} {value}")
    status = cli("status s.db --json").json
    assert (status["directions"], status["recommended"]["params"]["a"]) == (
        {"pH": {"target": 7.5}},
        int(plate[0]["a"]),
    )
    assert "No setting" in blend("--constraint", "a + b > 300", code=1).err
    blend("--constraint none")
    assert rw.Study.open("s.db").constraints == []


def test_tune_keeps_to_a_constraint(cli, blend):
    cli("tune s.toml --minimize --trials 4 --study s.db --constraint", "a == 3 * b", "--", "echo", "{a}")
    assert all(trial.params["a"] == 3 * trial.params["b"] for trial in rw.Study.open("s.db").trials)


def test_candidates_and_descriptors_come_from_files(cli):
    Path("lab").mkdir()
    Path("lab/solvents.csv").write_text(
        "Name;polarity;boils\nthf;0,2;66\nwater;1;100\n007;0,4;153\nDMF;0,4;150\n"
    )
    Path("lab/s.toml").write_text(
        'solvent = { values = ["DMF", "007", "THF"], descriptors = "solvents.csv" }\n'
        "dose = { low = 0.0, high = 9.0 }\n"
    )
    Path("stock.csv").write_text("ID;Solvent;Dose (mg)\n1;007;0,25\n2;thf;7,5\n3;water;1\n")
    asked = cli("ask s.db --space lab/s.toml --maximize --candidates stock.csv -n 5")
    assert sorted((row["solvent"], row["dose"]) for row in rows(asked.out)) == [
        ("007", "0.25"),
        ("THF", "7.5"),
    ]
    assert "left out: 1 for a value outside the space under 'solvent'." in asked.err
    expected = rw.Choice(["DMF", "007", "THF"], descriptors=[[0.4, 150], [0.4, 153], [0.2, 66]])
    assert rw.Study.open("s.db").space["solvent"] == expected
    assert len(rows(cli("ask s.db --candidates none -n 3").out)) == 3


def test_descriptors_tell_apart_values_that_differ_only_in_case(cli):
    Path("d.csv").write_text("name,mass\nCo,59\nCO,28\nni,58\n# From the catalogue\nNO,30\nNo,259\n")
    Path("s.toml").write_text('part = { values = ["CO", "Co", "Ni", "NO"], descriptors = "d.csv" }\n')
    assert "d.csv: skipped line 5" in cli("ask s.db --space s.toml --maximize").err
    expected = rw.Choice(["CO", "Co", "Ni", "NO"], descriptors=[28, 59, 58, 30])
    assert rw.Study.open("s.db").space["part"] == expected


def test_descriptors_take_numbered_columns_and_options_for_reading(cli):
    Path("d.csv").write_text("name,0,1,mass\n007,0,1,12\n008,1,0,15\n009,1,1,9999\n")
    space = 'part = {{ values = ["007", "008", "009"], descriptors = {} }}'
    Path("s.toml").write_text(space.format('"d.csv"'))
    assert "{ path = 'd.csv', missing = 'NA' }" in cli("ask s.db --space s.toml --maximize", code=1).err
    Path("s.toml").write_text(space.format("{ path = 'd.csv', missing = 'NA' }"))
    cli("ask s.db --space s.toml --maximize")
    expected = rw.Choice(["007", "008", "009"], descriptors=[[0, 1, 12], [1, 0, 15], [1, 1, 9999]])
    assert rw.Study.open("s.db").space["part"] == expected


def test_a_new_parameter_needs_the_stock_again_if_that_had_its_column(cli):
    Path("s.toml").write_text("dose = { low = 0.0, high = 9.0 }\n")
    Path("stock.csv").write_text("Dose,Cure (min)\n1.5,60\n2.5,70\n")
    cli("ask s.db --space s.toml --maximize --candidates stock.csv --fix dose=1.5")
    Path("s.toml").write_text("dose = { low = 0.0, high = 9.0 }\ncure = { low = 50, high = 99 }\n")
    assert "Pass --candidates again" in cli("ask s.db --space s.toml", code=1).err
    assert rows(cli("ask s.db --space s.toml --candidates stock.csv --fix dose=2.5").out)[0]["cure"] == "70"


def test_a_refused_request_leaves_the_stored_study_as_it_was(cli):
    Path("s.toml").write_text("dose = { low = 0.0, high = 9.0 }\n")
    Path("stock.csv").write_text("dose\n1.5\n2.5\n")
    Path("done.csv").write_text("trial,dose,result\n0,1.5,7\n")
    cli("ask s.db --space s.toml --maximize --candidates stock.csv --fix dose=1.5")
    cli("tell s.db 0 6")
    before = Path("s.db").read_bytes()

    assert "No candidate goes" in cli("ask s.db --constraint dose<8 --fix dose=3", code=1).err
    assert "has been tried" in cli("ask s.db --constraint dose<2", code=1).err
    assert "--replace" in cli("add s.db done.csv --constraint dose<2", code=1).err

    assert Path("s.db").read_bytes() == before


def test_predict_takes_a_study(cli):
    rw.minimize(
        lambda p: p["x"] + (p["k"] == "b"),
        {"x": rw.Real(0, 1), "k": ["a", "b"]},
        trials=10,
        storage="s.db",
        seed=0,
    )
    Path("new.csv").write_text("id,K,x\n007,B,0.25\n008,a,0.5\n")
    found = rows(cli("predict s.db new.csv --keep id").out)
    assert [(row["id"], float(row["prediction"])) for row in found] == [
        ("007", pytest.approx(1.25, abs=0.02)),
        ("008", pytest.approx(0.5, abs=0.02)),
    ]
    Path("new.csv").write_text("k,x\na,0.25\nb,25\n")
    output = cli("predict s.db new.csv --json")
    assert "extrapolates on line 3" in output.err and output.json["outside"] == [3]
    Path("new.csv").write_text("k,x\nc,0.25\n")
    assert "line 2" in cli("predict s.db new.csv", code=1).err
    assert "The model's pick" in cli("status s.db").out


@pytest.mark.parametrize("request_", ["--fix a=50", "-n 3 --replicates 2", "--fix a=1 --fix a=2"])
def test_a_refused_request_leaves_the_constraints(blend, request_):
    blend("--space s.toml --minimize --constraint", "a + b == 100")
    blend(f"{request_} --constraint", "a <= 30", code=1)
    assert rw.Study.open("s.db").constraints == ["a + b == 100"]
