//! The process's one connection to spoc.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::ring::Ring;
use crate::system::Mappings;
use crate::variables::Variables;
use crate::wire::{self, Datum, Reply, Request};
use crate::{Error, Result, Value, notebook, system, variables};

#[derive(Default)]
pub struct Client {
    pub link: Option<Link>,
    /// Hashes of the launches that spoc has accepted since definitions last changed. Others like them are queued.
    /// With each is whether its kernel uses any of the notebook's variables by name.
    pub accepted: Vec<(u64, bool)>,
    pub loans: usize,
    pub(crate) variables: Variables,
    pub(crate) mappings: Mappings,
}

pub struct Link {
    socket: UnixStream,
    ring: Ring,
    received: Vec<u8>,
    /// The names in the latest `Reply::Changed`.
    changed: Vec<String>,
}

/// Something that spoc keeps until this is dropped. Number 0 is nothing.
pub struct Handle(pub u64);

impl Drop for Handle {
    fn drop(&mut self) {
        if self.0 != 0 {
            // With spoc gone, there is nothing to release.
            let _ = client().queue(&Request::Release(self.0));
        }
    }
}

pub fn client() -> MutexGuard<'static, Client> {
    static OWN: std::sync::LazyLock<Mutex<Client>> = std::sync::LazyLock::new(Mutex::default);
    notebook::shared_client().unwrap_or_else(|| &OWN).lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn ask(request: &Request) -> Result<Reply> {
    Ok(client().call(request)?.0)
}

pub fn value(request: &Request) -> Result<Datum> {
    match ask(request)? {
        Reply::Value(value) => Ok(value),
        other => Err(unexpected(&other)),
    }
}

/// For a request that runs Sarek code, which may read and change the names that a cell's variables share.
pub fn evaluate(request: &Request) -> Result<Value> {
    let mut locked = client();
    locked.share_changes()?;
    let answer = locked.call(request);
    let changed = locked.link.as_mut().map(|link| std::mem::take(&mut link.changed)).unwrap_or_default();
    drop(locked);
    let followed = variables::follow_sarek(&changed);
    match answer?.0 {
        Reply::Value(datum) => followed.and(Ok(Value::adopt(datum))),
        other => Err(unexpected(&other)),
    }
}

pub fn unexpected(answer: &impl std::fmt::Debug) -> Error {
    Error::new(format_args!("this is a bug in spoc: it answered with {answer:?}"))
}

fn unreachable(error: io::Error) -> Error {
    Error::new(format_args!("cannot reach spoc: {error}"))
}

/// It ends when its socket closes.
fn start_server() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let program = std::env::var_os("SPOC_BIN").unwrap_or("spoc".into());
    let advice = |error| io::Error::other(format!("{error}; put `spoc` on the PATH, or name it in SPOC_BIN"));
    Command::new(program).arg("serve").stdin(OwnedFd::from(theirs)).spawn().map_err(advice)?;
    Ok(ours)
}

impl Client {
    /// An earlier link stays open until spoc has answered on the new one, so that nothing is released.
    pub fn connect(&mut self, resumed: bool) -> Result<()> {
        let mut link = Link::open().map_err(unreachable)?;
        link.call(&Request::Hello(wire::VERSION, resumed))?;
        self.link = Some(link);
        Ok(())
    }

    fn link(&mut self) -> Result<&mut Link> {
        if self.link.is_none() {
            self.connect(false)?;
        }
        self.link.as_mut().ok_or_else(|| Error::new("cannot reach spoc"))
    }

    pub fn has_failed(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.ring.header().has_failed.load(SeqCst))
    }

    pub fn queue(&mut self, request: &Request) -> Result<()> {
        self.link()?.send(request).map_err(unreachable)
    }

    pub fn call(&mut self, request: &Request) -> Result<(Reply, Option<OwnedFd>)> {
        let answer = self.link()?.call(request);
        if answer.is_err() || matches!(request, Request::Evaluate(..) | Request::Select(_) | Request::CellEnds(_)) {
            self.accepted.clear();
        }
        answer
    }
}

impl Link {
    fn open() -> io::Result<Link> {
        let socket = match notebook::address() {
            Some(name) => system::connect(name)?,
            None => start_server()?,
        };
        let ring = loop {
            if let Some(descriptor) = system::receive(&socket, &mut vec![], true)? {
                break Ring::map(descriptor)?;
            }
        };
        Ok(Link { socket, ring, received: vec![], changed: vec![] })
    }

    fn send(&mut self, request: &Request) -> io::Result<()> {
        let message = wire::framed(request);
        let mut rest = &message[..];
        while !rest.is_empty() {
            let pushed = self.ring.push(rest);
            rest = &rest[pushed..];
            if self.ring.header().is_asleep.swap(false, SeqCst) || request.wants_answer() && rest.is_empty() {
                self.socket.write_all(&[0])?;
            }
            if pushed == 0 {
                // spoc may itself be waiting to be read.
                system::receive(&self.socket, &mut self.received, false)?;
                self.answer()?;
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        Ok(())
    }

    fn call(&mut self, request: &Request) -> Result<(Reply, Option<OwnedFd>)> {
        self.send(request).map_err(unreachable)?;
        let mut descriptor = None;
        loop {
            descriptor = system::receive(&self.socket, &mut self.received, true).map_err(unreachable)?.or(descriptor);
            match self.answer().map_err(unreachable)? {
                Some(Reply::Failed(rendered)) => return Err(Error(rendered)),
                Some(answer) => return Ok((answer, descriptor)),
                None => {}
            }
        }
    }

    /// Passes on the outputs that have arrived.
    fn answer(&mut self) -> io::Result<Option<Reply>> {
        for reply in wire::unframed(&mut self.received).ok_or(io::ErrorKind::InvalidData)? {
            match reply {
                Reply::Changed(names) => self.changed = names,
                Reply::Printed(text) => print!("{text}"),
                Reply::Shown(_, json) if notebook::address().is_some() => notebook::send(notebook::OUTPUT, &json),
                Reply::Warning(text) | Reply::Shown(text, _) => eprintln!("{text}"),
                answer => return Ok(Some(answer)),
            }
        }
        Ok(None)
    }
}
