"""Find the fewest changes to a method's conventions that reproduce a result, stage by stage."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

State = dict[str, Any]  # the Estimate fields computed so far, and what later steps need
Recipe = Mapping[str, Any]  # a value for each convention

_READINGS = 3  # equally short ways to one state that are followed


@dataclass(frozen=True)
class Convention:
    """A point on which implementations differ. `values` maps each known choice to its wording, the usual one first."""

    name: str
    subject: str
    values: Mapping[Any, str]
    codes: Mapping[Any, str] = field(default_factory=dict)  # choices that are a well-known cause in their own right


@dataclass(frozen=True)
class Step:
    stage: str
    conventions: tuple[Convention, ...]
    run: Callable[[State, Recipe], State]

    def choices(self, usual: Recipe) -> Iterator[tuple[int, Recipe]]:
        """Every way to take this step, with its number of departures from the usual."""
        names = [convention.name for convention in self.conventions]
        for values in itertools.product(*(dict.fromkeys([usual[c.name], *c.values]) for c in self.conventions)):
            choice = dict(zip(names, values, strict=True))
            yield sum(choice[name] != usual[name] for name in names), choice


@dataclass(frozen=True)
class Replay:
    """A recipe, and what it gave in the `depth` steps that reproduce the result."""

    recipe: Recipe
    state: State
    depth: int


def search(
    starts: Iterable[tuple[int, State]], steps: Sequence[Step], usual: Recipe, agrees: Callable[[State], bool]
) -> list[Replay]:
    """The replays with the fewest departures, among those that get furthest. `agrees` judges one step's output.

    Where a step's output has an "identity", two outputs with the same one must lead to the same results.
    """
    order = itertools.count()
    queue: list[tuple[int, int, Replay]] = []

    def branch(node: Replay, cost: int) -> None:
        for departures, choice in steps[node.depth].choices(usual):
            following = Replay({**node.recipe, **choice}, node.state, node.depth)
            heapq.heappush(queue, (cost + departures, next(order), following))

    for cost, state in starts:
        branch(Replay(usual, state, 0), cost)
    best: list[Replay] = []
    best_cost = 0
    reached: dict[Any, list[int]] = {}  # the costs at which each state was reached
    while queue:
        cost, _, node = heapq.heappop(queue)
        if best and best[0].depth == len(steps) and cost > best_cost:
            break
        try:
            output = steps[node.depth].run(node.state, node.recipe)
        except ValueError:  # bad input or a singular matrix: this recipe cannot be followed on these data
            continue
        if not agrees(output):
            continue
        if "identity" in output:
            costs = reached.setdefault(output["identity"], [])
            if costs and (cost > costs[0] or len(costs) == _READINGS):
                continue
            costs.append(cost)
        node = Replay(node.recipe, node.state | output, node.depth + 1)
        if not best or node.depth > best[0].depth:
            best, best_cost = [node], cost
        elif node.depth == best[0].depth and cost == best_cost:
            best.append(node)
        if node.depth < len(steps):
            branch(node, cost)
    return best
