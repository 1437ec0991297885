//! Decoding the part of one column that is in one batch.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow_data::ArrayData;
use arrow_ipc::reader::read_record_batch;
use arrow_ipc::{BodyCompression, BodyCompressionArgs, Buffer, MetadataVersion, RecordBatch, RecordBatchArgs};
use arrow_schema::{DataType, Field, Schema};
use flatbuffers::FlatBufferBuilder;

use super::messages::Batch;
use super::schema::Place;
use crate::error::invalid;

/// Writers pad their buffers, so one may be this much longer than its values need.
const SLACK_BYTES: u64 = 1 << 20;

/// Decodes a column. The crate is given a batch that has only this column, so no other is read.
pub(super) fn decode(file: &File, batch: &Batch, place: Place, ty: &DataType, most: u64) -> io::Result<ArrayData> {
    let node = batch.nodes.get(place.nodes).filter(|node| node.length() as u64 == batch.rows);
    let first = batch.buffers_of_views.get(..place.views).and_then(|counts| {
        counts.iter().try_fold(place.buffers, |sum, count| sum.checked_add(u32::try_from(*count).ok()? as usize))
    });
    // Text has one further buffer, or as many as its batch says if it is in views.
    let (width, buffers_of_text) = match ty {
        DataType::Utf8 => (Some(4), 1),
        DataType::LargeUtf8 => (Some(8), 1),
        DataType::Utf8View => {
            (Some(16), batch.buffers_of_views.get(place.views).map_or(usize::MAX, |own| *own as usize))
        }
        _ => (ty.primitive_width(), 0),
    };
    let own = first.and_then(|first| batch.buffers.get(first..)?.get(..buffers_of_text.checked_add(2)?));
    let (Some(node), Some([validity, values, texts @ ..])) = (node, own) else {
        return invalid("its batch does not match the schema");
    };
    let stored = batch.rows + u64::from(matches!(ty, DataType::Utf8 | DataType::LargeUtf8));
    let bit_bytes = batch.rows.div_ceil(8);
    let value_bytes = width.map_or(bit_bytes, |width| stored.saturating_mul(width as u64));
    if value_bytes > most {
        return too_large();
    }
    // The values go first, where they are aligned.
    let mut body = vec![];
    let values = append(file, batch, values, value_bytes, &mut body)?;
    let validity =
        if node.null_count() == 0 { Buffer::new(0, 0) } else { append(file, batch, validity, bit_bytes, &mut body)? };
    let (mut buffers, mut room) = (vec![validity, values], most - value_bytes);
    for text in texts {
        let size = unpacked_size(file, batch, text)?;
        let Some(left) = room.checked_sub(size) else { return too_large() };
        buffers.push(append(file, batch, text, size, &mut body)?);
        room = left;
    }

    let mut builder = FlatBufferBuilder::new();
    let compression = batch.codec.map(|codec| BodyCompressionArgs { codec, ..Default::default() });
    let header = RecordBatchArgs {
        length: node.length(),
        nodes: Some(builder.create_vector(&[*node])),
        buffers: Some(builder.create_vector(&buffers)),
        compression: compression.map(|own| BodyCompression::create(&mut builder, &own)),
        variadicBufferCounts: (*ty == DataType::Utf8View).then(|| builder.create_vector(&[texts.len() as i64])),
    };
    let header = RecordBatch::create(&mut builder, &header);
    builder.finish_minimal(header);
    let header = flatbuffers::root::<RecordBatch>(builder.finished_data()).or_else(|why| invalid(why.to_string()))?;
    let schema = Arc::new(Schema::new(vec![Field::new("", ty.clone(), true)]));
    let decoded = read_record_batch(&body.into(), header, schema, &HashMap::new(), None, &MetadataVersion::V5);
    Ok(decoded.map_err(io::Error::other)?.column(0).to_data())
}

fn too_large<T>() -> io::Result<T> {
    invalid("a batch of it is more than the free memory can hold")
}

fn unpacked_size(file: &File, batch: &Batch, buffer: &Buffer) -> io::Result<u64> {
    let (offset, length) = (buffer.offset() as u64, buffer.length() as u64);
    if offset.saturating_add(length) > batch.body.end - batch.body.start {
        return invalid("a buffer is outside its batch");
    }
    // A compressed buffer starts with its full size, or with -1 if it was left as it is.
    if batch.codec.is_none() || length < 8 {
        return Ok(length);
    }
    let mut prefix = [0; 8];
    file.read_exact_at(&mut prefix, batch.body.start + offset)?;
    Ok(u64::try_from(i64::from_le_bytes(prefix)).unwrap_or(length - 8))
}

/// Adds a buffer to `body` if its sizes agree with the bytes that are `needed`, and returns its place there.
fn append(file: &File, batch: &Batch, buffer: &Buffer, needed: u64, body: &mut Vec<u8>) -> io::Result<Buffer> {
    let (size, length) = (unpacked_size(file, batch, buffer)?, buffer.length() as u64);
    if size < needed {
        return invalid(format!("it has fewer than the {} rows that its batch claims", batch.rows));
    } else if batch.codec.is_some() && size.max(length / 2) - needed > SLACK_BYTES {
        return invalid("a buffer claims more bytes than its rows can take");
    }
    let (place, length) = (body.len(), if batch.codec.is_some() { length } else { needed } as usize);
    body.try_reserve_exact(length)?;
    body.resize(place + length, 0);
    file.read_exact_at(&mut body[place..], batch.body.start + buffer.offset() as u64)?;
    Ok(Buffer::new(place as i64, length as i64))
}
