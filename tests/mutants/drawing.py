"""Drawing mutants at random, with Cosmic Ray's operators.

Cosmic Ray rewrites source text, so it can mutate kernels and constants. Its own runner is not used: that runs one
command for every mutant, and here that would mean compiling every kernel and running every check.
"""

import ast
import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

import parso
from cosmic_ray.ast import ast_nodes
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.provider import OperatorProvider

# An operator is replaced only by one of its own family. `x << y` for `x * y` would fail at once, and flatter the score.
FAMILIES = (
    {"Add", "Sub", "Mul", "Div", "FloorDiv", "Mod", "Pow"},
    {"LShift", "RShift", "BitAnd", "BitOr", "BitXor"},
    {"Eq", "NotEq", "Lt", "LtE", "Gt", "GtE"},
    {"Is", "IsNot"},
    {"UAdd", "USub"},
)


def _is_used(name):
    if replacement := re.fullmatch(r"Replace\w+Operator_(?!Delete)(\w+)_(\w+)", name):
        return any(family.issuperset(replacement.groups()) for family in FAMILIES)
    return not name.startswith("Variable")  # those must be told which variables


OPERATORS = {name: OperatorProvider()[name]() for name in OperatorProvider() if _is_used(name)}


@dataclass(frozen=True)
class Mutant:
    """One edit. Its place is named by the text of its line, so that edits elsewhere leave a draw as it is."""

    file: str
    position: tuple[int, int]  # line and column
    place: str
    operator: str
    occurrence: int  # among the operator's places in the file
    variant: int  # among the operator's edits of this place

    @property
    def id(self):
        return _shuffled(self.place, self.operator, self.variant)[:8]

    def applied(self, source):
        return mutate_code(source, OPERATORS[self.operator], self.occurrence)


def draw(sources, seed, count):
    """Draw places without replacement, each as likely as any other, and then one of the edits that fit each."""
    places = defaultdict(list)
    for file, source in sources.items():
        for mutant in mutants_of(file, source):
            places[mutant.place].append(mutant)
    order = sorted(places, key=lambda place: _shuffled(seed, place))
    drawn = (min(places[place], key=lambda mutant: _shuffled(seed, mutant.id)) for place in order)
    return list(islice((mutant for mutant in drawn if _is_python(mutant.applied(sources[mutant.file]))), count))


def mutants_of(file, source):
    lines = source.splitlines()
    nodes = [node for node in ast_nodes(parso.parse(source)) if node.type not in ("name", "string", "newline")]
    for name, operator in OPERATORS.items():
        found = [(node, index, at) for node in nodes for index, (at, _) in enumerate(operator.mutation_positions(node))]
        for occurrence, (node, index, (line, column)) in enumerate(found):
            if not _is_annotation(node) and not _is_star(node):
                text = lines[line - 1]
                place = f"{file}:{text}:{lines[:line].count(text)}:{column}"
                yield Mutant(file, (line, column), place, name, occurrence, index)


def _is_annotation(node):
    while node.parent:
        before = node.get_previous_sibling()
        if before == "->" or (before == ":" and node.parent.type in ("tfpdef", "annassign")):
            return True
        node = node.parent
    return False


def _is_star(node):
    """Cosmic Ray takes the star of a signature, or of unpacking, for a product. Any edit of it fails at once."""
    return node.type == "operator" and node.value in ("*", "**", "/") and node.parent.type not in ("term", "power")


def _is_python(source):
    try:
        ast.parse(source)
    except SyntaxError:  # such as `if not x := y`
        return False
    return True


def _shuffled(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()
