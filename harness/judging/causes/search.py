"""Find the fewest changes to a method's conventions that reproduce a result, stage by stage."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.evidence.replay import Recipe, State, Step

_READINGS = 3  # equally short ways to one state that are followed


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


def variations(replay: Replay, steps: Sequence[Step], free: range, agrees: Callable[[State], bool]) -> Iterator[Recipe]:
    """Every recipe that reproduces these steps, and differs from the replay's only in the `free` ones."""

    def follow(depth: int, state: State, recipe: Recipe) -> Iterator[Recipe]:
        if depth == len(steps):
            yield recipe
            return
        for _, choice in steps[depth].choices(recipe) if depth in free else [(0, {})]:
            try:
                output = steps[depth].run(state, {**recipe, **choice})
            except ValueError:
                continue
            if agrees(output):
                yield from follow(depth + 1, state | output, {**recipe, **choice})

    return follow(0, replay.state, replay.recipe)
