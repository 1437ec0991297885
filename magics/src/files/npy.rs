//! NumPy's .npy files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use sarek::{Scalar, ScalarType};

use crate::statistics::Numbers;

/// NumPy itself refuses a header of more than 10,000 bytes.
const LONGEST_HEADER: u64 = 1 << 16;

pub(crate) struct NpyFile {
    file: File,
    kind: TypeChar,
    item_bytes: usize,
    is_big_endian: bool,
    is_column_major: bool,
    /// The Sarek type that holds every value of the file's.
    pub ty: ScalarType,
    pub shape: Vec<u64>,
    pub length: u64,
}

fn invalid<T>(message: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(message.into()))
}

fn require_npy(path: &Path) -> io::Result<()> {
    let is_npy = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
    if is_npy { Ok(()) } else { invalid("only .npy files are supported, and the name must end in .npy") }
}

/// Refuses, by name, the headers that the parser would reject obscurely or take exponential time over.
fn screen_header(file: &mut File) -> io::Result<()> {
    let mut start = vec![];
    file.take(LONGEST_HEADER).read_to_end(&mut start)?;
    file.rewind()?;
    let header = match start.strip_prefix(b"\x93NUMPY") {
        Some([1, _, low, high, rest @ ..]) => rest.get(..u16::from_le_bytes([*low, *high]).into()),
        Some([_, _, low, high, 0, 0, rest @ ..]) => rest.get(..u16::from_le_bytes([*low, *high]).into()),
        _ => return invalid("it does not start as a .npy file does"),
    };
    match header.map(String::from_utf8_lossy) {
        None => invalid("its header is cut short"),
        Some(header) if header.contains("'|O'") => invalid("it holds Python objects, not numbers"),
        Some(header) if header.contains("'descr': [") => {
            invalid("it holds records, and only plain numbers are supported")
        }
        Some(header) if header.matches(['[', '(', '{']).count() > 4 => {
            invalid("its header is not one that NumPy writes")
        }
        Some(_) => Ok(()),
    }
}

impl NpyFile {
    pub fn open(path: &Path) -> io::Result<NpyFile> {
        require_npy(path)?;
        // Opening a pipe would wait for a writer.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return invalid("it is not a regular file");
        }
        let mut file = File::open(path)?;
        screen_header(&mut file)?;
        let header = NpyHeader::from_reader((&mut file).take(LONGEST_HEADER)).or_else(|error| {
            invalid(format!(
                "it has no .npy header that spoc can read ({})",
                error.to_string().lines().next().unwrap_or_default()
            ))
        })?;
        let unsupported =
            || invalid(format!("its elements are {}, which no Sarek type holds exactly", header.dtype().descr()));
        let DType::Plain(dtype) = header.dtype() else { return unsupported() };
        let (kind, item_bytes) = (dtype.type_char(), dtype.size_field() as usize);
        let ty = match (kind, item_bytes) {
            (TypeChar::Bool, 1) => ScalarType::Bool,
            (TypeChar::Uint, 1) => ScalarType::U8,
            (TypeChar::Int, 1 | 2 | 4) | (TypeChar::Uint, 2) => ScalarType::I32,
            (TypeChar::Int, 8) | (TypeChar::Uint, 4 | 8) => ScalarType::I64,
            (TypeChar::Float, 2 | 4) => ScalarType::F32,
            (TypeChar::Float, 8) => ScalarType::F64,
            _ => return unsupported(),
        };
        let shape = header.shape().to_vec();
        let length = shape.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        let (promised, present) = (length.saturating_mul(item_bytes as u64), metadata.len() - file.stream_position()?);
        if promised > present {
            return invalid(format!(
                "it is cut short: its shape {shape:?} needs {promised} bytes of data, and it has {present}"
            ));
        }
        let (is_big_endian, is_column_major) =
            (dtype.endianness() == Endianness::Big, header.order() == Order::Fortran);
        Ok(NpyFile { file, kind, item_bytes, is_big_endian, is_column_major, ty, shape, length })
    }

    /// Fills `out` with elements of type `self.ty`, in row-major order.
    pub fn read_into(mut self, out: &mut [u8]) -> io::Result<()> {
        let is_verbatim = self.item_bytes == self.ty.bytes() && matches!(self.kind, TypeChar::Int | TypeChar::Float)
            || self.ty == ScalarType::U8;
        if is_verbatim && !self.is_big_endian && !self.is_column_major {
            return self.file.read_exact(out);
        }
        let mut reader = io::BufReader::with_capacity(1 << 20, &self.file);
        for position in 0..self.length {
            let mut item = [0; 8];
            reader.read_exact(&mut item[..self.item_bytes])?;
            if self.is_big_endian {
                item[..self.item_bytes].reverse();
            }
            let index = if self.is_column_major { self.row_major(position) } else { position };
            self.widen(u64::from_le_bytes(item))?.write(&mut out[index as usize * self.ty.bytes()..]);
        }
        Ok(())
    }

    fn row_major(&self, mut column_major: u64) -> u64 {
        self.shape.iter().fold(0, |index, size| {
            let along = column_major % size;
            column_major /= size;
            index * size + along
        })
    }

    fn widen(&self, bits: u64) -> io::Result<Scalar> {
        let unused = 64 - 8 * self.item_bytes;
        Ok(match self.kind {
            TypeChar::Bool => Scalar::bool(bits != 0),
            TypeChar::Int => Scalar::integer(self.ty, (bits << unused) as i64 >> unused),
            TypeChar::Uint if bits > i64::MAX as u64 => {
                return invalid(format!("it holds {bits}, which does not fit in `int64`"));
            }
            TypeChar::Float if self.item_bytes == 2 => Scalar::float(self.ty, half::f16::from_bits(bits as u16).into()),
            _ => Scalar { ty: self.ty, bits },
        })
    }
}

pub(crate) fn save(path: &Path, numbers: Numbers, shape: &[u64]) -> io::Result<()> {
    require_npy(path)?;
    super::replace(path, |out| match numbers.ty {
        ScalarType::Bool => write(out, shape, numbers.bytes.iter().map(|byte| *byte != 0)),
        ScalarType::U8 => write(out, shape, numbers.bytes.iter().copied()),
        ScalarType::I32 => write(out, shape, numbers.bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes)),
        ScalarType::I64 => write(out, shape, numbers.bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes)),
        ScalarType::F32 => write(out, shape, numbers.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)),
        ScalarType::F64 => write(out, shape, numbers.bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes)),
    })
}

fn write<T: npyz::AutoSerialize>(file: &mut File, shape: &[u64], values: impl Iterator<Item = T>) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(1 << 20, file);
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(&mut buffered).begin_nd()?;
    writer.extend(values)?;
    writer.finish()?;
    io::Write::flush(&mut buffered)
}
