"""Three kinds of number behind one set of functions: floats, fractions and symbols.

Floats live in float64 arrays. Exact numbers live in object arrays: of `Fraction`, or of SymPy
expressions once a symbol or an irrational is present. SymPy is imported only when it is met.
"""

import math
import numbers
import sys
from collections.abc import Callable, Collection
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EPS = float(np.finfo(float).eps)
SMALLEST = 5e-324  # The least positive float.
TIE = 256 * EPS  # Floats that differ by this share may be equal but for rounding.
MAX_FACTORED_TERMS = 80  # A longer formula takes ages to factorise, and is no easier to read.


class RoundingError(ValueError):
    """Double precision cannot settle the answer."""


class Kind(IntEnum):
    """What an input is made of. Inputs that meet take the greatest of their kinds.

    Integers are undecided: exact beside a fraction or a symbol, and floats otherwise.
    """

    INTEGER = 0
    RATIONAL = 1
    SYMBOLIC = 2
    FLOAT = 3

    def __init__(self, rank: int) -> None:
        self.exact = 0 < rank < 3


def common(*kinds: Kind) -> Kind:
    """The kind in which a computation on inputs of these kinds is done."""
    return max(kinds)


def kind_of(number: Any, name: str) -> Kind:
    """The kind of one number. Minus infinity, which forbids an action, decides nothing."""
    if isinstance(number, float | np.floating | Decimal):
        return Kind.INTEGER if number == -math.inf else Kind.FLOAT
    if isinstance(number, int | np.integer | np.bool_):
        return Kind.INTEGER
    if isinstance(number, numbers.Rational):
        return Kind.RATIONAL
    sympy = sys.modules.get("sympy")
    if sympy and isinstance(number, sympy.Expr):
        if number is -sympy.oo:
            return Kind.INTEGER
        if number.is_number and number.is_extended_real is False:
            raise ValueError(f"{name}: {number} is not a real number.")
        inexact = number.has(sympy.Float, sympy.nan, sympy.oo)
        return Kind.FLOAT if inexact else Kind.SYMBOLIC
    if isinstance(number, list | tuple | np.ndarray):
        raise ValueError(f"{name}: the rows have different lengths. Give every row in full.")
    hint = " To forbid an action, give it the reward -inf." if number is None else ""
    raise ValueError(f"{name}: {number!r} is not a real number.{hint}")


def read(data: Any, name: str) -> tuple[Array, Kind]:
    """View nested lists, an array or a SymPy matrix as an array, and find its kind."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(
            f"{name} has masked entries. Fill them in; a reward of -inf forbids an action."
        )
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(
            f"{name}: the rows have different lengths. Give every row in full; an action that a "
            "state lacks needs a row too (zeros will do), with the reward -inf."
        ) from None
    code = array.dtype.kind
    if code in "biu":
        return array, Kind.INTEGER
    if code == "f":
        # NumPy turns [1, -inf] into floats, but its writer typed none.
        if array is data or not isinstance(data, list | tuple) or not np.isneginf(array).any():
            return array, Kind.FLOAT
        array = np.array(data, dtype=object)
    elif code != "O":
        raise ValueError(f"{name}: expected real numbers, but found {array.dtype.name} entries.")
    return array, max((kind_of(entry, name) for entry in array.flat), default=Kind.INTEGER)


def convert(array: Any, kind: Kind) -> Array:
    """The same numbers in the given kind. A float64 array is returned as it is."""
    if kind.exact:
        if kind is Kind.RATIONAL:
            return _each(_fraction, array)
        import sympy

        return _each(lambda x: sympy.sympify(_fraction(x)), array)
    try:
        return np.asarray(array, dtype=float)
    except TypeError:
        raise ValueError(
            "Symbols cannot be mixed with floats. Write each float exactly, "
            "as in Fraction(9, 10) for 0.9, or give the symbols values."
        ) from None
    except OverflowError:
        raise ValueError("A number overflows double precision. Scale it down.") from None


def scalar(number: Any, kind: Kind) -> Any:
    """One number in the given kind."""
    return convert(number, kind).item()


def unify(**named: Any) -> list[Array]:
    """Read several inputs and convert them all to the kind that they have in common."""
    arrays, kinds = zip(*(read(data, name) for name, data in named.items()), strict=True)
    return [convert(array, common(*kinds)) for array in arrays]


def tidy(x: Any) -> Any:
    """Put symbolic entries in lowest terms, so that zero looks like zero."""
    if isinstance(x, np.ndarray):
        return _each(tidy, x) if x.dtype == object else x
    if isinstance(x, numbers.Real) or x.is_Atom:
        return x
    import sympy

    symbols = sorted(x.free_symbols, key=str)
    if not symbols:
        return sympy.radsimp(sympy.cancel(x))
    try:
        # Rebuilding in a field of rational functions is far quicker than `cancel`.
        ratio = sympy.field(symbols, sympy.QQ)[0].from_expr(x)
    except ValueError:
        return sympy.factor(sympy.cancel(x))
    short = len(ratio.numer) + len(ratio.denom) <= MAX_FACTORED_TERMS
    return sympy.factor(ratio.as_expr()) if short else ratio.as_expr()


def is_zero(x: Any) -> bool:
    """Whether a number is zero, identically so if it is symbolic."""
    return bool(tidy(x) == 0)


def sign(x: Any) -> int:
    """-1, 0 or 1."""
    decided = _sign(x, unit=())
    if decided is None:
        raise ValueError(_undecided(x))
    return decided


def best(row: Array, unit: Collection[Any] = ()) -> tuple[Any, list[bool]]:
    """The greatest of some exact numbers, and whether each attains it.

    The symbols in `unit` lie between 0 and 1.
    """
    if all(isinstance(x, numbers.Real) for x in row):
        top = max(row)
        return top, [x == top for x in row]
    doubt = None
    for top in (x for x in row if x != -math.inf):
        signs = [1 if x == -math.inf else _sign(top - x, unit) for x in row]
        if all(s in (0, 1) for s in signs):
            return tidy(top), [s == 0 for s in signs]
        if doubt is None and None in signs:
            doubt = top - row[signs.index(None)]
    raise ValueError(_undecided(doubt))


def _sign(x: Any, unit: Collection[Any]) -> int | None:
    x = tidy(x)
    if isinstance(x, int | float | Fraction | np.number):
        return int(x > 0) - int(x < 0)
    if x == 0:
        return 0
    import sympy

    # As t runs over the positive numbers, 1 / (1 + t) runs over the open unit interval.
    x = tidy(x.subs({symbol: 1 / (1 + sympy.Dummy(positive=True)) for symbol in unit}))
    return 1 if x.is_nonnegative else -1 if x.is_nonpositive else None


def _undecided(difference: Any) -> str:
    return (
        f"Cannot decide the sign of {tidy(difference)}. Give its symbols values or assumptions, "
        "or evaluate each policy and compare the results."
    )


def _fraction(x: Any) -> Any:
    if x == -math.inf:
        return -math.inf
    if isinstance(x, np.generic):
        x = x.item()
    if isinstance(x, int | float):
        return Fraction(x)
    if isinstance(x, numbers.Rational) and not isinstance(x, Fraction):
        return Fraction(int(x.numerator), int(x.denominator))
    return x


def _each(function: Callable[[Any], Any], array: Any) -> Array:
    array = np.asarray(array)
    return np.fromiter(map(function, array.flat), object, array.size).reshape(array.shape)
