"""Processor instructions that numba does not reach by itself, written as portable LLVM."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # its stubs expect callers to pass the typing context
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _constant(value: int) -> Any:
    return ir.Constant(_I64, value)


def _pick(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _compare(builder: Any, operator: str, vector: Any, value: Any) -> Any:
    """Return one bit per lane."""
    lanes = vector.type.count
    first = builder.insert_element(ir.Constant(vector.type, None), value, _I32(0))
    truth = builder.icmp_signed(operator, vector, _pick(builder, first, first, [0] * lanes))
    return builder.zext(builder.bitcast(truth, ir.IntType(lanes)), _I64)


def _squeeze(builder: Any, bits: Any) -> Any:
    """Drop every fourth of 36 bits."""

    def close_up(bits: Any, stay: int, move: int, by: int) -> Any:
        moved = builder.lshr(builder.and_(bits, _constant(move)), _constant(by))
        return builder.or_(builder.and_(bits, _constant(stay)), moved)

    bits = close_up(bits, 0x7_0707_0707, 0x7070_7070, 1)
    bits = close_up(bits, 0x7_003F_003F, 0x3F00_3F00, 2)
    bits = close_up(bits, 0x7_0000_0FFF, 0x0FFF_0000, 4)
    return close_up(bits, 0xFF_FFFF, 0x7_0000_0000, 8)


def _cube_test(operator: str) -> Any:
    """Make `test(array, centre, row, plane, value)`: a bit for each cell of a 3x3x3 cube, in C order.

    The array is flat, of integers, with the strides `row` and `plane`. It is read one cell past the cube.
    """

    def typer(_: Any, array: Any, centre: Any, row: Any, plane: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            data = context.make_array(array)(context, builder, args[0]).data
            at, dy, dz = (context.cast(builder, args[i], signature.args[i], types.int64) for i in (1, 2, 3))
            wanted = context.cast(builder, args[4], value, array.dtype)
            quad = ir.VectorType(context.get_data_type(array.dtype), 4)

            def load(z: int, y: int) -> Any:
                shift = builder.add(builder.mul(dz, _constant(z)), builder.mul(dy, _constant(y)))
                start = builder.gep(data, [builder.add(builder.add(at, shift), _constant(-1))])
                return builder.load(builder.bitcast(start, quad.as_pointer()), align=1)

            *rows, last = (load(z, y) for z in (-1, 0, 1) for y in (-1, 0, 1))
            while len(rows) > 1:
                lanes = list(range(2 * rows[0].type.count))
                rows = [_pick(builder, a, b, lanes) for a, b in zip(rows[::2], rows[1::2], strict=True)]
            low, high = (_compare(builder, operator, vector, wanted) for vector in (rows[0], last))
            return _squeeze(builder, builder.or_(low, builder.shl(high, _constant(32))))

        return types.int64(array, centre, row, plane, value), generate

    return intrinsic(typer)


cube_equal = _cube_test("==")
cube_above = _cube_test(">")


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit; there must be one."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load an element of a flat array into the cache."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # for reading, to keep, data

    return types.void(array, types.int64), generate
