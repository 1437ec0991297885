//! Parquet and Arrow. The Python tests have the files of other programs, with their compressions and missing values.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicBool;

use sarek::ScalarType::{self, F16, F32, F64, I64, U8, U64};
use spoc_formats::columnar::{Request, Table, arrow, parquet};
use spoc_formats::{ArrowForm, Values};

use crate::{GO_ON, doubles, element, extremes, file_with, mutations, numbers, values, written};

struct Format {
    read: fn(File, &Request) -> io::Result<Table>,
    write: fn(&mut File, Values, &AtomicBool) -> io::Result<()>,
}

const PARQUET: Format = Format { read: parquet::read, write: parquet::write };
const ARROW: Format =
    Format { read: arrow::read, write: |file, values, stop| arrow::write(file, ArrowForm::File, values, stop) };
const STREAM: Format =
    Format { read: arrow::read, write: |file, values, stop| arrow::write(file, ArrowForm::Stream, values, stop) };

fn request(ty: ScalarType) -> Request<'static> {
    Request { ty, columns: &[], names: None, most_bytes: 1 << 20, interrupt: &GO_ON }
}

impl Format {
    fn save(&self, ty: ScalarType, shape: &[u64], data: &[u8]) -> Vec<u8> {
        written(|file| (self.write)(file, values(&element(ty), shape, data), &GO_ON)).unwrap()
    }

    /// Returns the values and the notes.
    fn load(&self, bytes: &[u8], request: &Request) -> Result<(Vec<u8>, String), String> {
        let table = (self.read)(file_with(bytes), request).map_err(|error| error.to_string())?;
        let mut data = vec![0; (table.rows * table.cols) as usize * request.ty.bytes()];
        table.write_rows(&mut data, &GO_ON).unwrap();
        Ok((data, table.notes.concat()))
    }
}

#[test]
fn every_type_reads_back_the_same() {
    for format in [PARQUET, ARROW, STREAM] {
        for (ty, data) in ScalarType::ALL.map(|ty| (ty, extremes(ty))) {
            let file = format.save(ty, &[(data.len() / ty.bytes() / 2) as u64, 2], &data);
            assert_eq!(format.load(&file, &request(ty)), Ok((data, String::new())), "{ty}");
        }
        assert_eq!(format.load(&format.save(F32, &[0, 3], &[]), &request(F32)), Ok((vec![], String::new())));
    }
}

#[test]
fn leading_axes_become_rows_and_columns_come_as_asked() {
    let columns = ["3".into(), "1".into()];
    for format in [PARQUET, ARROW] {
        let file = format.save(F64, &[2, 1, 3], &doubles(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
        let (data, _) = format.load(&file, &Request { columns: &columns, ..request(U8) }).unwrap();
        assert_eq!(data, [3, 1, 6, 4]);
    }
}

#[test]
fn a_short_number_has_a_note_only_if_a_digit_is_lost() {
    let note = |values: &[f64]| {
        let file = PARQUET.save(F64, &[values.len() as u64], &doubles(values));
        PARQUET.load(&file, &request(F32)).unwrap().1
    };
    assert_eq!(note(&[12.34, -0.001, 12345.67, 3e-30, 1e20, 0.33333334]), "");
    for lost in [0.0009765629, 16777217.0, 1000000.01, 1e-46] {
        assert!(note(&[lost]).contains("more digits than `float32` holds"), "{lost}");
    }
}

#[test]
fn no_digit_is_lost_in_silence() {
    let of_floats = ARROW.save(F64, &[3], &doubles(&[0.1, 70000.0, 0.123456789]));
    let (data, note) = ARROW.load(&of_floats, &request(F32)).unwrap();
    assert_eq!(numbers(F32, &data)[1], 70000.0);
    assert!(note.contains("as in 0.123456789 in row 3 of column `1`; annotate it as a `float64 vector`"), "{note}");
    assert_eq!(
        ARROW.load(&of_floats, &request(F16)).unwrap_err(),
        "row 2 has `70000` in column `1`, which is no `float16`; annotate it as a `float64 vector`"
    );
    assert_eq!(
        ARROW.load(&of_floats, &request(I64)).unwrap_err(),
        "row 1 has `0.1` in column `1`, which is no `int64`"
    );

    let of_integers = PARQUET.save(U64, &[1], &(1_u64 << 63 | 1).to_le_bytes());
    for ty in [F32, F64] {
        assert!(PARQUET.load(&of_integers, &request(ty)).unwrap().1.contains("as in 9223372036854775809 in row 1"));
    }
    assert!(PARQUET.load(&of_integers, &request(I64)).unwrap_err().contains("which is no `int64`"));
}

#[test]
fn every_truncation_is_refused_or_noted() {
    for format in [PARQUET, ARROW, STREAM] {
        let whole = format.save(F64, &[2], &doubles(&[1.0, 2.0]));
        for length in 0..whole.len() {
            let said = format.load(&whole[..length], &request(F64)).map_or_else(|refusal| refusal, |(_, note)| note);
            assert!(said.contains("cut short") || said.contains("does not start as"), "{length} bytes: {said}");
        }
    }
}

#[test]
fn no_changed_byte_makes_a_table_larger() {
    for format in [PARQUET, ARROW, STREAM] {
        let whole = format.save(F64, &[2, 2], &doubles(&[1.0, 2.0, 3.0, 4.0]));
        for changed in mutations(&whole) {
            assert!(format.load(&changed, &request(F64)).ok().is_none_or(|(data, _)| data.len() <= 32));
        }
    }
}

#[test]
fn a_deep_schema_does_not_overflow_the_stack() {
    // After the version comes a list of 2^17 elements, each a required group called `g` with one child.
    let footer = [b"\x15\x02\x19\xfc\x80\x80\x08".to_vec(), b"\x35\x00\x18\x01g\x15\x02\x00".repeat(1 << 17)].concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_eq!(PARQUET.load(&file, &request(F32)).unwrap_err(), "its columns nest more than 100 deep");
}

#[test]
fn a_table_that_memory_cannot_hold_is_refused_and_an_interrupt_ends_a_read() {
    let stop = AtomicBool::new(true);
    for format in [PARQUET, ARROW] {
        let file = format.save(U8, &[100], &[0; 100]);
        assert!(
            format
                .load(&file, &Request { most_bytes: 399, ..request(F32) })
                .unwrap_err()
                .contains("100 rows of 1 column")
        );
        assert_eq!(format.load(&file, &Request { interrupt: &stop, ..request(F32) }).unwrap_err(), "interrupted");
    }
}
