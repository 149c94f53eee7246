"""The formula for a district's kernel, written as one conditional for each node.

Each conditional mentions only earlier nodes of one causal order. Summing nodes out of a kernel
then leaves most conditionals alone, and what is left cancels by plain equality.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet

from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, components, connected_nodes
from pybridge.identification.formula import Formula, probability, product, summed


class Kernels:
    """Builds conditionals of kernels on one graph, sharing them between districts."""

    def __init__(self, graph: Graph, rank: Mapping[str, int]) -> None:
        self.graph, self.rank = graph, rank
        self._plain: dict[frozenset[str], Formula | None] = {}
        self._derived: dict[frozenset[str], Formula] = {}

    def conditional(self, node: str, stages: Sequence[AbstractSet[str]]) -> Formula:
        """Return Q[S](node | earlier nodes of S), where S is the last of `stages`.

        The first stage is an ancestral set of the graph. Each later one is an ancestral set
        within a district of the stage before it, as in Tian's (2002) identify step.
        """
        district = self._district(node, stages[-1])
        if plain := self._observed(node, district, len(stages) == 1):
            return plain
        if district not in self._derived:
            self._derived[district] = product(
                [self._marginal(node, stages, inclusive=True)],
                [self._marginal(node, stages, inclusive=False)],
            )
        return self._derived[district]

    def _district(self, node: str, stage: AbstractSet[str]) -> frozenset[str]:
        """The district of `node` among the nodes of `stage` that do not come after it."""
        last, found, stack = self.rank[node], {node}, [node]
        while stack:
            for other in self.graph.siblings[stack.pop()]:
                if other not in found and other in stage and self.rank[other] < last:
                    found.add(other)
                    stack.append(other)
        return frozenset(found)

    def _observed(self, node: str, district: frozenset[str], ancestral: bool = False) -> Formula | None:
        """P(node | its district and their parents), if rule 2 lets seeing these parents stand for setting them."""
        if district not in self._plain:
            parents, others, last = boundary(district, self.graph.parents), district - {node}, self.rank[node]
            joined = connected_nodes(
                self.graph,
                [node],
                others,
                no_edges_from=parents,
                keep=lambda v: self.rank.get(v, last + 1) <= last,
            )
            valid = ancestral or parents.isdisjoint(joined)
            self._plain[district] = probability([node], parents | others) if valid else None
        return self._plain[district]

    def _marginal(self, last: str, stages: Sequence[AbstractSet[str]], *, inclusive: bool) -> Formula:
        """The kernel of the last stage's nodes up to `last`: the previous kernel, summed over the rest."""
        *earlier, kept = stages
        whole = self._district(last, earlier[-1])
        waiting = [v for v in whole & kept if inclusive or v != last]
        factors: dict[str, Formula] = {}
        shares_sum: dict[str, set[str]] = defaultdict(set)
        while waiting:  # a dropped node that no factor mentions sums to one
            if (node := waiting.pop()) not in factors:
                factors[node] = self.conditional(node, earlier)
                for dropped in (factors[node].free & whole) - kept:
                    shares_sum[node].add(dropped)
                    shares_sum[dropped].add(node)
                    waiting.append(dropped)
        sums = []
        latest_first = sorted(factors, key=self.rank.__getitem__, reverse=True)
        for part in components(latest_first, shares_sum):
            nodes = sorted(part, key=self.rank.__getitem__, reverse=True)
            plain = [self._observed(v, self._district(v, kept)) for v in nodes if v in kept]
            if all(plain):
                sums += [factor for factor in plain if factor]
            else:
                sums.append(summed(part - kept, product(factors[v] for v in nodes)))
        return product(sums)
