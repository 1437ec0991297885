//! Each format, from bytes to values and back. The Python tests compare them with the libraries that define them.

mod archives;
mod columnar;
mod files;
mod npy;
mod pictures;
mod tables;

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::atomic::AtomicBool;

use sarek::element::Element;
use sarek::types::{Declared, Member, Type};
use sarek::{Name, Scalar, ScalarType};
use spoc_formats::{Array, Paging, Values};

/// An interrupt flag that is never raised.
static GO_ON: AtomicBool = AtomicBool::new(false);

/// A file that has these bytes, open at its start.
fn file_with(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    file
}

/// The bytes that a writer puts in a file.
fn written(write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (file_with(b""), vec![]);
    write(&mut file)?;
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(bytes)
}

fn element(ty: ScalarType) -> Element {
    Element::new(&Type::Scalar(ty))
}

fn numbers(ty: ScalarType, bytes: &[u8]) -> Vec<f64> {
    bytes.chunks(ty.bytes()).map(|own| Scalar::read(ty, own).to_f64()).collect()
}

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn values<'a>(element: &'a Element, shape: &'a [u64], bytes: &'a [u8]) -> Values<'a> {
    Values { element, shape, bytes }
}

fn new_record(name: Name, members: Vec<Member>) -> Type {
    Type::Declared(Declared::new(name, false, members))
}

/// Reads an array as the type `ty`. Pages are tiny here, so that a few elements are read in several pieces.
fn elements(array: &mut Array, ty: &Type, interrupt: &AtomicBool) -> io::Result<Vec<u8>> {
    array.confirm_size(interrupt)?;
    let element = Element::new(ty);
    let mut data = vec![0; array.length as usize * element.size];
    array.read_into(&mut data, &element, Paging { page_bytes: 16, prepare: |_| {} }, interrupt)?;
    Ok(data)
}

/// Four values of a type. For an integer they include its bounds, and for a float its least positive value.
fn extremes(ty: ScalarType) -> Vec<u8> {
    let values = if ty.is_float() {
        [Scalar { ty, bits: 1 }, Scalar::below_one(ty), Scalar::float(ty, -0.0), Scalar::float(ty, f64::INFINITY)]
    } else {
        [ty.bounds().0, ty.bounds().1, 0, 1].map(|value| Scalar::integer(ty, value as i64))
    };
    values.iter().flat_map(|value| value.bits.to_le_bytes().into_iter().take(ty.bytes())).collect()
}

/// Copies of a file, each with one byte changed.
fn mutations(whole: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..whole.len())
        .flat_map(move |at| [1, 0x7f, 0xff].map(|bits| [&whole[..at], &[whole[at] ^ bits], &whole[at + 1..]].concat()))
}
