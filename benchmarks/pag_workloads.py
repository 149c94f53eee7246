"""The true MAG and PAG of an ADMG, made without the library's algorithms."""

from itertools import combinations

import networkx as nx

import pybridge as pb

TAIL, ARROW, CIRCLE = "-", ">", "o"


def mag_marks(nodes, directed, bidirected) -> dict:
    """`at[a][b]` is the mark at `a`. Two nodes are adjacent if an inducing path joins them."""
    arrows, arcs = nx.DiGraph(list(directed)), nx.Graph(list(bidirected))
    arrows.add_nodes_from(nodes)
    arcs.add_nodes_from(nodes)
    above = {v: nx.ancestors(arrows, v) | {v} for v in nodes}
    pairs = {frozenset(edge) for edge in directed}
    for district in nx.connected_components(arcs):
        around = district.union(*(arrows.pred[v] for v in district)) if len(district) > 1 else ()
        for a, b in combinations(around, 2):
            inside = district & (above[a] | above[b])
            stack = list(({a} | set(arrows.succ[a])) & inside)
            seen = set(stack)
            while stack:
                more = (inside - seen).intersection(arcs[stack.pop()])
                seen |= more
                stack += more
            if b in seen or not seen.isdisjoint(arrows.succ[b]):
                pairs.add(frozenset((a, b)))
    at = {v: {} for v in nodes}
    for a, b in sorted(map(sorted, pairs)):
        at[a][b], at[b][a] = (TAIL if a in above[b] else ARROW), (TAIL if b in above[a] else ARROW)
    return at


def pag_marks(mag: dict, known=()) -> dict:
    """Apply FCI's rules (Zhang 2008), with the MAG as the oracle. The `known` ends are revealed from the start."""
    at = {b: dict.fromkeys(mag[b], CIRCLE) for b in mag}
    for b in mag:
        for a, c in combinations([v for v in mag[b] if mag[b][v] == ARROW], 2):
            if c not in mag[a]:
                at[b][a] = at[b][c] = ARROW
    for a, b in known:
        at[a][b] = mag[a][b]
    for rules in _first_rules, _tail_rules:
        changed = True
        while changed:
            changed = False
            circles = [(b, c) for b in at for c in at[b] if at[b][c] == CIRCLE]
            for b, c in circles:
                if rules(at, b, c) or at[c][b] == TAIL:
                    at[b][c], changed = mag[b][c], True
    return at


def _first_rules(at, b, c) -> bool:
    """Whether one of rules 1 to 4 settles the mark at b."""
    into = [a for a in at[b] if at[b][a] == ARROW]
    if any(c not in at[a] or (at[a][c] == ARROW and TAIL in (at[c][a], at[a][b])) for a in into):
        return True
    if any(d not in at[a] and at[c][a] == at[c][d] == CIRCLE for a, d in combinations(into, 2)):
        return True
    parents = {a for a in at[c] if at[a][c] == TAIL}
    stack = [a for a in parents if at[a].get(b) == ARROW]
    seen = set(stack)
    while stack:
        for d in at[node := stack.pop()]:
            if at[node][d] == ARROW and d != c:
                if d not in at[c]:
                    return True
                if d in parents - seen and at[d][node] == ARROW:
                    seen.add(d)
                    stack.append(d)
    return False


def _tail_rules(at, a, c) -> bool:
    """Whether one of rules 8 to 10 turns a o-> c into a -> c."""
    if at[c][a] != ARROW:
        return False
    parents = {b for b in at[c] if at[b][c] == TAIL}
    reached = {m: _uncovered(at, a, m) for m in at[a] if m != c and at[a][m] != ARROW}
    if any(at[a].get(b) == TAIL for b in parents) or any(c in ends and m not in at[c] for m, ends in reached.items()):
        return True
    firsts = {m: ends & parents for m, ends in reached.items() if ends & parents}
    return any(w not in at[m] and len(firsts[m] | firsts[w]) > 1 for m, w in combinations(firsts, 2))


def _uncovered(at, start, first) -> set:
    """The ends of the uncovered, possibly directed paths that begin with this edge."""
    stack, seen = [(start, first)], {(start, first)}
    while stack:
        before, node = stack.pop()
        for after, mark in at[node].items():
            if mark != ARROW and after != before and after not in at[before] and (node, after) not in seen:
                seen.add((node, after))
                stack.append((node, after))
    return {node for _, node in seen}


def as_graph(at: dict, kind: str) -> pb.Graph:
    """The graph with these marks."""
    keywords = {"->": "directed", ">>": "bidirected", "o>": "partially_directed", "oo": "nondirected"}
    edges = {key: [(a, b) for a in at for b in at[a] if at[a][b] + at[b][a] == ends] for ends, key in keywords.items()}
    return pb.Graph(kind=kind, nodes=list(at), **edges)


def true_pag(admg: pb.Graph) -> pb.Graph:
    """What FCI would return on unlimited data from this graph."""
    return as_graph(pag_marks(mag_marks(admg.nodes, admg.directed, admg.bidirected)), "pag")
