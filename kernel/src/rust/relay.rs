//! The subprocess that evcxr starts and talks to. It only joins its standard streams to the supervisor.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use anyhow::Result;

pub const RELAY_ARGUMENT: &str = "rust-relay";

pub fn serve_as_relay(supervisor: &str) -> Result<()> {
    let socket = spoc_runtime::platform::connect_privately(supervisor)?;
    let mut its_socket = socket.try_clone()?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut its_socket);
        std::process::exit(0)
    });
    // As a plain reader, so that `copy` does not splice: that would keep evcxr's pipe locked while it waits.
    let mut reader: &mut dyn io::Read = &mut &socket;
    io::copy(&mut reader, &mut File::from(io::stdout().as_fd().try_clone_to_owned()?))?;
    Ok(())
}
