"""NonMaxSuppression."""

import numpy as np

from op_translations.core import Builder, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import FLOAT32, INT64
from op_translations.sorting import stable_order


@translates(
    "NonMaxSuppression",
    handles_empty=True,
    restrictions="Time grows with the square of the boxes that pass `score_threshold`. A NaN score counts as -inf.",
)
def non_max_suppression(
    b: Builder,
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    if boxes.rank != 3 or scores.rank != 3:
        raise InvalidModelError("its boxes and scores must have rank 3")
    limit, overlap, floor = (
        None if x is None or x.is_empty else b.reshape(x, ())
        for x in (max_output_boxes_per_class, iou_threshold, score_threshold)
    )
    if limit is None or scores.is_empty:
        return b.empty((0, 3), INT64)
    overlap = b.constant(0, FLOAT32) if overlap is None else overlap
    batch, classes, size = scores.shape
    differences = b.from_dims([dim - wanted for dim, wanted in zip(boxes.shape, (batch, size, 4))])
    boxes = b.guard(boxes, b.not_equal(differences, 0), "its boxes do not fit its scores")
    boxes = b.guard(boxes, ~((overlap >= 0) & (overlap <= 1)), "its iou_threshold is not between 0 and 1")

    # Each class of each image is a row, which lists its candidates from the best down.
    rows = b.flatten(b.where(b.equal(scores, scores), scores, -np.inf), 0, 2)
    candidates, width = b.dim_value(size), size
    if floor is not None:
        candidates = b.reduce("sum", b.cast(rows > floor, INT64), [1], keepdims=True)
        (width,) = b.read_dims(b.maximum(b.reduce("max", candidates), 1), low=1)
    order = stable_order(b, rows, descending=True, count=width)
    image = b.positions(order.shape, 0) / classes
    corners = b.take(_corners(b, b.reshape(boxes, (batch * size, 4)), center_point_box), image * size + order)
    is_candidate = b.expand(b.arange(width) < candidates, order.shape)
    survive = _survivors if overlap.value is not None else _survivors_by_loop
    kept = survive(b, corners, is_candidate, overlap) & b.has_elements(scores.shape)
    kept = kept & (b.cumsum(b.cast(kept, INT64), 1) <= limit)

    chosen = b.nonzero_positions(b.flatten(kept))
    row = chosen / dims.maximum(width, 1)
    return b.stack([row / classes, row % classes, b.take(b.flatten(order), chosen)], 1)


def _corners(b: Builder, boxes: Tensor, center_point_box: int) -> Tensor:
    """Both low coordinates, then both high ones."""
    first, second = b.narrow(boxes, 1, 0, 2), b.narrow(boxes, 1, 2, 2)
    if center_point_box:
        return b.concat([first - second / 2, first + second / 2], 1)
    return b.concat([b.minimum(first, second), b.maximum(first, second)], 1)


def _survivors(b: Builder, corners: Tensor, is_candidate: Tensor, overlap: Tensor) -> Tensor:
    """Which boxes of each row no better survivor overlaps. Their places in the row serve as scores."""
    assert overlap.value is not None
    rows, width = is_candidate.shape
    score = b.where(is_candidate, width - b.arange(width, FLOAT32), 0)
    records = b.concat([b.unsqueeze(score, 2), corners], 2)
    # MXNet may misread the last digit of a number that has an exponent.
    threshold = f"{overlap.value.item():.18f}"
    records = b.op(
        "_contrib_box_nms", [records], overlap_thresh=threshold, valid_thresh=0, score_index=0, coord_start=1
    )
    score = b.select(records, 2, 0)
    # Survivors come first, and then scores of -1, which go to a spare column.
    place = width - b.cast(b.maximum(score, 0), INT64)
    marked = b.flatten(b.flat_offsets((rows, width + 1), place, 1))
    marks = b.put_rows(b.full((rows * (width + 1),), False, bool), marked, b.full(marked.shape, True, bool))
    return b.narrow(b.reshape(marks, (rows, width + 1)), 1, 0, width)


def _survivors_by_loop(b: Builder, corners: Tensor, is_candidate: Tensor, overlap: Tensor) -> Tensor:
    """The same for a threshold that is not a constant, one column at a time."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = b.maximum(high - low, 0)
        return b.select(sides, 2, 0) * b.select(sides, 2, 1)

    low, high = b.narrow(corners, 2, 0, 2), b.narrow(corners, 2, 2, 2)
    areas, columns = area(low, high), b.arange(is_candidate.shape[1])

    def suppress(column: Tensor, alive: Tensor) -> Tensor:
        own_low, own_high, own_area, is_alive = (
            b.take(x, b.reshape(column, (1,)), 1) for x in (low, high, areas, alive)
        )
        shared = area(b.maximum(low, own_low), b.minimum(high, own_high))
        return alive & ~(is_alive & (columns > column) & (shared / (areas + own_area - shared) > overlap))

    return b.foreach([columns], [is_candidate], lambda items, states: ([], [suppress(items[0], states[0])]))[1][0]
