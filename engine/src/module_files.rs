//! Finding and reading the file of a module.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sarek::limits::SOURCE_BYTES;

use crate::options::Config;

/// `stats.sarek` for `Stats`, and then `Stats.sarek`.
pub fn file_names(module: &str) -> [String; 2] {
    let (first, rest) = module.split_at(module.ceil_char_boundary(1));
    [format!("{}{rest}.sarek", first.to_lowercase()), format!("{module}.sarek")]
}

impl Config {
    /// Where to look, in order. `needed_by` is the file of the module that names this one.
    pub fn folders_for(&self, needed_by: Option<&Path>) -> Vec<PathBuf> {
        let on_the_path = std::env::var_os("SPOC_PATH").map(|path| std::env::split_paths(&path).collect::<Vec<_>>());
        let beside = needed_by.and_then(Path::parent).map(Path::to_path_buf);
        beside.into_iter().chain(self.folders.iter().cloned()).chain(on_the_path.into_iter().flatten()).collect()
    }

    pub fn module_path(&self, module: &str, needed_by: Option<&Path>) -> Option<PathBuf> {
        let in_folder = |folder: PathBuf| file_names(module).map(|name| folder.join(name));
        self.folders_for(needed_by).into_iter().flat_map(in_folder).find(|path| path.is_file())
    }

    pub fn module_text(&self, module: &str) -> Option<String> {
        read_module(&self.module_path(module, None)?).ok()
    }
}

/// A byte-order mark is left out, and so is a first line `%%sarek`, as in a cell that was pasted whole.
pub fn read_module(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    if file.metadata()?.len() > SOURCE_BYTES as u64 {
        return Err(io::Error::other(format!("it has more than {SOURCE_BYTES} bytes, which is the limit")));
    }
    let text = io::read_to_string(file.take(SOURCE_BYTES as u64))?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.strip_prefix("%%sarek").unwrap_or(text).into())
}
