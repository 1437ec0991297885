//! The formats that keep several arrays under names.

use std::fs::File;
use std::io::{self, Cursor, Write};
use std::sync::atomic::AtomicBool;

use sarek::ScalarType::{self, BF16, F32, F64, U8};
use spoc_formats::{Array, Listed, Records, Values, npy, npz, safetensors};
use zip::write::SimpleFileOptions;

use crate::{GO_ON, doubles, element, elements, file_with, mutations, new_record, numbers, values, written};

type Writer = fn(&mut File, Option<File>, Option<&str>, Values, &AtomicBool) -> io::Result<()>;

struct Format {
    open: fn(File, Option<&str>, Records) -> io::Result<Array>,
    write: Writer,
}

const NPZ: Format = Format { open: npz::open, write: npz::write };
const SAFETENSORS: Format = Format { open: safetensors::open, write: safetensors::write };

impl Format {
    fn save(&self, old: Option<&[u8]>, name: Option<&str>, numbers: &[f64]) -> io::Result<Vec<u8>> {
        let (element, shape, data) = (element(F64), [1, numbers.len() as u64], doubles(numbers));
        written(|file| (self.write)(file, old.map(file_with), name, values(&element, &shape, &data), &GO_ON))
    }

    fn with(&self, arrays: &[(&str, &[f64])]) -> Vec<u8> {
        arrays
            .iter()
            .fold(None, |old: Option<Vec<u8>>, (name, numbers)| self.save(old.as_deref(), Some(name), numbers).ok())
            .unwrap()
    }

    fn load(&self, bytes: &[u8], name: Option<&str>) -> io::Result<Vec<f64>> {
        let mut array = (self.open)(file_with(bytes), name, &mut new_record)?;
        let ty = array.ty.clone();
        Ok(numbers(ty.scalar().unwrap_or(U8), &elements(&mut array, &ty, &GO_ON)?))
    }
}

fn listing(error: io::Error) -> Vec<String> {
    error.downcast::<Listed>().unwrap().lines
}

fn safetensors_file(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

/// An archive of one compressed entry.
fn deflated(entry: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(vec![]));
    zip.start_file("a.npy", SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated)).unwrap();
    zip.write_all(entry).unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_save_adds_or_replaces_one_array() {
    for format in [NPZ, SAFETENSORS] {
        let file = format.with(&[("a", &[1.0]), ("b", &[2.0, 3.0]), ("c", &[]), ("a", &[4.0, 5.0, 6.0])]);
        let found = ["a", "b", "c"].map(|name| format.load(&file, Some(name)).unwrap());
        assert_eq!(found, [vec![4.0, 5.0, 6.0], vec![2.0, 3.0], vec![]]);
        let lines = listing(format.load(&file, None).unwrap_err());
        assert_eq!(lines, ["`a`: float64, 1 × 3", "`b`: float64, 1 × 2", "`c`: float64, 1 × 0"]);
    }
}

#[test]
fn no_name_means_the_only_array() {
    for format in [NPZ, SAFETENSORS] {
        assert_eq!(format.load(&format.save(None, None, &[1.0]).unwrap(), Some("arr_0")).unwrap(), [1.0]);
        let replaced = format.save(Some(&format.with(&[("arr_0", &[1.0])])), None, &[2.0]).unwrap();
        assert_eq!(format.load(&replaced, None).unwrap(), [2.0]);
        let named = format.with(&[("w", &[1.0])]);
        assert_eq!(format.load(&named, None).unwrap(), [1.0]);
        assert!(format.save(Some(&named), None, &[2.0]).unwrap_err().to_string().contains("`~name` must say"));
        let of_two = format.with(&[("v", &[1.0]), ("w", &[1.0])]);
        assert!(format.save(Some(&of_two), None, &[2.0]).unwrap_err().to_string().contains("`~name` must say"));
    }
}

#[test]
fn a_wrong_name_finds_those_near_it_and_the_list_is_short() {
    let names: Vec<_> = (0..40).map(|layer| format!("model.h.{layer}.weight")).collect();
    let file = SAFETENSORS.with(&Vec::from_iter(names.iter().map(|name| (&**name, &[0.0][..]))));
    let error = |name| SAFETENSORS.load(&file, name).unwrap_err();
    for wrong in ["h.17.weight", "model.h.17.wieght", "base.model.h.17.weight"] {
        assert!(error(Some(wrong)).to_string().ends_with("did you mean `model.h.17.weight`?"), "{wrong}");
    }
    assert_eq!(listing(error(Some("h.3"))).len(), 11);
    let all = listing(error(None));
    assert!(all.len() == 25 && all[24].starts_with("and 16 more"), "{all:?}");
}

