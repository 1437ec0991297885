//! What each column holds, and where its buffers are among those of a batch.

use std::io;

use arrow_ipc::MetadataVersion;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::{DataType, TimeUnit};
use sarek::ScalarType;

use crate::columnar::columns::{BYTES, Column, DURATIONS, Meaning, NESTED};
use crate::columnar::pandas;
use crate::error::{invalid, refusal};

/// Each type of Arrow that Sarek has too.
pub(super) const NUMBERS: [(DataType, ScalarType); 12] = [
    (DataType::Boolean, ScalarType::Bool),
    (DataType::Int8, ScalarType::I8),
    (DataType::Int16, ScalarType::I16),
    (DataType::Int32, ScalarType::I32),
    (DataType::Int64, ScalarType::I64),
    (DataType::UInt8, ScalarType::U8),
    (DataType::UInt16, ScalarType::U16),
    (DataType::UInt32, ScalarType::U32),
    (DataType::UInt64, ScalarType::U64),
    (DataType::Float16, ScalarType::F16),
    (DataType::Float32, ScalarType::F32),
    (DataType::Float64, ScalarType::F64),
];

/// An error says what the column holds that cannot be loaded.
pub(super) fn meaning(ty: &DataType) -> Result<Meaning, &'static str> {
    use DataType::*;
    match ty {
        // Every value is missing, so any type will do.
        Null => Ok(Meaning::Number(ScalarType::I32)),
        Dictionary(_, values) => meaning(values),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
            Ok(Meaning::Decimal { scale: (*scale).into() })
        }
        Decimal256(..) => Err("decimals of 256 bits"),
        RunEndEncoded(..) => Err("runs of values"),
        _ if ty.is_string() => Ok(Meaning::Text),
        Date32 => Ok(Meaning::Days),
        Date64 => Ok(Meaning::Time { scale: 3 }),
        Timestamp(unit, _) | Time32(unit) | Time64(unit) => Ok(Meaning::Time {
            scale: match unit {
                TimeUnit::Second => 0,
                TimeUnit::Millisecond => 3,
                TimeUnit::Microsecond => 6,
                TimeUnit::Nanosecond => 9,
            },
        }),
        _ if ty.is_temporal() => Err(DURATIONS),
        _ if ty.is_nested() => Err(NESTED),
        _ => NUMBERS.iter().find(|(own, _)| own == ty).map(|(_, number)| Meaning::Number(*number)).ok_or(BYTES),
    }
}

/// How much of a batch comes before a column. Each column of views has further buffers, which the batch counts.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub nodes: usize,
    pub buffers: usize,
    pub views: usize,
}

impl Place {
    /// Moves past a column and its children.
    fn pass(&mut self, ty: &DataType, version: MetadataVersion) {
        use DataType::*;
        let layout = arrow_data::layout(ty);
        // Before version 5, even a union had a buffer that says which values are there.
        let has_validity = layout.can_contain_null_mask || version < MetadataVersion::V5 && !ty.is_null();
        self.nodes += 1;
        self.buffers += layout.buffers.len() + usize::from(has_validity);
        self.views += usize::from(layout.variadic);
        let children = match ty {
            List(own) | LargeList(own) | ListView(own) | LargeListView(own) => vec![own],
            FixedSizeList(own, _) | Map(own, _) => vec![own],
            RunEndEncoded(ends, values) => vec![ends, values],
            Struct(fields) => fields.iter().collect(),
            Union(fields, _) => fields.iter().map(|(_, own)| own).collect(),
            _ => vec![],
        };
        children.into_iter().for_each(|child| self.pass(child.data_type(), version));
    }
}

pub(super) struct Field {
    pub place: Place,
    pub ty: DataType,
    /// The number of the dictionary that has its values.
    pub dictionary: Option<i64>,
}

pub(super) struct Schema {
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
}

impl Schema {
    pub fn read(stored: arrow_ipc::Schema, version: MetadataVersion) -> io::Result<Schema> {
        if !stored.endianness().equals_to_target_endianness() {
            return invalid("it was written on a big-endian machine");
        }
        let schema = try_fb_to_schema(stored).map_err(|error| refusal("its metadata is damaged", error))?;
        let (mut columns, mut fields, mut place) = (vec![], vec![], Place::default());
        for (field, stored) in schema.fields().iter().zip(stored.fields().into_iter().flatten()) {
            let ty = field.data_type();
            columns.push(Column { name: field.name().clone(), meaning: meaning(ty), is_index: false });
            fields.push(Field { place, ty: ty.clone(), dictionary: stored.dictionary().map(|own| own.id()) });
            place.pass(ty, version);
        }
        pandas::annotate(&mut columns, schema.metadata().get(pandas::METADATA_KEY).map(String::as_str));
        Ok(Schema { columns, fields })
    }
}
