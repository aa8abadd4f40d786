"""Explicit SIMD vectors for Numba.

A vector supports + - * / and comparisons, with another vector or with a scalar. Comparisons give masks, which
support &. The code emitted is LLVM's portable vector IR, so it runs on any processor. Widths must be constants.
Indices are never checked or wrapped, and a vector may run past the end of a row into the next.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# The features that Numba compiles for, which may be fewer than the processor has: see NUMBA_ENABLE_AVX.
_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]  # set by NUMBA_CPU_FEATURES
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
LANES = 8 if "+avx512f" in _FEATURES else 4  # doubles in a register
TILE = 2 * LANES  # rows handled at once

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ELEMENTS = {types.float64: ir.DoubleType(), types.int32: _I32, types.uint32: _I32, types.boolean: ir.IntType(1)}


class Vector(types.Type):
    """The Numba type of `width` values held in registers."""

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.element], self.width)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


class Emitter:
    """Writes the IR of one call."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type
        if any(isinstance(kind, Vector) for kind in (*self.types, self.result)):
            builder.function.attributes.add("optsize")  # such loops are laid out by hand: unrolling slows them

    def vector(self, position: int, like: Vector) -> Any:
        """An argument as a vector: a scalar is repeated in every lane."""
        value, kind = self.values[position], self.types[position]
        if isinstance(kind, Vector):
            return value
        scalar = self.context.cast(self.builder, value, kind, like.element)
        first = self.builder.insert_element(like.llvm(ir.Undefined), scalar, _I32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_I32, like.width)(None))

    def address(self, pointee: Any, position: int = 0) -> Any:
        """The address of array[index], for an array that is the argument at `position` and an index that follows it."""
        array_type, index_type = self.types[position : position + 2]
        array = self.context.make_array(array_type)(self.context, self.builder, self.values[position])
        wanted = types.UniTuple(types.intp, array_type.ndim) if array_type.ndim > 1 else types.intp
        index = self.context.cast(self.builder, self.values[position + 1], index_type, wanted)
        indices = cgutils.unpack_tuple(self.builder, index) if array_type.ndim > 1 else [index]
        item = cgutils.get_item_pointer(self.context, self.builder, array_type, array, indices)
        return self.builder.bitcast(item, pointee.as_pointer())

    def call(self, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments, fastmath=flags)

    def bits(self, mask: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(mask.type.count)), _I64)


def lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(Emitter(context, builder, signature, values), *values)


def _suffix(vector: Vector) -> str:
    return f"v{vector.width}{'f64' if vector.element == types.float64 else 'i32'}"


def _define_operator(operators: list[Any], emit: Callable[[Any, Any, Any], Any], *, compares: bool = False) -> None:
    def result(left: Any, right: Any) -> Vector | None:
        like = left if isinstance(left, Vector) else right
        if not isinstance(like, Vector):
            return None
        return Vector(types.boolean, like.width) if compares else like

    def lower(e: Emitter, *_: Any) -> Any:
        like = next(kind for kind in e.types if isinstance(kind, Vector))
        return emit(e.builder, e.vector(0, like), e.vector(1, like))

    for symbol in operators:
        type_callable(symbol)(lambda _: result)
        for operands in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
            lower_builtin(symbol, *operands)(lowered(lower))


