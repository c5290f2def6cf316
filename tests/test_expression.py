"""The one parser: values and derivatives against mpmath, and generated text of every kind."""

import mpmath
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ridgewalk.expression import FUNCTIONS, Condition, Formula, differentiate, linear_names
from ridgewalk.regression.columns import Column
from ridgewalk.regression.law import FormulaLaw
from ridgewalk.regression.syntax import PythonSyntax

VALUES = {"a": 0.37, "b": 1.21, "x": 0.83}
EXACT = {name: getattr(mpmath, name.replace("arc", "a"), None) for name in FUNCTIONS}
EXACT |= {"abs": abs, "log2": lambda v: mpmath.log(v, 2)}

FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "x", "2", "0.3"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner),
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner),
        st.builds("{}({})".format, st.sampled_from(["exp", "sin", "tanh", "log1p", "sqrt", "-"]), inner),
        st.builds("{}({}, {} + 0.01)".format, st.sampled_from(["min", "max"]), inner, inner),
        st.builds("({} * (x {} 0.5))".format, inner, st.sampled_from(["<", ">=", "!=", "< 1 <"])),
    ),
    max_leaves=8,
)


def ours(text, **values):
    with np.errstate(all="ignore"):
        return differentiate(Formula(text).tree, {k: np.float64(v) for k, v in values.items()}, "ab")


def exact(text, **values):
    return eval(text, EXACT | {name: mpmath.mpf(value) for name, value in values.items()})


def assert_matches_mpmath(text):
    value, slopes = ours(text, **VALUES)
    assert value == pytest.approx(float(exact(text, **VALUES)), rel=1e-9, abs=1e-9)
    for name in "ab":
        slope = mpmath.diff(lambda v, name=name: exact(text, **VALUES | {name: v}), VALUES[name])
        assert slopes.get(name, 0) == pytest.approx(float(slope), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("text", [*(f"{name}(a * b)" for name in FUNCTIONS), "b % a", "x**a / b**b"])
def test_each_function_has_its_derivative(text):
    assert_matches_mpmath(text)


@settings(max_examples=60)
@given(FORMULAS)
def test_generated_formulas_have_the_values_and_slopes_of_python(text):
    value, slopes = ours(text, **VALUES)
    assume(all(abs(number) < 1e4 for number in (value, *slopes.values())))
    try:
        assume(not isinstance(exact(text, **VALUES), complex | mpmath.mpc))
    except (ZeroDivisionError, TypeError):
        assume(False)
    assert_matches_mpmath(text)


@settings(max_examples=60)
@given(FORMULAS)
def test_what_is_called_linear_is_linear_and_what_is_spelt_is_the_same(text):
    text = f"{text} + a + 0 * b * x"
    law = FormulaLaw.read(text, (Column("x"),))
    linear = linear_names(law.tree, ["a", "b"])
    low, middle, high = (
        ours(text, **VALUES | {name: VALUES[name] * t for name in linear})[0] for t in (0, 1, 2)
    )
    assume(np.isfinite([low, middle, high]).all())
    assert low + high == pytest.approx(2 * middle, rel=1e-9, abs=1e-9)

    values = {"a": -0.37, "b": 1.21, "x": 0.83}
    spelt = law.spell(np.array([values[name] for name in law.parameters]), PythonSyntax(law.columns))
    assume(np.isfinite(expected := ours(text, **values)[0]))
    try:
        assert eval(spelt, {"np": np, "x": np.float64(0.83)}) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    except (ZeroDivisionError, TypeError):  # Python's own floats raise where NumPy's give infinity.
        assume(False)


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("a * exp(-k * x) + c", "a c"),
        ("c + (a - c) / (1 + (x / k)**2)", "c a"),
        ("k * (a + c * x)", "a c"),
        ("a / k * exp(-x / k)", "a"),
        ("a * x / (a + x) + c * (x > k)", "c"),
    ],
)
def test_the_largest_linear_set_is_found(text, linear):
    formula = Formula(text)
    assert linear_names(formula.tree, [name for name in formula.names if name != "x"]) == linear.split()


PIECES = [
    *"ax12()[],.+-*/^<>=`'\" \n\0\\#:@~µ😀",
    "exp",
    "max",
    "lambda",
    " in ",
    " not ",
    " or ",
    "1e999",
    "1j",
]
PIECES += ["__import__", "None", "\ud800", "f'{x}'", " if ", "9" * 400]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), st.sampled_from(["", "a*x+", "a*x<"]))
@pytest.mark.filterwarnings("error")
def test_any_text_is_read_or_refused_with_a_reason(tail, head):
    for read in Condition, lambda text: FormulaLaw.read(text, (Column("x"),)).tree:
        try:
            read(head + tail)
        except ValueError as error:
            assert type(error) is ValueError
            assert str(error).endswith(".") and ". " in str(error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x" + " + x" * 500, "at most 2,000 characters"),
        ("-" * 150 + "x", "too deep"),
        ("(" * 30 + "x" + " < 1)" * 30, "too deep"),
        ("(" * 4 + "x" + f" in {list(range(50))})" * 4, "too long"),
        ("y = a * x", "right-hand side"),
        ("__import__('os').getcwd()", "not allowed"),
    ],
    ids=lambda text: text[:12],
)
def test_a_formula_past_a_limit_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        Formula(text)


def test_a_formula_takes_the_spellings_of_science():
    assert ours("-ln(lambda)^2 + `a^b`", **{"lambda": np.e**3, "a^b": 1})[0] == pytest.approx(-8)
