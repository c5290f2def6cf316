import copy
import itertools
import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ridgewalk as rw
from ridgewalk.space import Space

CONDITIONAL = {
    "degree": rw.Int(2, 4, when={"kernel": ["poly"]}),
    "kernel": rw.Choice(["rbf", "poly"], when={"model": ["svm"]}),
    "model": ["svm", "tree"],
}
FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(FLOATS, FLOATS, st.floats(0, 1), st.booleans())
def test_a_real_decodes_within_its_bounds_and_reaches_both(a, b, code, log):
    low, high = sorted([a, b])
    kind = rw.Real(low, high, log=log and low > 0)

    assert low <= kind.decode(code) <= high
    assert (kind.decode(0.0), kind.decode(1.0)) == (low, high)


@given(st.integers(1, 10**6), st.integers(0, 10**12), st.integers(1, 50), st.booleans(), st.data())
def test_every_integer_survives_encoding(low, span, step, log, data):
    kind = rw.Int(low, low + span, step=step, log=log)
    value = low + step * data.draw(st.integers(0, span // step))

    decoded = kind.decode(kind.encode(value))

    assert (decoded, type(decoded)) == (value, int)


@pytest.mark.parametrize(
    ("low", "high", "step"), [("0", "1", "0.1"), ("-0.3", "0.35", "0.1"), ("1e-7", "9e-7", "2e-7")]
)
def test_steps_are_the_decimals_that_were_typed(low, high, step):
    kind = rw.Real(float(low), float(high), step=float(step))
    count = int((Decimal(high) - Decimal(low)) / Decimal(step)) + 1

    assert [kind.decode(c) for c in kind.codes()] == [
        float(Decimal(low) + i * Decimal(step)) for i in range(count)
    ]


def test_choices_come_back_as_the_same_objects():
    values = [None, (1, 2), [1, 2], True, 1, "1", math.nan, {"a": [1]}, np.arange(3), object()]
    kind = rw.Choice(values)

    assert all(kind.decode(kind.encode(value)) is value for value in values)
    assert copy.deepcopy(kind).index([1, 2]) == 2


def test_a_list_is_ordered_only_if_it_holds_numbers():
    space = Space(
        {"a": [4, 1, 2.5], "b": [True, False], "c": [1, None], "d": np.arange(3), "e": range(9, 0, -3)}
    )

    assert space.inputs.is_label.tolist() == [False, True, True, False, False]
    assert space.decode(np.zeros(5)) == {"a": 1, "b": True, "c": 1, "d": 0, "e": 3}


def test_a_huge_grid_is_counted_and_not_listed():
    space = Space({name: range(100) for name in "abcdef"})

    assert space.grid_size == 10**12
    assert space.enumerate(100_000) is None


def test_enumeration_lists_each_conditional_setting_once():
    space = Space(CONDITIONAL)
    polys = [{"degree": degree, "kernel": "poly", "model": "svm"} for degree in (2, 3, 4)]

    settings = [space.decode(row) for row in space.enumerate(100)]

    assert sorted(settings, key=str) == [*polys, {"kernel": "rbf", "model": "svm"}, {"model": "tree"}]


def test_check_drops_inactive_parameters_and_needs_the_active():
    space = Space(CONDITIONAL)

    assert space.check({"model": "tree", "kernel": "poly", "degree": 2}) == {"model": "tree"}
    with pytest.raises(ValueError, match="lacks a value for 'degree'"):
        space.check({"model": "svm", "kernel": "poly"})


def chain(depth):
    pairs = itertools.pairwise(map(str, range(depth + 1)))
    return {"0": [0, 1]} | {child: rw.Int(0, 1, when={parent: [1]}) for parent, child in pairs}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Space({}), "1 to 1,000 parameters"),
        (lambda: Space({str(i): [0, 1] for i in range(1001)}), "1 to 1,000 parameters"),
        (lambda: Space({"x": (0, 1)}), "rw.Real"),
        (lambda: Space({"x": {"a", "b"}}), "list of values"),
        (lambda: Space({"x": []}), "empty"),
        (lambda: Space({"x": [1, 1.0]}), "twice"),
        (lambda: Space({"x": np.eye(2)}), "1-D"),
        (lambda: Space({"x": rw.Int(0, 1, when={"y": [1]})}), "unknown parent"),
        (lambda: Space({"x": rw.Int(0, 1, when={"x": [1]})}), "cycle"),
        (lambda: Space({"x": rw.Int(0, 1, when={"y": [5]}), "y": [0, 1]}), "not one of its values"),
        (lambda: Space({"x": rw.Int(0, 1, when={"y": [1]}), "y": rw.Real(0, 1)}), "continuous"),
        (lambda: Space(chain(21)), "more than 20 deep"),
        (lambda: rw.Real(1, 0), "Swap"),
        (lambda: rw.Real(0, math.inf), "finite"),
        (lambda: rw.Real(0, 1, log=True), "drop log=True"),
        (lambda: rw.Real(0, 1, step=0), "step above 0"),
        (lambda: rw.Int(0.5, 3), "whole number"),
        (lambda: rw.Int(0, 10**14), "larger step"),
        (lambda: rw.Choice(range(10_001)), "at most 10,000"),
        (lambda: rw.Ordinal(range(10**15)), "at most 1,000,000"),
        (lambda: rw.Ordinal(np.broadcast_to(0.5, 10**12)), "at most 1,000,000"),
    ],
)
def test_a_bad_space_names_its_fault(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize("values", [[0, rw.Real(1e-6, 1)], [("l1", rw.Int(1, 2))], [{"a": [rw.Choice([1])]}]])
def test_a_parameter_inside_a_choice_is_refused(values):
    with pytest.raises(ValueError, match=r"'l1'.*parameter of its own"):
        Space({"l1": values})
