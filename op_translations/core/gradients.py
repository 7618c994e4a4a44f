"""What MXNet's control-flow operators need for a right backward pass. No value changes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from op_translations.core.dtypes import held
from op_translations.core.traversal import is_within, nodes_behind
from op_translations.core.values import Subgraph, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder


def tie(b: Builder, x: Tensor, other: Tensor) -> Tensor:
    """`x`, with a path along which it sends a gradient of zero to `other`."""
    unused = b.op("Cast", [b.op("max", [other], ())], None, x.dtype, dtype=held(x.dtype).name)
    if not x.is_float:  # `where` has no gradient for these
        return b.op("broadcast_add", [x, b.op("_mul_scalar", [unused], scalar=0)])
    return b.op("_npi_where", [b.constant(True), x, unused], x.shape, x.dtype)


def gate(b: Builder, body: Subgraph, runs: Tensor) -> list[Tensor]:
    """Cut off the stale gradients that a body gives when it has not run. Returns the floats that it reads outside."""
    gated: dict[Tensor, Tensor] = {}
    for node in nodes_behind(body.outputs, within=body.scope):
        for x in node.inputs:
            if x.is_float and x.node and not is_within(x.node.scope, body.scope):
                gated[x] = b.op("_npi_where", [runs, x, b.op("BlockGrad", [x])], x.shape, x.dtype)
        node.inputs = [gated.get(x, x) for x in node.inputs]
    return list(gated.values())
