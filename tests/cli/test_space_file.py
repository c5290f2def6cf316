import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgewalk as rw
from ridgewalk.cli.space_file import parse_space, read_space

TEXT = """
lr = { low = 1e-5, high = 1.0, log = true }
layers = { low = 1, high = 8 }
share = { low = 0, high = 1, type = "real" }
batch = [32, 16]
solver = ["sgd", "a\u00a0b", "é"]
seed = { values = [1, 2], type = "choice" }

[momentum]
low = 0
high = 0.9
when = { solver = ["sgd"] }
"""
SPACE = {
    "lr": rw.Real(1e-5, 1, log=True),
    "layers": rw.Int(1, 8),
    "share": rw.Real(0, 1),
    "batch": rw.Ordinal([16, 32]),
    "solver": rw.Choice(["sgd", "a\u00a0b", "é"]),
    "seed": rw.Choice([1, 2]),
    "momentum": rw.Real(0, 0.9, when={"solver": ["sgd"]}),
}


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"```toml{TEXT}```\n".encode(),
        TEXT.replace("lr =", "lr\u00a0=").replace("0.9", '"0.9"').encode(),
    ],
    ids=["clean", "line ends", "UTF-16", "fence", "pasted"],
)
def test_a_space_as_people_save_it(tmp_path, content):
    (tmp_path / "space.toml").write_bytes(content)
    assert read_space(tmp_path / "space.toml").parameters == SPACE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "no parameters"),
        ("a = 3", "only single values"),
        ("a = { start = 0, stop = 1 }", "'start' is not one of its keys"),
        ("a = { min = 0, max = 1 }", "Did you mean 'low'"),
        ("a = { low = 0 }", "no high"),
        ("a = { low = 0.0, high = 1.0, log = true }", "'a': A log range"),
        ("a = { low = 0,5, high = 1 }", "line 1.*a point in numbers"),
        ("a = [2024-01-01]", "in quotes"),
        ("a = [1, 2]\n[b]\nlow = 0\nhigh = 2\nc = [1]", "'c' is not one of its keys"),
        ("a = " + "[" * 2000, "nested too deeply"),
        ("a." * 2000 + "a = 1", "nested too deeply"),
        ("a = " + '"\\' * 20_001, "straight quotes"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_space(text)


NUMBERS = ["0", "1", "-2.5", "1e400", "nan", "9" * 400]
LISTS = ["[]", "[1, 2]", '["x", [1]]', "{ a = [1] }", "{ a = {} }", "{ b = 1 }"]
VALUES = st.sampled_from([*NUMBERS, *LISTS, "true", '"int"', '"3"', "07:30:00"])
TABLES = st.dictionaries(
    st.sampled_from(["low", "high", "step", "log", "type", "when", "values", "x"]), VALUES
)
ENTRIES = VALUES | TABLES.map(lambda keys: "{" + ", ".join(f"{k} = {v}" for k, v in keys.items()) + "}")


@settings(max_examples=300)
@given(st.builds("a = {}\nb = {}".format, ENTRIES, ENTRIES) | st.text("ab=[]{}1.,\"'\n #", max_size=30))
def test_any_text_gives_a_space_or_an_error_that_names_the_file(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "space.toml"
    path.write_text(text)
    try:
        assert read_space(path).names
    except ValueError as error:
        assert str(error).startswith(str(path)) and len(str(error).split()) > 5
