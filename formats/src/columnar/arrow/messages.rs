//! Finding a file's schema and its batches. A file lists them in a footer, and a stream has one after another.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;

use arrow_ipc::{Buffer, CompressionType, FieldNode, Footer, Message};
use flatbuffers::{Follow, InvalidFlatbuffer, Verifiable, VerifierOptions};

use super::schema::Schema;
use crate::columnar::columns::{Column, DEEPEST_NESTING, nested_too_deep};
use crate::error::{invalid, refusal, unless_interrupted};

const MAGIC: &[u8; 6] = b"ARROW1";
/// This comes before the length of each message, except in files from before 2019.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// Some rows of every column, or the values of one dictionary.
pub(super) struct Batch {
    pub rows: u64,
    pub nodes: Vec<FieldNode>,
    pub buffers: Vec<Buffer>,
    /// How many further buffers each column of views has.
    pub buffers_of_views: Vec<i64>,
    pub codec: Option<CompressionType>,
    /// Where its buffers are in the file.
    pub body: Range<u64>,
    pub dictionary: Option<DictionaryPart>,
}

#[derive(Clone, Copy)]
pub(super) struct DictionaryPart {
    pub number: i64,
    /// Whether it adds to the dictionary, and does not replace it.
    pub is_delta: bool,
}

pub(super) struct Contents {
    pub schema: Schema,
    /// A dictionary comes before the rows that use it.
    pub batches: Vec<Batch>,
    /// Whether this is a stream with no mark at its end. That is allowed, but it is also how one looks when it is cut.
    pub lacks_its_end: bool,
}

struct Reader<'a> {
    file: &'a File,
    file_bytes: u64,
    interrupt: &'a AtomicBool,
}

pub(super) fn contents(file: &File, interrupt: &AtomicBool) -> io::Result<Contents> {
    let reader = Reader { file, file_bytes: file.metadata()?.len(), interrupt };
    match reader.bytes(0, reader.file_bytes.min(MAGIC.len() as u64) as i64)? {
        start if start == MAGIC => reader.file(),
        start if start.starts_with(&CONTINUATION) => reader.stream(),
        start if start.starts_with(b"FEA1") => invalid("it is in version 1 of Feather; save it again in version 2"),
        _ => invalid("it does not start as an Arrow file or stream does"),
    }
}

/// Parses a footer or a message. Its parts may be shared, so a small one could describe a vast tree but for the limits.
fn parse<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8]) -> io::Result<T::Inner> {
    // A message and its schema lie above the columns, and a dictionary and its type below them.
    let (max_depth, max_tables, max_apparent_size) = (DEEPEST_NESTING + 5, bytes.len() / 4, 16 * bytes.len());
    let limits = VerifierOptions { max_depth, max_tables, max_apparent_size, ignore_missing_null_terminator: true };
    flatbuffers::root_with_opts::<T>(&limits, bytes).or_else(|error| match error {
        InvalidFlatbuffer::DepthLimitReached => nested_too_deep(),
        _ => Err(refusal("its metadata is damaged", error.to_string().lines().next().unwrap_or_default())),
    })
}

/// Reads a schema that is stored by itself, as Arrow's writers store one in a Parquet file.
pub(crate) fn columns_of_schema(stored: &[u8]) -> Option<Vec<Column>> {
    let with_length = stored.strip_prefix(&CONTINUATION).unwrap_or(stored);
    let message = parse::<Message>(with_length.get(4..)?).ok()?;
    Some(Schema::read(message.header_as_schema()?, message.version()).ok()?.columns)
}

impl Reader<'_> {
    fn range(&self, start: u64, length: i64) -> io::Result<Range<u64>> {
        match start.checked_add_signed(length) {
            Some(end) if length >= 0 && end <= self.file_bytes => Ok(start..end),
            _ => invalid(format!(
                "it is cut short: it needs {length} bytes at offset {start}, and it ends at {}",
                self.file_bytes
            )),
        }
    }

    fn bytes(&self, start: u64, length: i64) -> io::Result<Vec<u8>> {
        unless_interrupted(self.interrupt)?;
        self.range(start, length)?;
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, start).map(|()| bytes)
    }

    fn length_at(&self, start: u64) -> io::Result<i64> {
        let bytes = self.bytes(start, 4)?;
        Ok(i32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).into())
    }

    /// Returns a message's metadata, which is empty at the end of a stream, and the offset of its body.
    fn message(&self, start: u64) -> io::Result<(Vec<u8>, u64)> {
        let start = if self.bytes(start, 4)? == CONTINUATION { start + 4 } else { start };
        let metadata = self.bytes(start + 4, self.length_at(start)?)?;
        let body_start = start + 4 + metadata.len() as u64;
        Ok((metadata, body_start))
    }

    fn batch(&self, metadata: &[u8], body_start: u64) -> io::Result<Batch> {
        let message = parse::<Message>(metadata)?;
        let dictionary = message.header_as_dictionary_batch();
        let header = message.header_as_record_batch().or_else(|| dictionary?.data());
        let Some(header) = header.filter(|header| header.length() >= 0) else {
            return invalid(format!("its metadata is damaged (there is no batch of rows before offset {body_start})"));
        };
        Ok(Batch {
            rows: header.length() as u64,
            nodes: header.nodes().into_iter().flatten().copied().collect(),
            buffers: header.buffers().into_iter().flatten().copied().collect(),
            buffers_of_views: header.variadicBufferCounts().into_iter().flatten().collect(),
            codec: header.compression().map(|own| own.codec()),
            body: self.range(body_start, message.bodyLength())?,
            dictionary: dictionary.map(|own| DictionaryPart { number: own.id(), is_delta: own.isDelta() }),
        })
    }

    fn file(&self) -> io::Result<Contents> {
        let tail = self.file_bytes.saturating_sub(4 + MAGIC.len() as u64);
        if tail < 8 || self.bytes(tail + 4, 6)? != MAGIC {
            return invalid("it is cut short: it does not end with an Arrow footer");
        }
        let length = self.length_at(tail)?;
        let bytes = self.bytes(tail.saturating_add_signed(-length), length)?;
        let footer = parse::<Footer>(&bytes)?;
        let Some(schema) = footer.schema() else { return invalid("its footer has no schema") };
        let schema = Schema::read(schema, footer.version())?;

        let (mut batches, mut metadata_bytes) = (vec![], 0);
        for block in [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten() {
            let (metadata, body_start) = self.message(block.offset() as u64)?;
            metadata_bytes += metadata.len() as u64;
            if metadata_bytes > self.file_bytes {
                return invalid("its footer lists batches that overlap");
            }
            batches.push(self.batch(&metadata, body_start)?);
        }
        Ok(Contents { schema, batches, lacks_its_end: false })
    }

    fn stream(&self) -> io::Result<Contents> {
        let (metadata, mut position) = self.message(0)?;
        let message = parse::<Message>(&metadata)?;
        let Some(schema) = message.header_as_schema() else { return invalid("it does not start with a schema") };
        let schema = Schema::read(schema, message.version())?;
        let mut batches = vec![];
        while position < self.file_bytes {
            let (metadata, body_start) = self.message(position)?;
            if metadata.is_empty() {
                if self.bytes(body_start, 4).is_ok_and(|next| next == CONTINUATION) {
                    return invalid(format!(
                        "it holds several streams, the second at offset {body_start}; save them as one"
                    ));
                }
                return Ok(Contents { schema, batches, lacks_its_end: false });
            }
            let batch = self.batch(&metadata, body_start)?;
            position = batch.body.end;
            batches.push(batch);
        }
        Ok(Contents { schema, batches, lacks_its_end: true })
    }
}
