//! DLPack, the protocol by which Python's libraries share arrays.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use sarek::ScalarType::{self, *};
use spoc_magics::guest::ElementType;
use spoc_runtime::Side;

use crate::handle::{Layout, Token};

const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
pub const HOST: i32 = 1;
pub const CUDA: i32 = 2;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const COMPLEX: u8 = 5;

#[rustfmt::skip]
const CODES: [(ScalarType, u8); 13] = [
    (I8, 0), (I16, 0), (I32, 0), (I64, 0), (U8, 1), (U16, 1), (U32, 1), (U64, 1), (F16, 2), (F32, 2), (F64, 2), (BF16, 4), (Bool, 6),
];

#[repr(C)]
pub struct Tensor {
    data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Managed {
    tensor: Tensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Versioned),
    flags: u64,
    tensor: Tensor,
}

/// The functions in C that a library may offer, in `__dlpack_c_exchange_api__`.
#[repr(C)]
pub struct Exchange {
    pub version: [u32; 2],
    _others: [usize; 4],
    pub describe: Option<unsafe extern "C" fn(*mut ffi::PyObject, *mut Tensor) -> c_int>,
    pub current_stream: unsafe extern "C" fn(i32, i32, *mut u64) -> c_int,
}

impl Tensor {
    fn sizes_at(&self, start: *const i64) -> &[i64] {
        if self.rank <= 0 || start.is_null() {
            return &[];
        }
        // SAFETY: the protocol gives `rank` of them, which last as long as the tensor.
        unsafe { std::slice::from_raw_parts(start, self.rank as usize) }
    }

    pub fn shape(&self) -> &[i64] {
        self.sizes_at(self.shape)
    }

    pub fn address(&self) -> u64 {
        if self.data.is_null() { 0 } else { self.data as u64 + self.byte_offset }
    }

    pub fn is_dense(&self) -> bool {
        let mut axes = self.shape().iter().zip(self.sizes_at(self.strides)).rev().filter(|(size, _)| **size != 1);
        axes.try_fold(1, |wanted: i64, (size, stride)| (*stride == wanted).then(|| wanted.saturating_mul(*size)))
            .is_some()
    }

    pub fn scalar_type(&self) -> Option<ScalarType> {
        let is_it =
            |(ty, code): &(ScalarType, u8)| (*code, ty.bytes() * 8, 1) == (self.code, self.bits.into(), self.lanes);
        CODES.into_iter().find(is_it).map(|(ty, _)| ty)
    }
}

/// The address, the device's type and number, the shape, the elements' name, whether it is dense, and whether it can be
/// written if the capsule says.
type Reading = (u64, (i32, i32), Vec<i64>, String, bool, Option<bool>);

/// Leaves the capsule unused, so that it goes on owning the array.
#[pyfunction]
pub fn read_capsule(capsule: &Bound<PyAny>) -> PyResult<Reading> {
    // SAFETY: a capsule of one of these names holds that struct. The first member of a versioned one never changes.
    let (tensor, flags) = unsafe {
        if ffi::PyCapsule_IsValid(capsule.as_ptr(), PLAIN.as_ptr()) == 1 {
            (&(*ffi::PyCapsule_GetPointer(capsule.as_ptr(), PLAIN.as_ptr()).cast::<Managed>()).tensor, None)
        } else {
            let own = ffi::PyCapsule_GetPointer(capsule.as_ptr(), VERSIONED.as_ptr()).cast::<Versioned>();
            let own = own.as_ref().ok_or_else(|| PyErr::fetch(capsule.py()))?;
            if own.version[0] != 1 {
                return Err(PyBufferError::new_err(format!("it has version {} of DLPack, and not 1", own.version[0])));
            }
            (&own.tensor, Some(own.flags))
        }
    };
    let name = match tensor.scalar_type() {
        Some(ty) => ty.name().into(),
        None if (tensor.code, tensor.lanes) == (COMPLEX, 1) => format!("complex{}", tensor.bits),
        None => format!("{}-bit code {} of DLPack", tensor.bits, tensor.code),
    };
    let is_writable = flags.map(|flags| flags & (READ_ONLY | IS_COPIED) == 0);
    Ok((
        tensor.address(),
        (tensor.device_type, tensor.device_id),
        tensor.shape().into(),
        name,
        tensor.is_dense(),
        is_writable,
    ))
}