#[test]
fn a_narrow_type_loads_as_itself_or_widened_and_as_nothing_else() {
    let file =
        safetensors_file(r#"{"w":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}}"#, &[0xc0, 0x3f, 0x80, 0xbf]);
    let mut array = safetensors::open(file_with(&file), None, &mut new_record).unwrap();
    assert_eq!(array.ty.scalar(), Some(F32));
    assert_eq!(Vec::from_iter(ScalarType::ALL.into_iter().filter(|ty| array.loads_as(&element(*ty)))), [BF16, F32]);
    for ty in [BF16, F32] {
        assert_eq!(numbers(ty, &elements(&mut array, &element(ty).ty, &GO_ON).unwrap()), [1.5, -1.0]);
    }
}

#[test]
fn a_file_that_is_cut_short_is_neither_loaded_nor_overwritten() {
    for format in [NPZ, SAFETENSORS] {
        let whole = format.with(&[("a", &[1.0]), ("b", &[2.0])]);
        for cut in (1..whole.len()).map(|length| &whole[..length]) {
            let refusal = format.load(cut, Some("a")).unwrap_err().to_string();
            assert!(refusal.contains("cut short") || refusal.contains("does not start as"), "{refusal}");
            assert!(format.save(Some(cut), Some("c"), &[3.0]).unwrap_err().to_string().contains("was left as it is"));
        }
    }
}

#[test]
fn a_changed_byte_in_an_archive_is_refused_or_harmless() {
    let stored = NPZ.with(&[("a", &[1.0, 2.0])]);
    let entry = written(|file| npy::write(file, values(&element(F64), &[2], &doubles(&[1.0, 2.0])), &GO_ON)).unwrap();
    for changed in mutations(&stored).chain(mutations(&deflated(&entry))) {
        assert!(NPZ.load(&changed, None).ok().is_none_or(|found| found == [1.0, 2.0]));
    }
}

#[test]
fn a_header_that_lies_is_refused() {
    let refusal = |header: &str| SAFETENSORS.load(&safetensors_file(header, &[0; 8]), None).unwrap_err().to_string();
    let array =
        |shape: &str, end: u64| format!(r#"{{"w":{{"dtype":"F32","shape":{shape},"data_offsets":[0,{end}]}}}}"#);
    assert!(refusal(&array("[1000000000000]", 4_000_000_000_000)).contains("it is cut short"));
    assert!(refusal(&array("[1000000000000]", 8)).contains("its header is damaged"));
    assert!(refusal(&array("[4294967296,4294967296]", 8)).contains("its header is damaged"));
    assert!(refusal(&array("[1]", 4)).contains("it is too long"));
}

#[test]
fn an_entry_that_lies_about_its_size_is_refused_before_there_is_room_for_it() {
    let header = written(|file| npy::write(file, values(&element(U8), &[4_000_000_000], &[]), &GO_ON)).unwrap();
    let mut archive = deflated(&header);
    // The entry's size is 24 bytes into its record in the directory.
    let size = archive.windows(4).rposition(|own| own == b"PK\x01\x02").unwrap() + 24;
    archive[size..][..4].copy_from_slice(&(4_000_000_000 + header.len() as u32).to_le_bytes());
    let mut array = npz::open(file_with(&archive), None, &mut new_record).unwrap();
    assert!(array.confirm_size(&GO_ON).unwrap_err().to_string().starts_with("the array"));
}

#[test]
fn an_interrupt_ends_a_load_and_a_save() {
    let (stop, element) = (AtomicBool::new(true), element(F64));
    for format in [NPZ, SAFETENSORS] {
        let old = format.with(&[("a", &[1.0])]);
        let mut array = (format.open)(file_with(&old), None, &mut new_record).unwrap();
        assert_eq!(elements(&mut array, &element.ty, &stop).unwrap_err().to_string(), "interrupted");
        let saved = written(|file| {
            (format.write)(file, Some(file_with(&old)), Some("b"), values(&element, &[1], &[0; 8]), &stop)
        });
        assert_eq!(saved.unwrap_err().to_string(), "interrupted");
    }
}
