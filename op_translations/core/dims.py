"""A small algebra of dims: integer polynomials over symbols, floors and minima, in one canonical form."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, TypeAlias

from op_translations.core.errors import InvalidModelError

if TYPE_CHECKING:
    from op_translations.core.values import Tensor

Dim: TypeAlias = "int | Expr"
Shape: TypeAlias = "tuple[Dim, ...]"
Monomial: TypeAlias = "tuple[Atom, ...]"

_serials = itertools.count()
_MAX_CASE_SPLITS = 5
_MAX_KEY_LENGTH = 1500


class Atom:
    """A factor that polynomial arithmetic cannot look into."""

    key: str
    args: tuple[Dim, ...] = ()

    def __init__(self, *args: Dim) -> None:
        self.args = args
        self.key = f"{type(self).__name__}({','.join(map(_key, args))})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({', '.join(map(str, self.args))})"

    @property
    def dim(self) -> Expr:
        return Expr({(self,): 1})

    def interval(self) -> tuple[float, float]:
        raise NotImplementedError

    def rebuild(self, *args: Dim) -> Dim:
        raise NotImplementedError


class Symbol(Atom):
    """An unknown: the length of `tensor` along `axis` or, with no axis, the integer that `tensor` holds."""

    tensor: Tensor

    def __init__(self, label: str = "?", axis: int | None = None, low: float = 1, declared: bool = False) -> None:
        self.key = f"s{next(_serials):09d}"
        self.label = label
        self.axis = axis
        self.low = low
        self.declared = declared  # the label is the model's own name for this dim

    def __repr__(self) -> str:
        return self.label

    def interval(self) -> tuple[float, float]:
        return self.low, math.inf


class Floor(Atom):
    def interval(self) -> tuple[float, float]:
        (low, high), divisor = interval(self.args[0]), self.args[1]
        if isinstance(divisor, int):
            return (low // divisor if low > -math.inf else low), (high // divisor if high < math.inf else high)
        return (0, high) if low >= 0 and interval(divisor)[0] >= 0 else (-math.inf, math.inf)

    def rebuild(self, *args: Dim) -> Dim:
        return floor_divide(*args)


class Min(Atom):
    def interval(self) -> tuple[float, float]:
        lows, highs = zip(*map(interval, self.args))
        return min(lows), min(highs)

    def rebuild(self, *args: Dim) -> Dim:
        return minimum(*args)


class Broadcast(Atom):
    """What several dims broadcast to: each of them is 1 or this."""

    def interval(self) -> tuple[float, float]:
        lows, highs = zip(*map(interval, self.args))
        return (max(lows) if min(lows) >= 1 else 0), max(highs)

    def rebuild(self, *args: Dim) -> Dim:
        return 0 if 0 in args else reduce(broadcast, args)


class Room(Atom):
    """The length of an axis that may be empty: max(n, 1), as MXNet cannot hold an empty tensor.

    When n is 0 the axis has one junk entry. `logical` turns such a dim back into ONNX's.
    """

    def interval(self) -> tuple[float, float]:
        low, high = interval(self.args[0])
        return max(low, 1), max(high, 1)

    def rebuild(self, *args: Dim) -> Dim:
        return max(args[0], 1) if isinstance(args[0], int) else Room(*args).dim


class Expr:
    """A polynomial that is not a plain integer. `==` compares form: False means "not known to be equal"."""

    __slots__ = ("key", "terms")
    __array_priority__ = 1

    def __init__(self, terms: dict[Monomial, int]) -> None:
        named = sorted(("*".join(atom.key for atom in monomial) or "~", monomial) for monomial in terms)
        self.terms = {monomial: terms[monomial] for _, monomial in named}
        self.key = "+".join(f"{terms[monomial]}*{name}" for name, monomial in named)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        parts = [
            "*".join(([] if factor == 1 and monomial else [str(factor)]) + [str(atom) for atom in monomial])
            for monomial, factor in self.terms.items()
        ]
        return " + ".join(parts).replace("+ -1*", "- ").replace("+ -", "- ")

    def __add__(self, other: Dim) -> Dim:
        if not isinstance(other, int | Expr):
            return NotImplemented
        return polynomial([*self.terms.items(), *terms(other).items()])

    def __mul__(self, other: Dim) -> Dim:
        if not isinstance(other, int | Expr):
            return NotImplemented
        return polynomial(
            (tuple(sorted(left + right, key=lambda atom: atom.key)), x * y)
            for left, x in self.terms.items()
            for right, y in terms(other).items()
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self


class DimsMeet(Exception):
    """Dims that the model names alike must agree here. The walker starts again with one symbol for each name."""

    def __init__(self, labels: set[str]) -> None:
        self.labels = labels


def _key(dim: Dim) -> str:
    return dim.key if isinstance(dim, Expr) else str(dim)


def terms(dim: Dim) -> dict[Monomial, int]:
    return dim.terms if isinstance(dim, Expr) else {(): dim} if dim else {}


def polynomial(items: Iterable[tuple[Monomial, int]]) -> Dim:
    total: dict[Monomial, int] = {}
    for monomial, factor in items:
        total[monomial] = total.get(monomial, 0) + factor
    total = {monomial: factor for monomial, factor in total.items() if factor}
    return Expr(total) if any(total) else total.get((), 0)


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)  # type: ignore[type-var]


def as_atom(dim: Dim) -> Atom | None:
    """The atom, if `dim` is nothing else."""
    if isinstance(dim, Expr) and len(dim.terms) == 1:
        ((monomial, factor),) = dim.terms.items()
        if factor == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def atoms(dim: Dim) -> Iterator[Atom]:
    """Every atom of `dim`, nested ones too."""
    for monomial in terms(dim):
        for atom in monomial:
            yield atom
            for arg in atom.args:
                yield from atoms(arg)


def symbols(dim: Dim) -> list[Symbol]:
    return list(dict.fromkeys(atom for atom in atoms(dim) if isinstance(atom, Symbol)))


def substitute(dim: Dim, replacement: Callable[[Atom], Dim | None]) -> Dim:
    """Rebuild `dim` with each atom, at any depth, for which `replacement` gives a dim replaced."""

    def visit(atom: Atom) -> Dim:
        new = replacement(atom)
        if new is not None:
            return new
        args = tuple(substitute(arg, replacement) for arg in atom.args)
        return atom.dim if args == atom.args else atom.rebuild(*args)

    return sum(factor * product(map(visit, monomial)) for monomial, factor in terms(dim).items())


def may_be_empty(dim: Dim) -> bool:
    return isinstance(dim, Expr) and "Room" in dim.key


def logical(dim: Dim) -> Dim:
    """ONNX's value of a tensor's dim, which is 0 where MXNet holds only junk."""
    if not may_be_empty(dim):
        return dim
    return substitute(dim, lambda atom: maximum(logical(atom.args[0]), 0) if isinstance(atom, Room) else None)


def is_unwieldy(dim: Dim) -> bool:
    """Whether further algebra would cost more than computing the dim at run time."""
    return isinstance(dim, Expr) and len(dim.key) > _MAX_KEY_LENGTH


def split_by_sign(dim: Dim) -> tuple[Dim, Dim]:
    """P and N, both free of negative factors, with dim = P - N."""
    items = terms(dim).items()
    return polynomial((m, f) for m, f in items if f > 0), polynomial((m, -f) for m, f in items if f < 0)


def interval(dim: Dim) -> tuple[float, float]:
    """Quick, loose bounds."""
    if isinstance(dim, int):
        return dim, dim
    low: float = 0
    high: float = 0
    for monomial, factor in dim.terms.items():
        ends: Sequence[float] = (factor,)
        for atom in monomial:
            corners = [x * y if x and y else 0 for x in ends for y in atom.interval()]
            ends = (min(corners), max(corners))
        low, high = low + ends[0], high + ends[-1]
    return low, high


def at_least(x: Dim, y: Dim) -> bool:
    """Whether x >= y holds for every input. False means "not proved"."""
    return _is_nonnegative(x - y, _MAX_CASE_SPLITS)


def _is_nonnegative(dim: Dim, splits: int) -> bool:
    low, high = interval(dim)
    if low >= 0 or high < 0 or not splits:
        return low >= 0
    outermost = dict.fromkeys(atom for monomial in terms(dim) for atom in monomial if atom.args)
    for atom in sorted(outermost, key=lambda atom: -len(atom.key)):
        # dim = slope * atom + rest
        slope = polynomial((tuple(a for a in m if a != atom), f) for m, f in terms(dim).items() if m.count(atom) == 1)
        rest = dim - slope * atom.dim
        rising, falling = interval(slope)[0] >= 0, interval(slope)[1] <= 0
        if not (rising or falling) or any(atom in monomial for monomial in terms(rest)):
            continue
        if isinstance(atom, Floor):
            numerator, k = atom.args
            if isinstance(k, int):
                return _is_nonnegative(slope * (numerator - (k - 1) * rising) + k * rest + k - 1, splits - 1)
        elif not isinstance(atom, Broadcast) or atom.interval()[0] >= 1:
            choices = (*atom.args, 1) if isinstance(atom, Room) else atom.args
            needs = all if rising == isinstance(atom, Min) else any
            return needs(_is_nonnegative(slope * choice + rest, splits - 1) for choice in choices)
    # Count each atom from its lower bound: T*T - T becomes t*t + t.
    if any(atom.interval()[0] == -math.inf for monomial in terms(dim) for atom in monomial):
        return False
    shifted = sum(f * product(atom.dim + int(atom.interval()[0]) for atom in m) for m, f in terms(dim).items())
    return all(factor >= 0 for factor in terms(shifted).values())


def minimum(x: Dim, y: Dim) -> Dim:
    if at_least(y, x):
        return x
    if at_least(x, y):
        return y
    more, less = split_by_sign(x - y)
    common = math.gcd(*terms(more).values(), *terms(less).values())
    return x - more + common * Min(*sorted((more // common, less // common), key=_key)).dim


def maximum(x: Dim, y: Dim) -> Dim:
    return x + y - minimum(x, y)


def clamp(x: Dim, low: Dim, high: Dim) -> Dim:
    return minimum(maximum(x, low), high)


def is_positive(x: Dim) -> Dim:
    """1 where x > 0, else 0."""
    return 0 if at_least(0, x) else clamp(x, 0, 1)


def is_zero(x: Dim) -> Dim:
    return 1 - is_positive(x) - is_positive(-x)


def ceil_divide(x: Dim, y: Dim) -> Dim:
    return -(-x // y)


def exact_quotient(x: Dim, y: Dim) -> Dim | None:
    """x / y, where that is a polynomial."""

    def leading(dim: Dim) -> tuple[Monomial, int]:
        return max(terms(dim).items(), key=lambda term: (len(term[0]), [atom.key for atom in reversed(term[0])]))

    divisor, divisor_factor = leading(y)
    quotient: Dim = 0
    while x != 0:
        monomial, factor = leading(x)
        if factor % divisor_factor or any(monomial.count(atom) < divisor.count(atom) for atom in divisor):
            return None
        left = list(monomial)
        for atom in divisor:
            left.remove(atom)
        step = polynomial([(tuple(left), factor // divisor_factor)])
        quotient, x = quotient + step, x - step * y
    return quotient


def _divide_by_expression(x: Dim, y: Expr) -> Dim:
    if (quotient := exact_quotient(x, y)) is not None:
        return quotient
    number = terms(x).get((), 0)
    if not at_least(y, 1) or (quotient := exact_quotient(x - number, y)) is None:
        return Floor(x, y).dim
    sign, rest = (1, number) if number > 0 else (-1, -number - 1)
    return quotient - (number < 0) + sign * (0 if at_least(y, rest + 1) else Floor(rest, y).dim)


def floor_divide(x: Dim, y: Dim) -> Dim:
    if isinstance(y, Expr):
        return _divide_by_expression(x, y)
    if isinstance(x, int):
        return x // y
    if y < 0:
        return floor_divide(-x, -y)
    if next((factor for monomial, factor in x.terms.items() if monomial and factor % y), 0) < 0:
        return -floor_divide(y - 1 - x, y)
    whole = polynomial((monomial, factor // y) for monomial, factor in x.terms.items())
    rest = x - whole * y
    if isinstance(rest, int):
        return whole
    common = math.gcd(y, *(factor for monomial, factor in rest.terms.items() if monomial))
    rest, y = polynomial((monomial, factor // common) for monomial, factor in rest.terms.items()), y // common
    for monomial, factor in terms(rest).items():
        if factor == 1 and len(monomial) == 1 and isinstance(monomial[0], Floor):
            inner, k = monomial[0].args
            if isinstance(k, int):
                return whole + floor_divide(inner + (rest - monomial[0].dim) * k, k * y)
    floor = Floor(rest, y)
    low, high = floor.interval()
    return whole + (int(low) if low == high else floor.dim)


def meet(x: Dim, y: Dim) -> None:
    """Note that the graph needs x and y to agree.

    Exporters let people give unrelated axes one name, so equal names count only once the graph bears them out.
    """
    if isinstance(x, Expr) and isinstance(y, Expr) and x != y and str(x) == str(y):
        differing = set(symbols(x)) ^ set(symbols(y))
        labels = {symbol.label for symbol in differing}
        # A dim that is named like an expression, such as "2*t", reads the same without being a namesake.
        if len(labels) < len(differing) and all(symbol.declared for symbol in differing):
            raise DimsMeet(labels)


def agree(x: Dim, y: Dim) -> Dim:
    """The simpler of two dims that an operator needs to be equal."""
    if isinstance(x, int) and isinstance(y, int) and x != y:
        raise InvalidModelError(f"sizes {x} and {y} must be equal")
    return min(x, y, key=lambda dim: (isinstance(dim, Expr), not may_be_empty(dim), len(_key(dim))))


def broadcast(x: Dim, y: Dim) -> Dim:
    if x == y or y == 1:
        return x
    if x == 1:
        return y
    if isinstance(x, int) or isinstance(y, int):
        return agree(x, y)
    meet(x, y)
    for first, second in (x, y), (y, x):
        if not may_be_empty(second) and at_least(second, 1) and (at_least(first, 2) or at_least(first, second)):
            return first
    parts: set[Dim] = set()
    for dim in x, y:
        parts.update(atom.args if isinstance(atom := as_atom(dim), Broadcast) else [dim])
    return Broadcast(*sorted(parts, key=_key)).dim


def broadcast_shapes(*shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1)
    try:
        return tuple(reduce(broadcast, column) for column in columns)[::-1]
    except InvalidModelError:
        raise InvalidModelError(f"shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def learn_positive(dim: Dim) -> None:
    """Raise a symbol's lower bound, given that the model runs only if `dim` is at least 1."""
    unknowns = symbols(dim)
    if len(unknowns) != 1 or unknowns[0].axis is None or not _rises(dim):
        return
    (symbol,) = unknowns
    low, high = int(symbol.low), 2**31
    while low < high:
        middle = (low + high) // 2
        if interval(substitute(dim, {symbol: middle}.get))[0] >= 1:  # type: ignore[arg-type]
            high = middle
        else:
            low = middle + 1
    if low < 2**31:
        symbol.low = low


def _rises(dim: Dim) -> bool:
    return all(
        factor > 0
        and len(monomial) == 1
        and (isinstance(atom := monomial[0], Symbol) or isinstance(atom, Floor) and isinstance(atom.args[1], int))
        and all(map(_rises, atom.args))
        for monomial, factor in terms(dim).items()
        if monomial
    )
