"""Classification losses. Their function bodies would take a negative label as an index from the end."""

from op_translations.core import Builder, InvalidModelError, Tensor, translates
from op_translations.core.dtypes import INT64


@translates("NegativeLogLikelihoodLoss", handles_empty=True)
def negative_log_likelihood(
    b: Builder,
    x: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Tensor:
    if reduction not in ("none", "sum", "mean"):
        raise InvalidModelError(f"{reduction!r} is not a reduction")
    if x.rank != labels.rank + 1 or x.rank < 2:
        raise InvalidModelError("its labels must have the shape of its input without the class axis")
    labels = b.cast(labels, INT64)
    misfit = [size - other for size, other in zip(labels.shape, x.shape_with(1))]
    misfit += [] if weights is None else [weights.size - x.shape[1]]
    labels = b.guard(labels, b.not_equal(b.from_dims(misfit), 0), "its labels or weights do not fit its input")
    counts = b.constant(True) if ignore_index is None else b.not_equal(labels, ignore_index)
    labels = b.guard(labels, counts & ((labels < 0) | (labels >= x.shape[1])), "a label is out of range")
    labels = b.where(counts, labels, 0)
    weight = b.constant(1, x.dtype) if weights is None else b.take(weights, labels)
    losses = b.where(counts, -b.squeeze(b.take_along(x, b.unsqueeze(labels, 1), 1), 1) * weight, 0)
    if reduction == "none":
        return losses
    total = b.reduce("sum", losses)
    return total if reduction == "sum" else total / b.reduce("sum", b.expand(b.where(counts, weight, 0), losses.shape))


@translates("SoftmaxCrossEntropyLoss", handles_empty=True)
def softmax_cross_entropy(
    b: Builder,
    scores: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> tuple[Tensor, Tensor]:
    x = b.softmax(scores, 1, log=True)
    return negative_log_likelihood(b, x, labels, weights, ignore_index=ignore_index, reduction=reduction), x
