"""The graph that every dialect is held in."""

from irt.ir.attributes import Symbol, TypedNumber, Verbatim, attribute_key, attribute_leaves, symbolic_sizes
from irt.ir.definition import DEFINITIONS, OpDefinition, Traits
from irt.ir.editing import Replacement, equal_ops, erase_dead, replacement_parts, substitute
from irt.ir.graph import Block, Op, Operand, Value, floating_ops, is_float
from irt.ir.module import ENTRY, FUNCTION_OPS, NAME, STATE, Function, Module, plain_name
from irt.ir.sharing import DistinctWeights
from irt.ir.types import (
    BF16,
    BOOL,
    DTYPES,
    DYNAMIC,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    STRING,
    U8,
    U16,
    U32,
    U64,
    Array,
    DType,
    OpaqueType,
    StateType,
    TensorType,
    Type,
    checked_type,
    fits,
    map_sizes,
    sizes_in,
    spell_type,
    without_names,
)  # fmt: skip
from irt.ir.weights import SMALL, ArrayWeight, DerivedWeight, ParameterWeight, UnknownWeight, Weight
from irt.location import UNKNOWN_LOCATION, FileLocation, Location
from irt.shapes import Dim, Shape, SymDim

__all__ = [
    "BF16", "BOOL", "DEFINITIONS", "DTYPES", "DYNAMIC", "ENTRY", "F16", "F32", "F64", "FUNCTION_OPS", "I8", "I16",
    "I32", "I64", "INDEX", "NAME", "SMALL", "STATE", "STRING", "U8", "U16", "U32", "U64", "UNKNOWN_LOCATION", "Array",
    "ArrayWeight", "Block", "DType", "DerivedWeight", "Dim", "DistinctWeights", "FileLocation", "Function", "Location",
    "Module", "Op", "OpDefinition", "OpaqueType", "Operand", "ParameterWeight", "Replacement", "Shape", "StateType",
    "SymDim", "Symbol", "TensorType", "Traits", "Type", "TypedNumber", "UnknownWeight", "Value", "Verbatim", "Weight",
    "attribute_key", "attribute_leaves", "checked_type", "equal_ops", "erase_dead", "fits", "floating_ops", "is_float",
    "map_sizes", "plain_name", "replacement_parts", "sizes_in", "spell_type", "substitute", "symbolic_sizes",
    "without_names",
]  # fmt: skip
