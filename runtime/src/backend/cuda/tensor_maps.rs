//! Describes vectors to TMA, the engine that moves tiles on Hopper.

use cudarc::driver::sys::{
    CUdeviceptr, CUtensorMapDataType as DataType, CUtensorMapFloatOOBfill as Fill, CUtensorMapInterleave as Interleave,
    CUtensorMapL2promotion as Promotion, CUtensorMapSwizzle as Swizzle,
};
use sarek::Scalar;
use sarek::ir::{Expr, TensorMap};

use super::driver::cu;
use crate::backend::Outcome;
use crate::protocol::Failure;

#[repr(C, align(128))]
pub struct Encoded(pub [u8; 128]);

/// `vector` is the address that the kernel is given, and `parameters` are its scalars.
pub fn encode(map: &TensorMap, vector: CUdeviceptr, parameters: &[Scalar]) -> Outcome<Encoded> {
    let unknown = || Failure::Fatal("a tensor map's size is not among the launch's arguments".into());
    let value = |expr: &Expr| expr.at_launch(parameters).map(|own| own.to_i64() as u64).ok_or_else(unknown);
    let (bytes, [columns, rows, matrices]) = (u64::from(map.element_bytes), map.sizes.each_ref().map(value));
    // A rank's memory may start after the vector does, which makes this offset negative.
    let (start, sizes) = (vector.wrapping_add(value(&map.start)?.wrapping_mul(bytes)), [columns?, rows?, matrices?]);
    let strides = [sizes[0] * bytes, sizes[0] * sizes[1] * bytes];

    // TMA only moves bits, so the width of an element is all that it needs of its type.
    let ty = match bytes {
        1 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let swizzle = match map.piece[0] * map.element_bytes {
        128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        _ => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let (piece, steps, mut encoded) = ([map.piece[0], map.piece[1], 1], [1; 3], Encoded([0; 128]));
    cu!(cuTensorMapEncodeTiled(
        (&raw mut encoded).cast(),
        ty,
        3,
        start as *mut _,
        sizes.as_ptr(),
        strides.as_ptr(),
        piece.as_ptr(),
        steps.as_ptr(),
        Interleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
        swizzle,
        Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
    ))?;
    Ok(encoded)
}
