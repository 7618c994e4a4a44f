"""Gathers lifted nodes into stacks that can each run as one piece."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from op_translations.core.traversal import nodes_behind, reads
from op_translations.core.values import Node, Tensor

from ..sets import DisjointSets
from .lift import Lifter


@dataclass
class Group:
    nodes: list[Node] = field(default_factory=list)
    results: list[Node] = field(default_factory=list)  # those that are read from outside


def find_groups(lifter: Lifter, outputs: Sequence[Tensor]) -> list[Group]:
    """Each group comes after those that it needs."""

    def needs(node: Node) -> list[Tensor]:
        return [x for x, _ in lifter.lifted[node].reads] if node in lifter.lifted else reads(node)

    # A path that leaves the lifted nodes raises the level, so nothing outside a group both reads and feeds it.
    nodes = nodes_behind(outputs, edges=needs)
    level: dict[Node | None, int] = {None: 0}
    sets: DisjointSets[Node] = DisjointSets()
    for node in nodes:
        pairs = lifter.lifted[node].reads if node in lifter.lifted else []
        joined = {x.node for x, signal in pairs if x.node and signal is lifter.signal(x)}
        leaves = [level[x.node] + (x.node in lifter.lifted and x.node not in joined) for x in needs(node)]
        level[node] = max(leaves, default=0)
        for source in joined:
            if level[source] == level[node]:
                sets.join(node, source)
    read_outside = {x for node in nodes for x in needs(node) if x.node and sets.find(x.node) is not sets.find(node)}
    read_outside.update(outputs)
    groups: dict[Node, Group] = defaultdict(Group)
    for node in nodes:
        if node in lifter.lifted:
            groups[sets.find(node)].nodes.append(node)
            if node.outputs[0] in read_outside:
                groups[sets.find(node)].results.append(node)
    return sorted(groups.values(), key=lambda group: level[group.nodes[0]])
