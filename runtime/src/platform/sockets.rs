//! Sockets with no file.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use rustix::event::PollFlags;
use rustix::net::sockopt::socket_peercred;

/// The peer has closed its end, even if there is still something to read.
pub const HUNG_UP: PollFlags = PollFlags::RDHUP;

/// Only this user's processes can connect to it.
pub struct PrivateListener(UnixListener);

impl PrivateListener {
    pub fn bind(name: &str) -> io::Result<PrivateListener> {
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?).map(PrivateListener)
    }

    pub fn incoming(&self) -> impl Iterator<Item = UnixStream> {
        let is_ours =
            |socket: &UnixStream| socket_peercred(socket).is_ok_and(|peer| peer.uid == rustix::process::geteuid());
        self.0.incoming().flatten().filter(is_ours)
    }
}

pub fn connect_privately(name: &str) -> io::Result<UnixStream> {
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)
}
