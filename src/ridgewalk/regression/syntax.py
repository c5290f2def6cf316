"""How the pieces of a formula are written for people, for Python and for Excel."""

import copy
import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from ridgewalk.regression.columns import Column, Label

_EXCEL_DAY_OF_1970 = 25_569
# A sum of more terms than this is bracketed in groups, as Python's compiler recurses on each term.
_LONGEST_SUM = 200


class Syntax:
    """The short spelling that labels a coefficient."""

    raised, equal = "^", "="

    def __init__(self, columns: Sequence[Column], variables: Sequence[str] | None = None) -> None:
        self.columns = columns
        self.variables = variables or [column.name for column in columns]
        self.damped: Mapping[int, str] = {}

    def number(self, value: float) -> str:
        return f"{value:.10g}" if abs(value) >= 1e4 else f"{value:.6g}"

    def titled(self, kind: str, columns: Iterable[int]) -> str:
        names = [self.variables[column] for column in columns]
        shown = names if len(names) < 6 else [*names[:4], f"{len(names) - 4:,} more"]
        return f"{kind}: {', '.join(shown)}"

    def with_damped(self, damped: Mapping[int, str]) -> Self:
        """Return this spelling, with these expressions in place of some columns."""
        twin = copy.copy(self)
        twin.damped = damped
        return twin

    def variable(self, column: int) -> str:
        return self.damped.get(column, self.variables[column])

    def as_float(self, column: int) -> str:
        return self.variable(column)

    def power(self, base: str, exponent: float) -> str:
        return base if exponent == 1 else f"{base}^{exponent}"

    def call(self, function: str, argument: str) -> str:
        return f"{function}({argument})"

    def equals(self, column: int, code: int) -> str:
        return f"{self.variables[column]}[{self.columns[column].categories[code]}]"

    def minus(self, value: str, origin: float) -> str:
        if origin == 0:
            return value
        return f"({value} {'-' if origin > 0 else '+'} {self.number(abs(origin))})"

    def shifted(self, column: int, origin: float) -> str:
        return self.minus(self.variable(column), origin)

    def bent(self, column: int, origin: float, scale: float) -> str:
        return self.call("arcsinh", f"{self.shifted(column, origin)}/{self.number(scale)}")

    def total(self, constant: float, terms: Sequence[tuple[float, str]]) -> str:
        """Spell constant + Σ coefficient * function."""
        parts = [self.number(constant)] if constant or not terms else []
        parts += [text if factor == 1 else f"{self.number(factor)}*{text}" for factor, text in terms]
        while len(parts) > _LONGEST_SUM:
            starts = range(0, len(parts), _LONGEST_SUM)
            parts = [f"({_join(parts[start : start + _LONGEST_SUM])})" for start in starts]
        return _join(parts)


def _join(parts: list[str]) -> str:
    return parts[0] + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:])


class PythonSyntax(Syntax):
    """An expression over NumPy, as `np`, and one variable for each column."""

    raised, equal = "**", "=="

    def __init__(self, columns: Sequence[Column], variables: Sequence[str] | None = None) -> None:
        super().__init__(columns, variables or identifiers([column.name for column in columns]))

    def number(self, value: float) -> str:
        return repr(float(value))

    def as_float(self, column: int) -> str:
        # On integers NumPy's reciprocal is 0 and its square overflows; on booleans its sine has 3 digits.
        return f"1.0*{self.variable(column)}"

    def power(self, base: str, exponent: float) -> str:
        # A float exponent keeps an array of integers from overflowing.
        return base if exponent == 1 else f"{base}**{float(exponent)!r}"

    def call(self, function: str, argument: str) -> str:
        return f"{'np' if hasattr(np, function) else 'scipy.special'}.{function}({argument})"

    def equals(self, column: int, code: int) -> str:
        return f"({self.variables[column]} == {self.columns[column].categories[code]!r})"


def identifiers(names: Sequence[str]) -> list[str]:
    """Return a distinct Python name for each column, keeping those that already are one."""

    def usable(name: str) -> bool:
        plain = unicodedata.normalize("NFKC", name) == name
        return plain and name.isidentifier() and not keyword.iskeyword(name) and name != "np"

    taken = set(filter(usable, names))
    result = []
    for name in names:
        if not usable(name):
            name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
            name = name if name[:1].isalpha() else f"x{name}"
            while name in taken or not usable(name):
                name += "_"
            taken.add(name)
        result.append(name)
    return result


class ExcelSyntax(Syntax):
    """A cell formula over the second row of a sheet whose columns are those of X."""

    def __init__(self, columns: Sequence[Column], variables: Sequence[str] | None = None) -> None:
        super().__init__(columns, variables or [f"{_letters(j)}2" for j in range(len(columns))])
        origins = (_EXCEL_DAY_OF_1970 * (column.kind == "date") for column in columns)
        self.variables = list(map(self.minus, self.variables, origins))

    def number(self, value: float) -> str:
        return repr(float(value)).upper()

    def call(self, function: str, argument: str) -> str:
        if function not in _EXCEL_FUNCTIONS:
            raise ValueError(f'Excel has no function for np.{function}. Use style="python".')
        return _EXCEL_FUNCTIONS[function].format(argument)

    def equals(self, column: int, code: int) -> str:
        label: Label = self.columns[column].categories[code]
        if not isinstance(label, str):
            return f"({self.variables[column]}={str(label).upper()})"
        # Excel's = ignores case.
        quoted = label.replace('"', '""')
        return f'EXACT({self.variables[column]},"{quoted}")'


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


_EXCEL_FUNCTIONS = {
    **{name: name.upper() + "({})" for name in ("exp", "log10", "sign", "sqrt", "radians", "degrees")},
    **{name: name.upper() + "({})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"A{name.upper()}({{}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name.upper() + "({})" for name in ("erf", "erfc", "gamma")},
    "absolute": "ABS({})",
    "cbrt": "(SIGN({0})*ABS({0})^(1/3))",
    "exp2": "(2^{})",
    "expm1": "(EXP({})-1)",
    "floor": "INT({})",
    "log": "LN({})",
    "log1p": "LN(1+{})",
    "log2": "LOG({},2)",
    "maximum": "MAX({})",
    "minimum": "MIN({})",
    "reciprocal": "(1/{})",
    "remainder": "MOD({})",
    "square": "({}^2)",
}