/// What an exported tensor points to.
struct Exported {
    _token: Arc<Token>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

fn code_and_bits(element: &ElementType) -> Option<(u8, u8)> {
    match element {
        ElementType::Scalar(ty) => {
            CODES.iter().find(|(own, _)| own == ty).map(|(_, code)| (*code, ty.bytes() as u8 * 8))
        }
        ElementType::Record(fields) => match &fields[..] {
            [(re, ElementType::Scalar(ty @ (F32 | F64))), (im, ElementType::Scalar(same))]
                if re == "re" && im == "im" && ty == same =>
            {
                Some((COMPLEX, ty.bytes() as u8 * 16))
            }
            _ => None,
        },
        ElementType::Tuple(_) => None,
    }
}

unsafe extern "C" fn delete_plain(own: *mut Managed) {
    // SAFETY: `capsule` boxed both, and the protocol calls this once.
    drop(unsafe { Box::from_raw(Box::from_raw(own).context.cast::<Exported>()) });
}

unsafe extern "C" fn delete_versioned(own: *mut Versioned) {
    // SAFETY: as in `delete_plain`.
    drop(unsafe { Box::from_raw(Box::from_raw(own).context.cast::<Exported>()) });
}

/// A library that takes the tensor renames the capsule, and calls the deleter itself.
unsafe extern "C" fn delete_if_unused(capsule: *mut ffi::PyObject) {
    // SAFETY: the name says which struct it holds.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, PLAIN.as_ptr()) == 1 {
            delete_plain(ffi::PyCapsule_GetPointer(capsule, PLAIN.as_ptr()).cast());
        } else if ffi::PyCapsule_IsValid(capsule, VERSIONED.as_ptr()) == 1 {
            delete_versioned(ffi::PyCapsule_GetPointer(capsule, VERSIONED.as_ptr()).cast());
        }
    }
}

pub fn capsule<'py>(
    py: Python<'py>,
    layout: &Layout,
    token: Arc<Token>,
    is_versioned: bool,
    is_a_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (Some((code, bits)), Some(address)) = (layout.element.as_ref().and_then(code_and_bits), layout.address) else {
        return Err(PyBufferError::new_err(
            "DLPack has no records or tuples; `numpy.asarray` gives a structured array",
        ));
    };
    if !address.is_writable && !is_versioned {
        return Err(PyBufferError::new_err("this vector is read-only, which only version 1 of DLPack can say"));
    }
    let shape: Vec<_> = layout.sizes.axes().iter().map(|size| *size as i64).collect();
    let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
    let exported = Box::new(Exported { _token: token, shape, strides });
    let (device_type, device_id) = if let Side::Cuda(index) = address.side { (CUDA, index as i32) } else { (HOST, 0) };
    let (data, rank, shape, strides) =
        (address.start as *mut c_void, exported.shape.len() as i32, exported.shape.as_ptr(), exported.strides.as_ptr());
    let tensor = Tensor { data, device_type, device_id, rank, code, bits, lanes: 1, shape, strides, byte_offset: 0 };
    let context = Box::into_raw(exported).cast();
    let flags = if address.is_writable { 0 } else { READ_ONLY } | if is_a_copy { IS_COPIED } else { 0 };
    let (pointer, name) = match is_versioned {
        true => (
            Box::into_raw(Box::new(Versioned { version: [1, 0], context, deleter: delete_versioned, flags, tensor }))
                .cast(),
            VERSIONED,
        ),
        false => (Box::into_raw(Box::new(Managed { tensor, context, deleter: delete_plain })).cast(), PLAIN),
    };
    // SAFETY: the name is static, and the destructor suits it.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(pointer, name.as_ptr(), Some(delete_if_unused))) }
}
