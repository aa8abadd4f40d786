"""Branch coverage that also sees inside compiled kernels, which coverage.py cannot.

A copy of the package gets a call `_hit(number)` at the start of each branch. That sets one byte of a file that every
process maps into its memory, so workers and commands that a test starts are counted too.
"""

import ast
from typing import NamedTuple

FLAGS = "reached.bin"
RUNTIME = """
import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

_flags = np.memmap({path!r}, np.uint8)
_view = memoryview(_flags)
llvmlite.binding.add_symbol("reached", _flags.ctypes.data)


def _hit(number):
    _view[number] = 1
    return True


type_callable(_hit)(lambda context: lambda number: types.boolean)


@lower_builtin(_hit, types.Integer)
def _compiled_hit(context, builder, signature, arguments):
    byte = ir.IntType(8)
    flags = builder.module.globals.get("reached") or ir.GlobalVariable(builder.module, byte, "reached")
    builder.store(byte(1), builder.gep(flags, arguments))
    return cgutils.true_bit
"""


class Branch(NamedTuple):
    """A stretch of a function that is entered or not. That of an `if` without an `else` is empty."""

    file: str
    start: tuple[int, int]  # line and column
    end: tuple[int, int]


def instrument(package):
    """Put probes into the package at this path. Gives the branches, in the order of their numbers."""
    branches = []
    for path in sorted(package.rglob("*.py")):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        _Probes(path.relative_to(package).as_posix(), branches).visit(tree)
        imports = (i for i, node in enumerate(tree.body) if getattr(node, "module", None) == "__future__")
        tree.body.insert(next(imports, 0) + 1, ast.parse(f"from {package.name}._probes import _hit").body[0])
        path.write_text(ast.unparse(ast.fix_missing_locations(tree)), encoding="utf-8")
    flags = package.with_name(FLAGS)
    flags.write_bytes(bytes(len(branches)))
    (package / "_probes.py").write_text(RUNTIME.format(path=str(flags)), encoding="utf-8")
    return branches


def _start(node):
    return node.lineno, node.col_offset


def _end(node):
    return node.end_lineno, node.end_col_offset


class _Probes(ast.NodeTransformer):
    def __init__(self, file, branches):
        self.file, self.branches, self.depth = file, branches, 0

    def probe(self, start, end):
        self.branches.append(Branch(self.file, start, end))
        return ast.Call(ast.Name("_hit"), [ast.Constant(len(self.branches) - 1)], [])

    def block(self, statements, start):
        """The statements with a probe before them, and after each that may not pass control to the next."""
        end, has_docstring = _end(statements[-1]), isinstance(getattr(statements[0], "value", None), ast.Constant)
        first = int(has_docstring and isinstance(statements[0], ast.Expr))
        probed = [*statements[:first], ast.Expr(self.probe(start, end))]
        for i, statement in enumerate(statements[first:], first):
            if i > first and any(isinstance(node, _JUMPS) for node in ast.walk(statements[i - 1])):
                probed.append(ast.Expr(self.probe(_start(statement), end)))
            probed.append(statement)
        return probed

    def visit_FunctionDef(self, node):
        self.depth += 1
        self.generic_visit(node)
        self.depth -= 1
        node.body = self.block(node.body, min([_start(node), *map(_start, node.decorator_list)]))
        return node

    def visit_branching(self, node):
        self.generic_visit(node)
        if self.depth:
            node.body = self.block(node.body, _start(node.body[0]))
            if getattr(node, "orelse", None):
                node.orelse = self.block(node.orelse, _start(node.orelse[0]))
            elif isinstance(node, ast.If):
                node.orelse = [ast.Expr(self.probe(_start(node), _start(node)))]
        return node

    visit_If = visit_For = visit_While = visit_ExceptHandler = visit_match_case = visit_branching

    def visit_IfExp(self, node):
        self.generic_visit(node)
        if self.depth:
            for arm in ("body", "orelse"):  # (probe, value)[1]
                value = getattr(node, arm)
                pair = ast.Tuple([self.probe(_start(value), _end(value)), value])
                setattr(node, arm, ast.copy_location(ast.Subscript(pair, ast.Constant(1)), value))
        return node


_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
