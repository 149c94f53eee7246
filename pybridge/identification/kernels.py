"""The formula for a district's kernel, written as a chain of conditionals.

Each conditional mentions only earlier nodes of one causal order. Summing nodes out of a kernel
then leaves most conditionals alone, and what is left cancels by plain equality.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from itertools import groupby

from pybridge.errors import QueryError
from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, components, connected_nodes
from pybridge.identification.formula import Formula, probability, product, summed

MAX_STAGES = 50

Stages = Sequence[AbstractSet[str]]
"""The first is a district of an ancestral set. Each later one is an ancestral set within a district
of the one before, as in Tian's (2002) identify step."""


class Kernels:
    """Builds conditionals of kernels on one graph, sharing them between districts."""

    def __init__(self, graph: Graph, rank: Mapping[str, int]) -> None:
        self.graph, self.rank = graph, rank
        self._plain: dict[frozenset[str], Formula | None] = {}
        self._derived: dict[frozenset[str], Formula] = {}

    def factors(self, members: AbstractSet[str], stages: Stages) -> dict[str, Formula]:
        """Return the last stage's conditionals of `members`. Some are multiplied, under the latest of their nodes."""
        if len(stages) > MAX_STAGES:
            raise QueryError(
                f"The effect is identified, but its formula nests more than {MAX_STAGES} sums, which is the limit."
            )
        found: dict[str, Formula] = {}
        for wanted, nodes in groupby(self._sorted(stages[-1]), members.__contains__):
            if wanted and (plain := self._all_observed(run := list(nodes), stages)):
                found.update(zip(run, plain))
            elif wanted:
                found[run[-1]] = self._ratio(run, stages)
        return found

    def _sorted(self, nodes: Iterable[str]) -> list[str]:
        return sorted(nodes, key=self.rank.__getitem__)

    def _district(self, nodes: Sequence[str], stage: AbstractSet[str]) -> frozenset[str]:
        """The districts of `nodes` in `stage`, without what comes after the last of them."""
        last, found, stack = self.rank[nodes[-1]], set(nodes), list(nodes)
        while stack:
            for other in self.graph.siblings[stack.pop()] - found:
                if other in stage and self.rank[other] < last:
                    found.add(other)
                    stack.append(other)
        return frozenset(found)

    def _conditional(self, node: str, stages: Stages) -> Formula:
        """Q[S](node | earlier nodes of S), where S is the last stage."""
        if plain := self._all_observed([node], stages):
            return plain[0]
        district = self._district([node], stages[-1])
        if district not in self._derived:
            self._derived[district] = self._ratio([node], stages)
        return self._derived[district]

    def _all_observed(self, nodes: Sequence[str], stages: Stages) -> list[Formula]:
        """Each node's conditional as a plain probability, or [] unless all have one.

        It conditions on the node's district and their parents. Beyond the first stage, that
        needs rule 2 of the do-calculus to let seeing these parents stand for setting them.
        """
        found = []
        for node in nodes:
            district = self._district([node], stages[-1])
            if district not in self._plain:
                parents, others = boundary(district, self.graph.parents), district - {node}
                valid = len(stages) == 1 or parents.isdisjoint(self._joined(node, others, parents))
                self._plain[district] = probability([node], parents | others) if valid else None
            if (plain := self._plain[district]) is None:
                return []
            found.append(plain)
        return found

    def _joined(self, node: str, given: AbstractSet[str], parents: AbstractSet[str]) -> Iterable[str]:
        last = self.rank[node]
        return connected_nodes(
            self.graph, [node], given, no_edges_from=parents, keep=lambda v: self.rank.get(v, last + 1) <= last
        )

    def _ratio(self, run: Sequence[str], stages: Stages) -> Formula:
        """The joint conditional of nodes that follow one another in the last stage."""
        whole = self._district(run, stages[-2])
        kept = whole & stages[-1]
        return product([self._marginal(kept, whole, stages)], [self._marginal(kept.difference(run), whole, stages)])

    def _marginal(self, kept: AbstractSet[str], whole: AbstractSet[str], stages: Stages) -> Formula:
        """The previous stage's kernel of `whole`, summed over all but `kept`."""
        waiting = list(kept)
        factors: dict[str, Formula] = {}
        shares_sum: dict[str, set[str]] = defaultdict(set)
        while waiting:  # a dropped node that no factor mentions sums to one
            if (node := waiting.pop()) not in factors:
                factors[node] = self._conditional(node, stages[:-1])
                for dropped in (factors[node].free & whole) - kept:
                    shares_sum[node].add(dropped)
                    shares_sum[dropped].add(node)
                    waiting.append(dropped)
        sums = []
        for part in components(self._sorted(factors)[::-1], shares_sum):
            nodes = self._sorted(part)[::-1]
            plain = self._all_observed([node for node in nodes if node in kept], stages)
            sums += plain or [summed(part - kept, product(factors[node] for node in nodes))]
        return product(sums)
