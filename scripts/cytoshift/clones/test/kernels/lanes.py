"""A numba type for eight numbers that are computed together, in one vector register.

The kernels take eight genes at a time, one in each lane. Genes share their cells, strata and clones, so even a loop
over the two cells that a clone has in a batch runs at the full width of the processor.

`Lanes` work with arithmetic, `abs`, `min`, `max`, `math.sqrt` and `math.log`, and mix with plain numbers. Comparing
them gives a `Mask`, for `&`, `|`, `where` and `any_of`. No lane ever affects another.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from cytoshift.compiled import inline_kernel, intrinsic

LANES = 8
Lanes: TypeAlias = Any
Mask: TypeAlias = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_CACHE_LINE = 64


def lane_array(*shape: int, dtype: type = np.float64) -> np.ndarray:
    """Zeros with a last axis for the lanes, placed so that no row straddles two cache lines."""
    size = math.prod(shape) * LANES * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    first = -raw.ctypes.data % _CACHE_LINE
    return raw[first : first + size].view(dtype).reshape(*shape, LANES)


class _LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, context: Any, other: Any) -> Any:
        """A sum may start as 0.0."""
        return self if isinstance(other, types.Number) else None


class _MaskType(types.Type):
    pass


_lanes, _mask = _LanesType("Lanes"), _MaskType("Mask")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_DOUBLES(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Any, operand: Any, result: Any, build: Callable[..., Any], arity: int = 2) -> None:
    """Teaches numba a function of lanes or masks. `build` takes LLVM's builder and the operands."""

    def of_two(left: Any, right: Any) -> Any:
        return result(operand, operand) if operand in (left, right) else None

    def of_one(value: Any) -> Any:
        return result(operand) if value == operand else None

    type_callable(function)(lambda context: of_two if arity == 2 else of_one)
    lower_builtin(function, *[type(operand)] * arity)(lambda context, builder, _, values: build(builder, *values))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(symbol, left, right), left, right)


def _llvm_function(name: str) -> Callable[..., Any]:
    def build(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), [value])

    return build


def _define_operations() -> None:
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            _define(function, _lanes, _lanes, getattr(ir.IRBuilder, instruction))
    for function, symbol in {operator.lt: "<", operator.gt: ">", operator.eq: "=="}.items():
        _define(function, _lanes, _mask, _comparison(symbol))
    for function, name in {abs: "fabs", math.sqrt: "sqrt", math.log: "log"}.items():
        _define(function, _lanes, _lanes, _llvm_function(name), arity=1)
    _define(operator.neg, _lanes, _lanes, ir.IRBuilder.fneg, arity=1)
    _define(min, _lanes, _lanes, _choice("<"))
    _define(max, _lanes, _lanes, _choice(">"))
    _define(operator.and_, _mask, _mask, ir.IRBuilder.and_)
    _define(operator.or_, _mask, _mask, ir.IRBuilder.or_)


_define_operations()


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""
    return _lanes(_lanes), lambda context, builder, _, values: values[0]


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _lanes(_mask, _lanes, _lanes), lambda context, builder, _, values: builder.select(*values)


@intrinsic
def any_of(typing: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(values[0], ir.IntType(LANES)))

    return types.boolean(_mask), build


@intrinsic
def in_lane(typing: Any, values: Any, lane: Any) -> Any:
    """One lane's number, or its truth in a mask."""
    result = types.boolean if values == _mask else types.float64
    return result(values, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, where the index leaves only the axis of lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored = _row(context, builder, signature, values)
        row = builder.load(pointer, align=1, typ=stored)
        if isinstance(array.dtype, types.Integer):
            return builder.sitofp(row, _DOUBLES)
        return builder.fpext(row, _DOUBLES)

    return _lanes(array, index), build


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index] = lanes`. An array of integers gets the whole part."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored = _row(context, builder, signature, values)
        convert = builder.fptosi if isinstance(array.dtype, types.Integer) else builder.fptrunc
        builder.store(convert(values[2], stored), pointer, align=1)

    return types.none(array, index, _lanes), build


@inline_kernel
def add(array: np.ndarray, index: Any, lanes: Lanes) -> None:
    """`array[index] += lanes`."""
    store(array, index, load(array, index) + lanes)


def _row(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The address and the LLVM type of an array's row of lanes."""
    array_type, index_type = signature.args[:2]
    if isinstance(index_type, types.Tuple | types.UniTuple):
        given = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type.types, strict=True))
    else:
        given = [(values[1], index_type)]
    if array_type.layout != "C" or array_type.ndim != len(given) + 1:
        raise TypeError(f"{index_type} does not choose a row of lanes in {array_type}.")
    indices = [context.cast(builder, index, kind, types.intp) for index, kind in given]
    array = context.make_array(array_type)(context, builder, values[0])
    shape = [*cgutils.unpack_tuple(builder, array.shape)[:-1], cgutils.intp_t(LANES)]
    first = cgutils.get_item_pointer2(context, builder, array.data, shape, None, "C", [*indices, cgutils.intp_t(0)])
    stored = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(first, stored.as_pointer()), stored
