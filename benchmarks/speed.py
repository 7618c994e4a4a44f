"""Times the runtimes side by side: each input goes to one after the other."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import geometric_mean

import numpy as np

from . import runtimes
from .subjects import Subject
from .tables import table
from .worker import Call, Worker

# Spread evenly over 100 to 400 in any prefix, and never repeating.
NEW_LENGTHS = [100 + (150 + 113 * index) % 300 for index in range(300)]
SCENARIOS: dict[str, list[tuple[int, int]]] = {
    "short": [(1, length) for length in (20, 11, 29, 15, 24, 13, 27)],
    "batch 8": [(8, length) for length in (101, 109, 105)],
    "long": [(1, length) for length in (1000, 1013, 1027)],
}
# A scenario is left out where onnxruntime alone would need more than this share of the model's budget for one call.
LONGEST_CALL = 0.3


@dataclass
class Result:
    first_call: dict[str, float] = field(default_factory=dict)
    speed: dict[str, dict[str, float]] = field(default_factory=dict)  # scenario -> runtime -> times onnxruntime's
    milliseconds: float = 0  # onnxruntime's, for 250 frames
    calls: int = 0
    error: float = 0
    new_over_repeated: dict[str, float] = field(default_factory=dict)
    peak_mb: dict[str, float] = field(default_factory=dict)
    gigaflops: float = math.nan  # load()'s


def measure(subject: Subject, budget: float, bfloat16: bool) -> Result:
    """`budget` is the seconds for the new lengths. Each further scenario gets a fraction of that."""
    chosen = {"onnxruntime": runtimes.onnxruntime, "load()": runtimes.load, "SymbolBlock": runtimes.symbol_block}
    if subject.name != "piper":
        chosen["PyTorch"] = runtimes.pytorch
    if bfloat16:
        chosen["bfloat16"] = runtimes.load_bfloat16
    result = Result()
    with ExitStack() as stack:
        started = {name: Worker(runtime, subject.path) for name, runtime in chosen.items()}
        workers = {name: stack.enter_context(worker) for name, worker in started.items()}
        first = {name: worker.call(subject.inputs(1, 100), with_output=True) for name, worker in workers.items()}
        result.first_call = {name: call.seconds for name, call in first.items()}
        result.error = max(_error(first[name], first["onnxruntime"]) for name in ("load()", "SymbolBlock"))
        if bfloat16:
            print(f"{subject.name} in bfloat16: {_signal_to_noise(first['bfloat16'], first['onnxruntime']):.0f} dB")

        new = list(_rounds(subject, workers, [(1, length) for length in NEW_LENGTHS[:24]], budget, at_least=3))
        lengths = NEW_LENGTHS[: len(new)]
        result.calls, result.speed["new"] = len(new), _speed(new)
        result.peak_mb = {name: call.peak_mb for name, call in new[-1].items()}
        per_frame = {
            name: float(
                np.median([calls[name].seconds / (n if subject.has_length else 250) for calls, n in zip(new, lengths)])
            )
            for name in workers
        }
        result.milliseconds = 250_000 * per_frame["onnxruntime"]

        again = list(_rounds(subject, workers, [(1, length) for length in lengths], budget / 3))
        result.speed["repeated"] = _speed(again)
        result.new_over_repeated = {
            name: float(np.median([x[name].seconds / y[name].seconds for x, y in zip(new, again)])) for name in workers
        }
        for scenario, sizes in SCENARIOS.items():
            frames = math.prod(sizes[0]) if subject.has_length else 250 * sizes[0][0]
            applies = sizes[0][1] <= subject.longest if subject.has_length else scenario == "batch 8"
            if applies and frames * per_frame["onnxruntime"] < LONGEST_CALL * budget:
                result.speed[scenario] = _speed(list(_rounds(subject, workers, sizes, budget / 4)))
    if subject.name != "piper":
        operations = runtimes.count_operations(subject.name, subject.inputs(1, 250))
        result.gigaflops = operations / (250 * per_frame["load()"]) / 1e9
    return result


def _rounds(
    subject: Subject, workers: Mapping[str, Worker], sizes: Iterable[tuple[int, int]], budget: float, at_least: int = 1
) -> Iterator[dict[str, Call]]:
    end = time.monotonic() + budget
    for index, size in enumerate(sizes):
        if index < at_least or time.monotonic() < end:
            feed = subject.inputs(*size)
            yield {name: worker.call(feed) for name, worker in workers.items()}


def _speed(rounds: Sequence[Mapping[str, Call]]) -> dict[str, float]:
    return {name: float(np.median([x["onnxruntime"].seconds / x[name].seconds for x in rounds])) for name in rounds[0]}


def _error(call: Call, reference: Call) -> float:
    assert call.output is not None and reference.output is not None
    return float(np.abs(call.output - reference.output).max() / np.abs(reference.output).max())


def _signal_to_noise(call: Call, reference: Call) -> float:
    assert call.output is not None and reference.output is not None
    return float(20 * np.log10(np.linalg.norm(reference.output) / np.linalg.norm(call.output - reference.output)))


def report(results: Mapping[str, Result], limit: float) -> str:
    ours = ("load()", "SymbolBlock")
    names = list(dict.fromkeys(name for x in results.values() for name in x.first_call))
    main = [
        [model, x.calls, f"{x.milliseconds:.0f}", *(x.speed["new"].get(name) for name in names[1:])]
        + [None if math.isnan(x.gigaflops) else f"{x.gigaflops / limit:.0%}", f"{x.error:.0e}"]
        for model, x in results.items()
    ]
    means = [[x.speed["new"][name] for x in results.values() if name in x.speed["new"]] for name in names[1:]]
    main.append(["geometric mean", None, None, *map(geometric_mean, means), None, None])
    scenarios = ["repeated", *SCENARIOS]
    others = [
        [model, *(_joined(x.speed.get(scenario, {}), names[1:], ".2f") for scenario in scenarios)]
        for model, x in results.items()
    ]
    costs = [
        [model, _joined(x.first_call, ours, ".2f"), _joined(x.new_over_repeated, ours, ".2f")]
        + [_joined(x.peak_mb, names, ".0f")]
        for model, x in results.items()
    ]
    return "\n\n".join(
        [
            "A new length on every call; speed as a multiple of onnxruntime's:",
            table(["Model", "Calls", "onnxruntime, ms", *names[1:], "load() of limit", "Error"], main),
            f"Other inputs; speeds of {' / '.join(names[1:])}:",
            table(["Model", *scenarios], others),
            f"Costs of {' / '.join(ours)}; peak memory of {' / '.join(names)}:",
            table(["Model", "First call, s", "New length over repeated", "Peak, MB"], costs),
        ]
    )


def _joined(values: Mapping[str, float], names: Sequence[str], form: str) -> str:
    return " / ".join(format(values[name], form) for name in names if name in values)
