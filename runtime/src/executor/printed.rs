//! What kernels in C print. Drivers write it to the worker's standard output.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;

/// The most that kernels can print between two syncs. Further writes fail.
const MOST_BYTES: u64 = 1 << 20;

pub struct Printed(File);

impl Printed {
    pub fn capture() -> io::Result<Printed> {
        let file = crate::platform::bounded_file(MOST_BYTES)?;
        rustix::stdio::dup2_stdout(&file)?;
        Ok(Printed(file))
    }

    pub fn take(&mut self) -> io::Result<String> {
        // SAFETY: a null stream asks C's library to flush them all.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        let mut bytes = vec![0; self.0.stream_position()? as usize];
        if !bytes.is_empty() {
            self.0.read_exact_at(&mut bytes, 0)?;
            self.0.rewind()?;
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
