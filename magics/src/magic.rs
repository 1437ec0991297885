//! The magics, and how the line of one is read.

use sarek::{Diagnostic, Span};

pub(crate) const MAGICS: &[(&str, &str)] = &[
    ("%%sarek", "The rest of the cell is Sarek: kernels, and the host code that launches them."),
    ("%%bench", "Times each expression of a Sarek cell, over sweeps and devices."),
    ("%sarek", "One line of Sarek."),
    ("%%cuda", "The rest of the cell is kernels in CUDA C, for `run` to launch."),
    ("%%opencl", "The rest of the cell is kernels in OpenCL C, for `run` to launch."),
    ("%devices", "Lists the devices, or every property of one."),
    ("%device", "Selects a device."),
    ("%cluster", "Starts, lists or stops the ranks of the device `mpi`: `start -n 4`, nothing, or `stop`."),
    ("%who", "Lists the names, with each vector's type, length and place."),
    ("%reset", "Forgets every name, in Sarek and in Rust."),
    ("%time", "Times the rest of the line: Rust, or another line magic."),
    ("%%time", "Times the rest of the cell, which may start with another magic."),
    ("%lsmagic", "Lists the magics."),
];

/// Whether a character is white space, or the byte order mark that editors leave at the start of some files.
pub(crate) fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\u{feff}'
}

/// Returns the name that a request for help asks about, if the text is `name?` or `?name`.
pub fn question(text: &str) -> Option<&str> {
    let text = text.trim_matches(is_blank);
    let name = text.trim_matches('?');
    (name.len() < text.len() && !name.is_empty() && !name.contains(char::is_whitespace)).then_some(name)
}

/// A magic's line.
pub(crate) struct Line<'a> {
    pub span: Span,
    pub name: &'a str,
    pub arguments: &'a str,
}

impl Line<'_> {
    /// Parses the arguments, split as a shell would split them. An error lists the magic's flags.
    pub fn parse<T: clap::Parser>(&self) -> Result<T, Diagnostic> {
        let words =
            shlex::split(self.arguments).ok_or_else(|| Diagnostic::error(self.span, "a quote here is never closed"))?;
        let command = T::command().no_binary_name(true).disable_help_flag(true);
        let flags: Vec<_> =
            command.get_arguments().filter_map(|flag| Some(format!("`--{}`", flag.get_long()?))).collect();
        command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let mut lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .take_while(|line| !line.starts_with("Usage:"));
            let error = Diagnostic::error(self.span, lines.next().unwrap_or_default().trim_start_matches("error: "));
            let error = lines
                .filter(|line| !line.contains("'-- "))
                .fold(error, |error, line| error.note(line.trim_start_matches("tip: ")));
            if flags.is_empty() { error } else { error.note(format!("`{}` takes {}", self.name, flags.join(", "))) }
        })
    }
}
