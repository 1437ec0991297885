"""Sarek's number types in NumPy, and a way to move each through a .npy file of `int64`s, bit for bit."""

import ml_dtypes
import numpy as np

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NARROW_FLOATS = ["float16", "bfloat16"]
FLOATS = [*NARROW_FLOATS, "float32", "float64"]
NUMBERS = INTEGERS + FLOATS


def dtype(type: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if type == "bfloat16" else type)


def same_width(type: str) -> str:
    return f"int{8 * dtype(type).itemsize}"


def to_bits(values: np.ndarray) -> np.ndarray:
    return values.view(same_width(values.dtype.name)).astype(np.int64)


def from_bits(bits: np.ndarray, type: str) -> np.ndarray:
    return bits.astype(same_width(type)).view(dtype(type))


def to_bits_in_sarek(value: str, type: str) -> str:
    if type == "bool":
        return f"int64 (int_of_bool ({value}))"
    return f"int64 (bits_of_float ({value}) : {same_width(type)})" if type in FLOATS else f"int64 ({value})"


def from_bits_in_sarek(bits: str, type: str) -> str:
    return f"(float_of_bits ({same_width(type)} {bits}) : {type})" if type in FLOATS else f"({type} {bits})"
