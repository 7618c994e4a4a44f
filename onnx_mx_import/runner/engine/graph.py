"""A symbol file as nodes that the engine can cut up and rewrite."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(eq=False)
class Operator:
    op: str  # "null" for a variable
    name: str
    attrs: dict[str, str] = field(default_factory=dict)
    inputs: list[Entry] = field(default_factory=list)
    subgraphs: list[dict[str, Any]] = field(default_factory=list)  # as they stand in the file


class Entry(NamedTuple):
    """One output of an operator."""

    source: Operator
    slot: int = 0


def parse(symbol: dict[str, Any]) -> tuple[list[Operator], list[Entry]]:
    """The variables in the order of the symbol's inputs, and the outputs."""
    made: list[Operator] = []
    for node in symbol["nodes"]:
        inputs = [Entry(made[index], slot) for index, slot, *_ in node["inputs"]]
        made.append(Operator(node["op"], node["name"], node.get("attrs", {}), inputs, node.get("subgraphs", [])))
    outputs = [Entry(made[index], slot) for index, slot, *_ in symbol["heads"]]
    return [x for x in operators_behind(outputs) if x.op == "null"], outputs


def operators_behind(outputs: Iterable[Entry], given: Collection[Entry] = ()) -> list[Operator]:
    """In MXNet's own order, which is also that of a symbol's inputs. The search stops at `given` entries."""
    order: list[Operator] = []
    seen: set[Operator] = set()
    stack: list[tuple[Operator | None, Iterable[Entry]]] = [(None, iter(outputs))]
    while stack:
        for entry in stack[-1][1]:
            if entry.source not in seen and entry not in given:
                seen.add(entry.source)
                stack.append((entry.source, iter(entry.source.inputs)))
                break
        else:
            if done := stack.pop()[0]:
                order.append(done)
    return order


def readers(outputs: Sequence[Entry]) -> dict[Entry, list[Operator | None]]:
    """Who reads each entry. None is the caller."""
    found: dict[Entry, list[Operator | None]] = defaultdict(list)
    for operator in operators_behind(outputs):
        for entry in operator.inputs:
            found[entry].append(operator)
    for entry in outputs:
        found[entry].append(None)
    return found


def redirect(outputs: Sequence[Entry], replacement: Callable[[Entry], Entry]) -> list[Entry]:
    """Has every reader read each entry's replacement instead. Gives the outputs."""
    for operator in operators_behind(outputs):
        operator.inputs = list(map(replacement, operator.inputs))
    return list(map(replacement, outputs))


def extract(outputs: Sequence[Entry], given: Collection[Entry] = ()) -> tuple[dict[str, Any], dict[str, Entry]]:
    """A symbol that computes `outputs` from `given` entries and variables; and the entry behind each of its inputs."""
    nodes: list[dict[str, Any]] = []
    index: dict[Operator | Entry, int] = {}
    inputs: dict[str, Entry] = {}

    def reference(entry: Entry) -> list[int]:
        if entry not in given and entry.source.op != "null":
            return [index[entry.source], entry.slot, 0]
        if entry not in index:
            index[entry] = len(nodes)
            nodes.append({"op": "null", "name": f"input{len(inputs)}", "inputs": []})
            inputs[nodes[-1]["name"]] = entry
        return [index[entry], 0, 0]

    for x in operators_behind(outputs, given):
        if x.op != "null":
            node = {"op": x.op, "name": x.name, "attrs": x.attrs, "inputs": [reference(entry) for entry in x.inputs]}
            index[x] = len(nodes)
            nodes.append(node | {"subgraphs": x.subgraphs} if x.subgraphs else node)
    heads = [reference(entry) for entry in outputs]
    variables = [index[entry] for entry in inputs.values()]
    return {"nodes": nodes, "arg_nodes": variables, "heads": heads, "attrs": {"mxnet_version": ["int", 10901]}}, inputs


def numbers(text: str) -> list[int]:
    """An attribute such as "(1, 2)"."""
    return json.loads(f"[{text.strip('()[], ')}]")
