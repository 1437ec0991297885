//! The .safetensors files of Hugging Face: a header in JSON, and then the elements of each array.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use sarek::ScalarType;

use crate::array::{Array, Item, Records, Source, Values, complex_part};
use crate::error::{invalid, refusal};
use crate::listing::{self, cannot_keep, described, quoted_name};
use crate::stream::{self, Interruptible};

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;
/// The key under which the header keeps the file's own remarks.
const METADATA_KEY: &str = "__metadata__";

fn dtype(ty: ScalarType) -> Dtype {
    match ty {
        ScalarType::Bool => Dtype::BOOL,
        ScalarType::I8 => Dtype::I8,
        ScalarType::U8 => Dtype::U8,
        ScalarType::I16 => Dtype::I16,
        ScalarType::U16 => Dtype::U16,
        ScalarType::I32 => Dtype::I32,
        ScalarType::U32 => Dtype::U32,
        ScalarType::I64 => Dtype::I64,
        ScalarType::U64 => Dtype::U64,
        ScalarType::F16 => Dtype::F16,
        ScalarType::BF16 => Dtype::BF16,
        ScalarType::F32 => Dtype::F32,
        ScalarType::F64 => Dtype::F64,
    }
}

fn scalar_type(info: &TensorInfo) -> Option<ScalarType> {
    ScalarType::ALL.into_iter().find(|ty| dtype(*ty) == info.dtype)
}

fn shape(info: &TensorInfo) -> Vec<u64> {
    info.shape.iter().map(|size| *size as u64).collect()
}

fn describe(info: &TensorInfo) -> String {
    described(&scalar_type(info).map_or_else(|| info.dtype.to_string(), |ty| ty.to_string()), &shape(info))
}

struct Header {
    file: File,
    data_start: u64,
    metadata: Metadata,
    /// The arrays, in the order of their names.
    names: Vec<String>,
    arrays: Vec<TensorInfo>,
}

impl Header {
    /// The crate's own reader wants the whole file in memory, so only its parser and its checks are used.
    fn read(file: File) -> io::Result<Header> {
        let (mut start, file_bytes) = ([0; 9], file.metadata()?.len());
        let is_whole = file.read_exact_at(&mut start, 0).is_ok();
        let [length @ .., first] = start;
        let length = u64::from_le_bytes(length);
        if !is_whole || length > LONGEST_HEADER || first != b'{' && !first.is_ascii_whitespace() {
            return invalid("it does not start as a .safetensors file does");
        } else if length > file_bytes - 8 {
            return invalid(format!("it is cut short: its header needs {length} bytes, and it has {}", file_bytes - 8));
        }

        let mut text = vec![0; length as usize];
        file.read_exact_at(&mut text, 8)?;
        let metadata: Metadata =
            serde_json::from_slice(&text).map_err(|error| refusal("its header is damaged", error))?;
        let (promised, present) = (metadata.data_len() as u64, file_bytes - 8 - length);
        if promised != present {
            let fault = if promised > present { "cut short" } else { "too long" };
            return invalid(format!("it is {fault}: its arrays need {promised} bytes of data, and it has {present}"));
        }
        let mut arrays: Vec<_> = metadata.tensors().into_iter().map(|(name, info)| (name, info.clone())).collect();
        arrays.sort_by(|a, b| a.0.cmp(&b.0));
        let (names, arrays) = arrays.into_iter().unzip();
        Ok(Header { file, data_start: 8 + length, metadata, names, arrays })
    }
}

/// Finds the array called `name`, or the only one. Only the file's header is read.
pub fn open(file: File, name: Option<&str>, records: Records) -> io::Result<Array> {
    let Header { file, data_start, names, arrays, .. } = Header::read(file)?;
    let at = listing::to_load(&names, name, |at| describe(&arrays[at]))?;
    let (info, mut item) = (&arrays[at], Item::default());
    let ty = match (scalar_type(info), info.dtype) {
        (Some(own), _) => item.add_number(own, false),
        (None, Dtype::C64) => item.add_complex(ScalarType::F32, false, records),
        (None, other) => {
            return invalid(format!("its array {} is {other}, which Sarek has no type for", quoted_name(&names[at])));
        }
    };
    let (start, end) = info.data_offsets;
    let (source, length) = (Source::File(file, data_start + start as u64), ((end - start) / item.bytes) as u64);
    Ok(Array { source, item, is_column_major: false, ty, shape: shape(info), length })
}

fn new_array(values: Values) -> io::Result<TensorInfo> {
    let ty = &values.element.ty;
    let complex = (complex_part(ty) == Some(ScalarType::F32)).then_some(Dtype::C64);
    let Some(dtype) = ty.scalar().map(dtype).or(complex) else {
        return invalid(format!("this format holds numbers, and these elements are `{ty}`; save them as .npz"));
    };
    let shape = values.shape.iter().map(|size| *size as usize).collect();
    Ok(TensorInfo { dtype, shape, data_offsets: (0, values.bytes.len()) })
}

/// Writes the file `old` to `file`, with one array added or replaced. The other arrays and the metadata are kept.
pub fn write(
    file: &mut File,
    old: Option<File>,
    name: Option<&str>,
    values: Values,
    interrupt: &AtomicBool,
) -> io::Result<()> {
    let added = new_array(values)?;
    let old = old.map(Header::read).transpose().or_else(cannot_keep)?;
    let (names, arrays) = old.as_ref().map_or((&[][..], &[][..]), |old| (&old.names, &old.arrays));
    let name = listing::to_save(names, name, |at| describe(&arrays[at]))?;
    if name == METADATA_KEY {
        return invalid(format!("the format keeps the name `{METADATA_KEY}` for itself"));
    }

    // The widest elements come first, so that each array is aligned for programs that map the file into memory.
    let mut all: Vec<_> = names.iter().zip(arrays).filter(|(own, _)| **own != name).chain([(&name, &added)]).collect();
    all.sort_by_key(|(name, info)| (Reverse(info.dtype.bitsize()), *name));
    let mut end = 0;
    let placed = all.iter().map(|(name, info)| {
        let start = end;
        end += info.data_offsets.1 - info.data_offsets.0;
        (name.to_string(), TensorInfo { data_offsets: (start, end), ..(*info).clone() })
    });
    let remarks = old.as_ref().and_then(|old| old.metadata.metadata().clone());
    let mut text = serde_json::to_vec(&Metadata::new(remarks, placed.collect()).map_err(io::Error::other)?)?;
    text.resize(text.len().next_multiple_of(8), b' ');
    if text.len() as u64 > LONGEST_HEADER {
        return invalid("its header would be longer than the format allows");
    }

    file.write_all(&[&(text.len() as u64).to_le_bytes(), &text[..]].concat())?;
    all.into_iter().try_for_each(|(own, info)| match &old {
        Some(old) if *own != name => {
            let [start, end] = [info.data_offsets.0, info.data_offsets.1].map(|offset| old.data_start + offset as u64);
            stream::copy(&old.file, start..end, file, interrupt)
        }
        _ => Interruptible { file, interrupt }.write_all(values.bytes),
    })
}
