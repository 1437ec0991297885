//! What pandas says about a table's columns, in the file's metadata.

use std::collections::HashSet;

use serde_json::Value;

use super::columns::{Column, DURATIONS};

pub(super) const METADATA_KEY: &str = "pandas";
/// The name under which pandas stores an index that has none.
const UNNAMED_INDEX: &str = "__index_level_0__";

/// Marks the columns of the index, and those whose integers stand for times. Metadata that makes no sense is ignored.
pub(super) fn annotate(columns: &mut [Column], metadata: Option<&str>) {
    let metadata: Value = metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let list = |key: &str| metadata[key].as_array().into_iter().flatten();
    let is_time = |column: &&Value| {
        column["numpy_type"]
            .as_str()
            .is_some_and(|ty| ["timedelta", "period", "duration"].iter().any(|own| ty.starts_with(own)))
    };
    let indices: HashSet<_> = list("index_columns").filter_map(Value::as_str).collect();
    let times: HashSet<_> =
        list("columns").filter(is_time).filter_map(|column| column["field_name"].as_str()).collect();
    for column in columns {
        column.is_index = indices.contains(&*column.name) || column.name == UNNAMED_INDEX;
        if times.contains(&*column.name) {
            column.meaning = Err(DURATIONS);
        }
        // The name is empty in the CSV file of the same table too.
        if column.name == UNNAMED_INDEX {
            column.name.clear();
        }
    }
}
