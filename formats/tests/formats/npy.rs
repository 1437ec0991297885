use std::io;
use std::sync::atomic::AtomicBool;

use sarek::ScalarType;
use sarek::types::Type;
use spoc_formats::{Array, npy};

use crate::{GO_ON, doubles, element, elements, file_with, new_record, numbers, values, written};

fn read(bytes: &[u8], is_interrupted: bool) -> io::Result<(Array, Vec<u8>)> {
    let mut array = npy::open(file_with(bytes), "row", &mut new_record)?;
    let ty = array.ty.clone();
    let data = elements(&mut array, &ty, &AtomicBool::new(is_interrupted))?;
    Ok((array, data))
}

/// A file of version 1.
fn npy_file(descr: &str, is_column_major: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_column_major { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn refusal(bytes: &[u8]) -> String {
    read(bytes, false).err().unwrap().to_string()
}

#[test]
fn what_is_written_reads_back() {
    let (ty, data) = (Type::Scalar(ScalarType::F64), doubles(&[1.5, -0.0, f64::NAN, f64::MAX, 5e-324, 6.0]));
    for shape in [vec![6], vec![2, 3], vec![6, 1], vec![1, 2, 1, 3]] {
        let bytes = written(|file| npy::write(file, values(&element(ScalarType::F64), &shape, &data), &GO_ON)).unwrap();
        assert_eq!((bytes.len() - data.len()) % 64, 0, "NumPy aligns the data");
        let (file, found) = read(&bytes, false).unwrap();
        assert_eq!((file.ty, file.shape, found), (ty.clone(), shape, data.clone()));
    }
}

#[test]
fn columns_are_turned_into_rows() {
    let bytes = npy_file("'<f8'", true, "(2, 3)", &doubles(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]));
    assert_eq!(numbers(ScalarType::F64, &read(&bytes, false).unwrap().1), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
}

#[test]
fn big_endian_numbers_keep_their_values() {
    let (file, data) = read(&npy_file("'>i4'", false, "(2,)", &[0, 0, 1, 2, 255, 255, 255, 254]), false).unwrap();
    assert_eq!((file.ty, numbers(ScalarType::I32, &data)), (Type::Scalar(ScalarType::I32), vec![258.0, -2.0]));
}

#[test]
fn packed_records_get_the_padding_of_c() {
    let (file, data) =
        read(&npy_file("[('tag', '|u1'), ('count', '<i4')]", false, "(1,)", &[7, 9, 0, 0, 0]), false).unwrap();
    let fields: Vec<_> = file.ty.declared().unwrap().members.iter().map(|member| &*member.name).collect();
    assert_eq!((fields, data), (vec!["tag", "count"], vec![7, 0, 0, 0, 9, 0, 0, 0]));
}

#[test]
fn every_truncation_is_refused() {
    let whole = npy_file("'<f8'", false, "(2,)", &doubles(&[1.0, 2.0]));
    assert!(read(&whole, false).is_ok());
    for length in 0..whole.len() {
        let refusal = refusal(&whole[..length]);
        assert!(refusal.contains("cut short") || refusal.contains("does not start as"), "{length} bytes: {refusal}");
    }
}

#[test]
fn a_header_that_lies_is_refused_before_anything_is_allocated() {
    assert!(refusal(&npy_file("'<f8'", false, "(1000000000, 1000000000)", &[])).contains("it is cut short"));
    assert!(refusal(&npy_file("'|O'", false, "(1,)", &[0; 8])).contains("Python objects"));
}

#[test]
fn an_interrupt_ends_a_read() {
    let interrupted = read(&npy_file("'<f8'", false, "(1,)", &[0; 8]), true);
    assert_eq!(interrupted.err().unwrap().to_string(), "interrupted");
}
