"""What translations are written against."""

from op_translations.core.builder import Builder
from op_translations.core.dims import Dim, Shape
from op_translations.core.errors import InvalidModelError, UnsupportedError
from op_translations.core.registry import Body, Constant, Dims, Float, Floats, Int, Ints, translates
from op_translations.core.values import Operand, Tensor, fixed

__all__ = [
    "Body",
    "Builder",
    "Constant",
    "Dim",
    "Dims",
    "Float",
    "Floats",
    "Int",
    "Ints",
    "InvalidModelError",
    "Operand",
    "Shape",
    "Tensor",
    "UnsupportedError",
    "fixed",
    "translates",
]