_FUSE = ("contract",)  # a product and a sum may become one instruction
_define_operator([operator.add, operator.iadd], lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define_operator([operator.sub, operator.isub], lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define_operator([operator.mul, operator.imul], lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define_operator([operator.truediv], lambda b, x, y: b.fdiv(x, y))
_define_operator([operator.and_, operator.iand], lambda b, x, y: b.and_(x, y))
_define_operator([operator.lt], lambda b, x, y: b.fcmp_ordered("<", x, y), compares=True)
_define_operator([operator.le], lambda b, x, y: b.fcmp_ordered("<=", x, y), compares=True)
_define_operator([operator.gt], lambda b, x, y: b.fcmp_ordered(">", x, y), compares=True)

instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


@instruction
def full(_: Any, value: Any, width: Any) -> Any:
    """One double in every lane."""
    return Vector(types.float64, width.literal_value)(value, width), lowered(lambda e, *_: e.vector(0, e.result))


@instruction
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` values from array[index] on."""
    vector = Vector(array.dtype, width.literal_value)
    return vector(array, index, width), lowered(lambda e, *_: e.builder.load(e.address(vector.llvm), align=4))


@instruction
def peek(_: Any, array: Any, index: Any) -> Any:
    """array[index], without the test for a negative index."""
    return array.dtype(array, index), lowered(
        lambda e, *_: e.builder.load(e.address(e.context.get_data_type(array.dtype)))
    )


@instruction
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """array[index] = value, without the test for a negative index."""

    def emit(e: Emitter, *values: Any) -> Any:
        item = e.context.cast(e.builder, values[2], value, array.dtype)
        e.builder.store(item, e.address(item.type))

    return types.void(array, index, value), lowered(emit)


@instruction
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from array[index] on."""

    def emit(e: Emitter, *values: Any) -> Any:
        e.builder.store(values[2], e.address(vector.llvm), align=4)

    return types.void(array, index, vector), lowered(emit)


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line of array[index]. The index may lie past the array's end."""

    def emit(e: Emitter, *_: Any) -> Any:
        e.call("prefetch.p0", ir.VoidType(), e.address(ir.IntType(8)), _I32(0), _I32(3), _I32(1))

    return types.void(array, index), lowered(emit)


@instruction
def counting(_: Any, start: Any, width: Any) -> Any:
    """The 32-bit integers start, start + 1, ..."""
    vector = Vector(types.int32, width.literal_value)
    steps = vector.llvm(list(range(vector.width)))
    return vector(start, width), lowered(lambda e, *_: e.builder.add(e.vector(0, vector), steps))


@instruction
def first(_: Any, count: Any, width: Any) -> Any:
    """The mask of the first `count` lanes; `count` may exceed the width or be negative."""
    vector = Vector(types.int32, width.literal_value)
    steps = vector.llvm(list(range(vector.width)))
    mask = Vector(types.boolean, vector.width)
    return mask(count, width), lowered(lambda e, *_: e.builder.icmp_signed("<", steps, e.vector(0, vector)))


@instruction
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """As numpy.where."""
    vector = Vector(types.float64, mask.width)
    return vector(mask, chosen, other), lowered(
        lambda e, *values: e.builder.select(values[0], e.vector(1, vector), e.vector(2, vector))
    )


@instruction
def transpose(_: Any, source: Any, corner: Any, target: Any, index: Any, stride: Any) -> Any:
    """Write the columns of the square of LANES rows at source[corner] to target[index], `stride` values apart.

    Past the last row of the source, that one is repeated.
    """
    vector = Vector(types.float64, LANES).llvm
    halves = [[lane // 2 + start + lane % 2 * LANES for lane in range(LANES)] for start in (0, LANES // 2)]

    def emit(e: Emitter, array: Any, corner: Any, _target: Any, _index: Any, stride: Any) -> Any:
        b, double = e.builder, ir.DoubleType()
        height, width = cgutils.unpack_tuple(b, e.context.make_array(source)(e.context, b, array).shape)
        left = b.sub(height, b.add(b.extract_value(corner, 0), _I64(1)))
        steps = [b.select(b.icmp_signed("<", left, _I64(i)), left, _I64(i)) for i in range(LANES)]
        first_row, first_column = e.address(double), e.address(double, 2)
        rows = [b.load(b.bitcast(b.gep(first_row, [b.mul(i, width)]), vector.as_pointer()), align=4) for i in steps]
        for _ in range(LANES.bit_length() - 1):  # so many perfect shuffles make a transpose
            pairs = zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
            rows = [b.shuffle_vector(*pair, ir.VectorType(_I32, LANES)(half)) for pair in pairs for half in halves]
        for i, row in enumerate(rows):
            b.store(row, b.bitcast(b.gep(first_column, [b.mul(stride, _I64(i))]), vector.as_pointer()), align=4)

    return types.void(source, types.UniTuple(types.intp, 2), target, index, types.intp), lowered(emit)


@instruction
def magnitude(_: Any, vector: Any) -> Any:
    """Absolute values."""
    return vector(vector), lowered(lambda e, value: e.call(f"fabs.{_suffix(vector)}", vector.llvm, value))


@instruction
def square_root(_: Any, vector: Any) -> Any:
    """Square roots."""
    return vector(vector), lowered(lambda e, value: e.call(f"sqrt.{_suffix(vector)}", vector.llvm, value))


@instruction
def pack(_: Any, vector: Any, mask: Any) -> Any:
    """The lanes that the mask chooses, moved to the front. What the other lanes hold is undefined."""

    def compress(e: Emitter, *values: Any) -> Any:
        name = f"experimental.vector.compress.{_suffix(vector)}"
        return e.call(name, vector.llvm, *values, vector.llvm(ir.Undefined))

    def permute(e: Emitter, value: Any, chosen: Any) -> Any:
        """AVX2 cannot compress, but it can permute 32-bit words as a table says."""
        words, row = ir.VectorType(_I32, 8), ir.VectorType(ir.IntType(8), 8)
        owners = [word * vector.width // 8 for word in range(8)]
        orders = [sorted(range(8), key=lambda word: ~bits >> owners[word] & 1) for bits in range(2**vector.width)]
        constant = ir.ArrayType(row, len(orders))([row(order) for order in orders])
        table = cgutils.global_constant(e.builder, "pack_orders", constant)
        order = e.builder.zext(e.builder.load(e.builder.gep(table, [_I64(0), e.bits(chosen)])), words)
        return e.builder.bitcast(e.call("x86.avx2.permd", words, e.builder.bitcast(value, words), order), vector.llvm)

    return vector(vector, mask), lowered(permute if LANES == 4 and "+avx2" in _FEATURES else compress)


@instruction
def count(_: Any, mask: Any) -> Any:
    """How many lanes of a mask are set."""
    return types.int64(mask), lowered(lambda e, value: e.builder.ctpop(e.bits(value)))


@instruction
def to_bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, the first lane in the lowest bit."""
    return types.int64(mask), lowered(lambda e, value: e.bits(value))


@instruction
def from_bits(_: Any, bits: Any, width: Any) -> Any:
    """The inverse of `to_bits`."""
    mask = Vector(types.boolean, width.literal_value)
    return mask(types.int64, width), lowered(
        lambda e, value, _: e.builder.bitcast(e.builder.trunc(value, ir.IntType(mask.width)), mask.llvm)
    )


@instruction
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    name, double = f"vector.reduce.fadd.{_suffix(vector)}", ir.DoubleType()
    return types.float64(vector), lowered(
        lambda e, value: e.call(name, double, double(-0.0), value, flags=("reassoc",))
    )


@instruction
def smallest(_: Any, vector: Any) -> Any:
    """The least lane. None may be NaN."""
    name = f"vector.reduce.fmin.{_suffix(vector)}"
    return types.float64(vector), lowered(lambda e, value: e.call(name, ir.DoubleType(), value, flags=("nnan", "nsz")))
