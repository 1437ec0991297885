//! Which format a file's name stands for.

use std::io;
use std::path::Path;

use crate::error::invalid;

/// The usual ending of each format that is not text.
pub(crate) const BINARY_ENDINGS: &str = ".npy, .npz, .safetensors, .parquet, .arrow, .png, .jpg";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    Csv,
    Parquet,
    Arrow,
    Png,
    Jpeg,
}

fn extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

impl Format {
    /// Chooses the format in which to load a file. Tables have many extensions, so a file is taken for a table unless
    /// its name says otherwise.
    pub fn of(path: &str) -> io::Result<Format> {
        Ok(match &*extension(path) {
            "npy" => Format::Npy,
            "npz" => Format::Npz,
            "safetensors" => Format::Safetensors,
            "parquet" | "pq" => Format::Parquet,
            // The examples of pandas name a file after the compression inside it.
            "gzip" if path.to_ascii_lowercase().ends_with(".parquet.gzip") => Format::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Format::Arrow,
            "png" => Format::Png,
            "jpg" | "jpeg" => Format::Jpeg,
            // These formats are refused by name, because they are text and parts of them would pass for a table.
            other @ ("json" | "jsonl" | "ipynb" | "xml" | "html" | "yaml" | "yml" | "mtx" | "pgm" | "ppm" | "pbm") => {
                return invalid(format!("spoc does not read .{other} files, only {BINARY_ENDINGS} and tables in text"));
            }
            _ => Format::Csv,
        })
    }

    /// Chooses the format in which to save a file. This is stricter than `of`, so that a name such as `a.xlsx` never
    /// gets text.
    pub fn to_write(path: &str) -> io::Result<Format> {
        let is_text = matches!(&*extension(path), "csv" | "tsv" | "tab" | "txt" | "dat" | "data");
        match Format::of(path) {
            Ok(format) if format != Format::Csv || is_text => Ok(format),
            _ => invalid(
                "its name must end in .npy, .npz, .safetensors, .parquet, .arrow, .png, .csv, .tsv, .tab, .txt, .dat or .data",
            ),
        }
    }

    /// Whether a file has several arrays, each under a name.
    pub fn has_names(self) -> bool {
        matches!(self, Format::Npz | Format::Safetensors)
    }
}

/// Chooses the separator that `save` writes in a file of this name.
pub fn separator_for(path: &str) -> u8 {
    if matches!(&*extension(path), "tsv" | "tab") { b'\t' } else { b',' }
}

/// Arrow's file is its stream, between a mark and a footer.
#[derive(Clone, Copy, PartialEq)]
pub enum ArrowForm {
    File,
    Stream,
}

/// Chooses the form that `save` writes in an Arrow file of this name.
pub fn arrow_form_for(path: &str) -> ArrowForm {
    if extension(path) == "arrows" { ArrowForm::Stream } else { ArrowForm::File }
}
