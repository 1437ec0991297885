//! NumPy's .npz files, which are zip archives of .npy files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::atomic::AtomicBool;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::array::{Array, Entry, Records, Source, Values};
use crate::error::{invalid, refusal};
use crate::listing::{self, cannot_keep, quoted_name};
use crate::npy::{Header, encoded_header};
use crate::stream::Interruptible;

const ENDING: &str = ".npy";
/// An entry that claims to swell by more than this is unpacked twice: first to see that it does, and then into memory.
const TRUSTED_RATIO: u64 = 16;
const BUFFER_BYTES: usize = 64 << 10;

struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The arrays' names, and the number of each one's entry. An archive may hold other files too.
    names: Vec<String>,
    entries: Vec<usize>,
}

fn unreadable(reason: zip::result::ZipError) -> io::Error {
    refusal("it is cut short, damaged or not a zip archive", reason)
}

impl Archive {
    fn open(file: File) -> io::Result<Archive> {
        let file_bytes = file.metadata()?.len();
        let zip = ZipArchive::new(BufReader::new(file)).map_err(unreadable)?;
        let (mut names, mut entries, mut packed_bytes) = (vec![], vec![], 0_u64);
        for number in 0..zip.len() {
            let entry = zip.by_index_data(number).map_err(unreadable)?;
            packed_bytes = packed_bytes.saturating_add(entry.compressed_size());
            if let Some(name) = entry.name().map_err(unreadable)?.strip_suffix(ENDING) {
                names.push(name.to_string());
                entries.push(number);
            }
        }
        if packed_bytes > file_bytes {
            return invalid(format!("its entries claim {packed_bytes} bytes, and it has {file_bytes}"));
        }
        Ok(Archive { zip, names, entries })
    }
}

fn describe(zip: &mut ZipArchive<BufReader<File>>, number: usize) -> String {
    let header = zip.by_index(number).ok().and_then(|mut entry| Header::read(&mut entry).ok());
    header.map_or("cannot be loaded".into(), |header| header.described())
}

struct NpyEntry {
    zip: ZipArchive<BufReader<File>>,
    number: usize,
    data_start: u64,
    is_highly_compressed: bool,
}

impl Entry for NpyEntry {
    fn is_highly_compressed(&self) -> bool {
        self.is_highly_compressed
    }

    fn elements(&mut self) -> io::Result<Box<dyn Read + '_>> {
        let mut entry = self.zip.by_index(self.number).map_err(unreadable)?;
        entry.read_exact(&mut vec![0; self.data_start as usize])?;
        Ok(Box::new(entry))
    }
}

/// Reads the header of the array called `name`, or of the only one. A new type of record is named after the array.
pub fn open(file: File, name: Option<&str>, records: Records) -> io::Result<Array> {
    let Archive { mut zip, names, entries } = Archive::open(file)?;
    let at = listing::to_load(&names, name, |at| describe(&mut zip, entries[at]))?;
    let in_the_array =
        |error: io::Error| io::Error::other(format!("in its array {}, {error}", quoted_name(&names[at])));

    let mut entry =
        zip.by_index(entries[at]).map_err(|error| in_the_array(refusal("the data cannot be unpacked", error)))?;
    let (header, bytes) = (Header::read(&mut entry).map_err(in_the_array)?, entry.size());
    let is_highly_compressed = bytes / TRUSTED_RATIO > entry.compressed_size();
    drop(entry);

    let entry = NpyEntry { zip, number: entries[at], data_start: header.data_start, is_highly_compressed };
    let record_name = format!("{}_row", names[at]);
    header.into_array(Source::Entry(Box::new(entry)), bytes, &record_name, records).map_err(in_the_array)
}

/// Writes the archive `old` to `file`, with one array added or replaced. The other entries are copied as they are.
pub fn write(
    file: &mut File,
    old: Option<File>,
    name: Option<&str>,
    values: Values,
    interrupt: &AtomicBool,
) -> io::Result<()> {
    let header = encoded_header(values)?;
    let mut old = old.map(Archive::open).transpose().or_else(cannot_keep)?;
    let name = match &mut old {
        Some(Archive { zip, names, entries }) => listing::to_save(names, name, |at| describe(zip, entries[at]))?,
        None => listing::to_save(&[], name, |_| String::new())?,
    };
    if name.contains('\0') || name.len() + ENDING.len() > u16::MAX.into() {
        return invalid(format!("a zip archive cannot have the name {}", quoted_name(&name)));
    }
    // NumPy also reads an entry that lacks the ending, and would prefer it to the new one.
    let named = |entry: &str| old.as_ref()?.zip.index_for_name(entry);
    let replaced = named(&format!("{name}{ENDING}")).or_else(|| named(&name));
    let count = old.as_ref().map_or(0, |old| old.zip.len());

    let file = BufWriter::with_capacity(BUFFER_BYTES, Interruptible { file, interrupt });
    let mut zip = ZipWriter::new(FailsOnce { file, has_failed: false, position: 0, end: 0 });
    zip.set_raw_comment(old.as_ref().map(|old| old.zip.comment().into()).unwrap_or_default()).map_err(plain)?;
    let is_large = (header.len() + values.bytes.len()) as u64 >= u32::MAX.into();
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(is_large);
    (0..count + usize::from(replaced.is_none())).try_for_each(|number| match &mut old {
        Some(old) if number < count && Some(number) != replaced => {
            let entry = old.zip.by_index_raw(number).map_err(unreadable).or_else(cannot_keep)?;
            zip.raw_copy_file(entry).map_err(plain)
        }
        _ => {
            zip.start_file(format!("{name}{ENDING}"), options).map_err(plain)?;
            zip.write_all(&header).and_then(|()| zip.write_all(values.bytes))
        }
    })?;
    zip.finish().map_err(plain)?.file.flush()
}

/// A file that only pretends to work after its first failure. A `ZipWriter` tries to finish its archive when it is
/// dropped, and would print a complaint if that failed too.
struct FailsOnce<W> {
    file: W,
    has_failed: bool,
    position: u64,
    end: u64,
}

impl<W: Write> Write for FailsOnce<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.has_failed {
            self.file.write_all(bytes).inspect_err(|_| self.has_failed = true)?;
        }
        self.position += bytes.len() as u64;
        self.end = self.end.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.has_failed { Ok(()) } else { self.file.flush().inspect_err(|_| self.has_failed = true) }
    }
}

impl<W: Seek> Seek for FailsOnce<W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.end.saturating_add_signed(offset),
        };
        if !self.has_failed && position != self.position {
            self.file.seek(SeekFrom::Start(position)).inspect_err(|_| self.has_failed = true)?;
        }
        self.position = position;
        Ok(position)
    }
}

/// Unwraps an error of the disk, so that it reads as it does for other formats.
fn plain(error: zip::result::ZipError) -> io::Error {
    if let zip::result::ZipError::Io(error) = error { error } else { error.into() }
}
