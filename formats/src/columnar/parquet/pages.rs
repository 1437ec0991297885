//! Reading and decompressing the pages of a column.
//!
//! The crate's codecs allocate whatever size a page claims, and those for gzip and Brotli do not even stop there. So it
//! is told that the pages are not compressed. It verifies their checksums, and they are decompressed here, up to a bound.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use parquet::schema::types::ColumnDescPtr;

use super::delta;
use crate::error::invalid;
use crate::names::LONGEST_NAME;
use crate::stream::Section;

/// No encoding takes more than this for a number, nor more than the slack for the rest of a page.
const MOST_BYTES_FOR_A_VALUE: u64 = 32;
const SLACK_BYTES: u64 = 1 << 16;
/// Neither Snappy nor LZ4 can shrink data by more than this factor.
const GREATEST_RATIO: usize = 256;
/// The crate keeps two lengths for each value of such a page, all at once.
const MOST_DELTA_BYTE_ARRAYS: u64 = 1 << 24;
/// This starts Brotli with a window of up to a gigabyte, which the standard does not allow.
const LARGE_WINDOW: u8 = 0x11;

/// A file that several threads can read at once.
pub(super) struct SharedFile {
    pub file: Arc<File>,
    pub bytes: u64,
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Section>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(512, Section { file: self.file.clone(), range: start..self.bytes }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.bytes.saturating_sub(start) {
            return Err(ParquetError::General("a page goes past the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub(super) struct Pages {
    packed: SerializedPageReader<SharedFile>,
    codec: CompressionCodec,
    leaf: ColumnDescPtr,
    /// The rows of the group, which no page of data can exceed.
    rows: u64,
}

impl Pages {
    pub fn new(file: Arc<SharedFile>, chunk: &ColumnChunkMetaData, rows: u64) -> Result<Pages> {
        if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) < 0 || chunk.compressed_size() < 0 {
            return Err(ParquetError::General("its place in the file is negative".into()));
        }
        let plain = chunk.clone().into_builder().set_compression_codec(CompressionCodec::UNCOMPRESSED).build()?;
        let packed = SerializedPageReader::new(file, &plain, rows as usize, None)?;
        Ok(Pages { packed, codec: chunk.compression_codec(), leaf: chunk.column_descr_ptr(), rows })
    }

    fn unpack(&self, page: &mut Page) -> io::Result<()> {
        let (count, is_data) = (u64::from(page.num_values()), page.is_data_page());
        if is_data && count > self.rows {
            return invalid("a page has more values than its group has rows");
        }
        let (buf, levels, is_compressed) = match page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0, true),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, is_compressed, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize, *is_compressed)
            }
        };
        let Some((levels, packed)) = buf.split_at_checked(levels) else { return invalid("a page is cut short") };
        if is_compressed && self.codec != CompressionCodec::UNCOMPRESSED && !packed.is_empty() {
            let for_a_value = MOST_BYTES_FOR_A_VALUE + self.longest_text().unwrap_or(0);
            let most = (count * for_a_value + SLACK_BYTES).min(i32::MAX as u64);
            let unpacked = decompressed(self.codec, packed, most as usize)?;
            *buf = if levels.is_empty() { unpacked } else { [levels, &unpacked].concat() }.into();
        }
        if !is_data && count > buf.len() as u64 {
            return invalid("a dictionary has fewer values than it claims");
        }
        if page.encoding() == Encoding::DELTA_BYTE_ARRAY {
            let (most, width) = (
                count.min(MOST_DELTA_BYTE_ARRAYS),
                self.longest_text().map_or(self.leaf.type_length().into(), |own| own as i64),
            );
            if self.values(page).and_then(|values| delta::check(values, most, width)).is_none() {
                return invalid("a page of delta-encoded values is damaged or too large");
            }
        }
        let has_lengths = page.encoding() == Encoding::DELTA_LENGTH_BYTE_ARRAY;
        if has_lengths
            && self
                .values(page)
                .and_then(|mut own| delta::header(&mut own, count.min(MOST_DELTA_BYTE_ARRAYS)))
                .is_none()
        {
            return invalid("a page of delta-encoded values is damaged or too large");
        }
        Ok(())
    }

    fn longest_text(&self) -> Option<u64> {
        (self.leaf.physical_type() == Physical::BYTE_ARRAY).then_some(LONGEST_NAME as u64)
    }

    /// The part of a page that follows the levels, which say what is missing.
    fn values<'a>(&self, page: &'a Page) -> Option<&'a [u8]> {
        let levels = match page {
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                *def_levels_byte_len as usize + *rep_levels_byte_len as usize
            }
            _ if self.leaf.max_def_level() == 0 => 0,
            Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
                4 + u32::from_le_bytes(*buf.first_chunk()?) as usize
            }
            _ => page.num_values().div_ceil(8) as usize,
        };
        page.buffer().get(levels..)
    }
}

pub(super) fn is_supported(codec: CompressionCodec) -> bool {
    !matches!(codec, CompressionCodec::LZO | CompressionCodec::LZ4)
}

fn decompressed(codec: CompressionCodec, packed: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let too_large = || invalid("a page unpacks to more than its values can take");
    let streamed = |reader: &mut dyn Read| {
        let mut out = vec![];
        if reader.take(most as u64 + 1).read_to_end(&mut out)? > most { too_large() } else { Ok(out) }
    };
    let most_in_a_block = most.min(packed.len() * GREATEST_RATIO);
    match codec {
        CompressionCodec::SNAPPY if snap::raw::decompress_len(packed)? > most_in_a_block => too_large(),
        CompressionCodec::SNAPPY => Ok(snap::raw::Decoder::new().decompress_vec(packed)?),
        CompressionCodec::GZIP => streamed(&mut flate2::bufread::MultiGzDecoder::new(packed)),
        CompressionCodec::ZSTD => streamed(&mut zstd::Decoder::with_buffer(packed)?),
        CompressionCodec::BROTLI if packed.starts_with(&[LARGE_WINDOW]) => invalid("a page's window is too large"),
        CompressionCodec::BROTLI => streamed(&mut brotli_decompressor::Decompressor::new(packed, 1 << 16)),
        // A block does not say how large it is, so it is given the most that it could need. Unused pages cost nothing.
        CompressionCodec::LZ4_RAW => lz4_flex::block::decompress(packed, most_in_a_block).map_err(io::Error::other),
        other => invalid(format!("spoc does not read the compression {other}")),
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.packed.get_next_page()? else { return Ok(None) };
        self.unpack(&mut page).map_err(|error| ParquetError::General(error.to_string()))?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.packed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.packed.skip_next_page()
    }
}
