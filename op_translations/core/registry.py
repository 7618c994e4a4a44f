"""Which function translates which operator, and how a node's inputs and attributes reach it."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Protocol, TypeVar

import numpy as np

from op_translations.core import dims
from op_translations.core.builder import Builder
from op_translations.core.errors import InvalidModelError, UnsupportedError
from op_translations.core.values import Tensor

F = TypeVar("F", bound=Callable[..., Any])


class NeedsConstantError(UnsupportedError):
    """A translation declares that an input is constant, and it is not."""

    def __init__(self, what: str, tensor: Tensor) -> None:
        super().__init__(f"its input {what!r} must be a constant", "export the model with that input as a constant.")
        self.tensor = tensor


class Body(Protocol):
    """A graph attribute. Calling it translates the graph in the builder's current scope."""

    input_count: int
    input_ranks: Sequence[int]  # as declared, or 0
    output_count: int

    def __call__(self, *inputs: Any) -> list[Any]: ...


def _constant(b: Builder, name: str, x: Tensor) -> np.ndarray:
    if x.is_empty:
        return np.zeros(0, x.dtype)
    if x.known is None:
        raise NeedsConstantError(name, x)
    return x.known


def _dims(b: Builder, name: str, x: Tensor) -> dims.Shape:
    return b.read_dims(x)


# As an input's annotation, each of these says what the translation needs to know of that input when converting.
Constant = Annotated[np.ndarray, _constant]
Int = Annotated[int, lambda b, name, x: int(_constant(b, name, x).item())]
Ints = Annotated[Sequence[int], lambda b, name, x: tuple(map(int, _constant(b, name, x).flat))]
Float = Annotated[float, lambda b, name, x: float(_constant(b, name, x).item())]
Floats = Annotated[Sequence[float], lambda b, name, x: tuple(map(float, _constant(b, name, x).flat))]
Dims = Annotated[Sequence[int | dims.Expr], _dims]  # constant, computed from shapes, or data


@dataclass
class Translation:
    function: Callable[..., Any]
    since: int
    restrictions: str
    handles_empty: bool

    @property
    def is_built_in(self) -> bool:
        return self.function.__module__.startswith("op_translations.")

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def _hints(self) -> dict[str, tuple[Any, ...]]:
        """The alternatives in each parameter's annotation."""
        hints = typing.get_type_hints(self.function, include_extras=True)
        return {
            name: (hint,) if typing.get_origin(hint) is Annotated else typing.get_args(hint) or (hint,)
            for name, hint in hints.items()
        }

    def __call__(self, b: Builder, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
        """Inputs go by position and attributes by name, so one parameter serves an attribute that became an input."""
        pending, keywords, arguments = list(inputs), dict(attributes), []
        for parameter in self._parameters:
            if parameter.kind is parameter.VAR_POSITIONAL:
                arguments += [self._read(b, parameter.name, value) for value in pending]
                pending = []
            elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                value = pending.pop(0) if pending else None
                if value is not None:
                    arguments.append(self._read(b, parameter.name, value))
                elif parameter.name in keywords or parameter.default is not parameter.empty:
                    arguments.append(keywords.pop(parameter.name, parameter.default))
                elif Any in self._hints.get(parameter.name, ()) or type(None) in self._hints.get(parameter.name, ()):
                    arguments.append(None)
                else:
                    raise InvalidModelError(f"its input {parameter.name!r} is missing")
        if any(value is not None for value in pending):
            raise UnsupportedError(f"its translation takes {len(arguments)} inputs, not {len(inputs)}")
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters):
            taken = {parameter.name for parameter in self._parameters if parameter.kind is parameter.KEYWORD_ONLY}
            if unknown := sorted(keywords.keys() - taken):
                raise UnsupportedError(f"its attribute {unknown[0]!r} is not supported")
        return self.function(b, *arguments, **keywords)

    def _read(self, b: Builder, name: str, value: Any) -> Any:
        hints = self._hints.get(name, (Any,))
        readers = [hint.__metadata__[0] for hint in hints if typing.get_origin(hint) is Annotated]
        if not isinstance(value, Tensor) and value is not None and (readers or set(hints) <= {Tensor, type(None)}):
            raise InvalidModelError(f"its input {name!r} must be a tensor")
        return readers[0](b, name, value) if readers else value


TRANSLATIONS: dict[tuple[str, str], dict[int, Translation]] = {}
REFUSALS: dict[tuple[str, str], str] = {}


def refuses(*op_types: str, reason: str) -> None:
    """Say why standard operators can have no translation."""
    REFUSALS.update({("", op_type): reason for op_type in op_types})


def translates(
    *op_types: str, since: int = 1, domain: str = "", restrictions: str = "", handles_empty: bool = False
) -> Callable[[F], F]:
    """Register a function for operators, from opset `since` of `domain` until a later registration takes over.

    It takes a Builder, then the inputs in order, then the attributes as keywords, and returns the output or a tuple
    or list of outputs. `restrictions` goes into the operator table. `handles_empty` says that it is right when an input
    turns out empty at run time while an output is not; without it, such a run stops with an error.
    """

    def register(function: F) -> F:
        for op_type in op_types:
            versions = TRANSLATIONS.setdefault((domain, op_type), {})
            translation = Translation(function, since, restrictions, handles_empty)
            # A user's translation wins, whichever module is imported first.
            if since not in versions or not translation.is_built_in:
                versions[since] = translation
        return function

    return register


def find_translation(domain: str, op_type: str, opset: int) -> Translation | None:
    """The newest that the opset reaches; a user's goes before any of ours."""
    reached = [x for x in TRANSLATIONS.get((domain, op_type), {}).values() if x.since <= opset]
    return max(reached, key=lambda x: (not x.is_built_in, x.since), default=None)
