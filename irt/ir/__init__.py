"""The graph that every dialect is held in."""

from irt.ir.attributes import Symbol, Verbatim, attribute_key, attribute_leaves
from irt.ir.editing import Replacement, equal_ops, erase_dead, replacement_parts, substitute
from irt.ir.graph import Block, Op, Operand, Traits, Value, floating_ops
from irt.ir.module import ENTRY, FUNCTION_OPS, NAME, STATE, Function, Module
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
    Shape,
    StateType,
    TensorType,
    Type,
    refines,
)  # fmt: skip
from irt.ir.weights import SMALL, ArrayWeight, DerivedWeight, ParameterWeight, UnknownWeight, Weight
from irt.location import UNKNOWN_LOCATION, FileLocation, Location

__all__ = [
    "BF16", "BOOL", "DTYPES", "DYNAMIC", "ENTRY", "F16", "F32", "F64", "FUNCTION_OPS", "I8", "I16", "I32", "I64",
    "INDEX", "NAME", "SMALL", "STATE", "STRING", "U8", "U16", "U32", "U64", "UNKNOWN_LOCATION",
    "Array", "ArrayWeight", "Block", "DType", "DerivedWeight", "FileLocation", "Function", "Location", "Module", "Op",
    "OpaqueType", "Operand", "ParameterWeight", "Replacement",
    "Shape", "StateType", "Symbol", "TensorType", "Traits", "Type", "UnknownWeight", "Value",
    "Verbatim", "Weight", "attribute_key", "attribute_leaves", "equal_ops", "erase_dead", "floating_ops", "refines",
    "replacement_parts", "substitute",
]  # fmt: skip
