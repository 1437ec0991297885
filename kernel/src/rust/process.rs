//! The supervisor's end of a runner.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, send, socketpair};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};

use super::runner::{ORDERS_DESCRIPTOR, RUNNER_ARGUMENT};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
/// A reader of standard input takes a whole packet at a time, and Rust's has room for this much.
const PACKET_BYTES: usize = 4096;
/// A snapshot never answers if another thread held a lock when it was made.
const LONGEST_RESUMPTION: Duration = Duration::from_secs(5);

pub struct RunnerProcess {
    /// `None` once it has ended.
    pid: Option<Pid>,
    group: Pid,
    pub snapshot: Option<Pid>,
    /// It had several threads when the snapshot was made.
    pub had_threads: bool,
    pub orders: UnixStream,
    replies: String,
    /// A socket of packets, so that an empty one is an end of input that does not last.
    input: OwnedFd,
    pub out: File,
    pub err: File,
}

/// All that is there now, if that is not too much. A pipe holds less, so nothing written earlier stays behind.
pub fn available(source: impl Read) -> Vec<u8> {
    let mut bytes = vec![];
    let _ = source.take(1 << 20).read_to_end(&mut bytes);
    bytes
}

impl RunnerProcess {
    pub fn spawn(service: &str) -> io::Result<RunnerProcess> {
        // A snapshot outlives its parent, and must then become this process's child.
        spoc_runtime::platform::adopt_orphans()?;
        let ((orders, its_orders), (out, its_out), (err, its_err)) = (UnixStream::pair()?, io::pipe()?, io::pipe()?);
        let (input, its_input) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let mut command = spoc_runtime::platform::helper_command(RUNNER_ARGUMENT);
        command.arg(service).stdin(its_input).stdout(its_out).stderr(its_err);
        // SAFETY: `dup2` may be called between a fork and an exec.
        unsafe {
            command.pre_exec(move || match libc::dup2(its_orders.as_raw_fd(), ORDERS_DESCRIPTOR) {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            })
        };
        let pid = Pid::from_child(&command.spawn()?);
        let [out, err] = [out, err].map(|pipe| File::from(OwnedFd::from(pipe)));
        orders.set_nonblocking(true)?;
        [&out, &err].into_iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(RunnerProcess {
            pid: Some(pid),
            group: pid,
            snapshot: None,
            had_threads: false,
            orders,
            replies: String::new(),
            input,
            out,
            err,
        })
    }

    /// If it is gone, `ended` will say so.
    pub fn order(&mut self, line: &str) {
        let _ = self.orders.write_all(format!("{line}\n").as_bytes());
    }

    /// Waits a moment for any news, and gives whether its order is done.
    pub fn wait(&mut self) -> bool {
        let mut sources = [
            PollFd::new(&self.orders, PollFlags::IN),
            PollFd::new(&self.out, PollFlags::IN),
            PollFd::new(&self.err, PollFlags::IN),
        ];
        let _ = poll(&mut sources, Some(&TICK));
        self.replies += &String::from_utf8_lossy(&available(&self.orders));
        let whole: String = self.replies.drain(..self.replies.rfind('\n').map_or(0, |end| end + 1)).collect();
        for line in whole.lines() {
            let told = line.strip_prefix("snapshot ").and_then(|rest| rest.split_once(' '));
            self.snapshot = told.and_then(|(pid, _)| Pid::from_raw(pid.parse().ok()?));
            self.had_threads = told.map_or(self.had_threads, |(_, threads)| threads != "1");
        }
        whole.ends_with("done\n")
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        let (_, status) = waitpid(Some(self.pid?), WaitOptions::NOHANG).ok()??;
        self.pid = None;
        Some(ExitStatus::from_raw(status.as_raw()))
    }

    /// Its subprocesses get what Ctrl-C would give them.
    pub fn kill(&self) {
        if let Some(pid) = self.pid {
            let _ = kill_process(pid, Signal::KILL).and_then(|()| kill_process_group(self.group, Signal::INT));
        }
    }

    /// After it has ended: puts its snapshot in its place, if there is one that works.
    pub fn resume(&mut self) -> bool {
        self.wait();
        self.pid = self.snapshot.take();
        self.order("resume");
        let began = Instant::now();
        while self.pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok()) && self.ended().is_none() {
            if self.wait() {
                return true;
            } else if began.elapsed() > LONGEST_RESUMPTION {
                self.kill();
            }
        }
        self.pid = None;
        false
    }

    pub fn is_reading_input(&self) -> bool {
        self.pid.is_some_and(spoc_runtime::platform::is_reading_standard_input)
    }

    /// `None` is the end of input.
    pub fn type_in(&self, line: Option<String>) {
        let line = line.map(|line| line + "\n").unwrap_or_default();
        for packet in line.as_bytes().chunks(PACKET_BYTES).chain(line.is_empty().then_some(&[][..])) {
            let _ = send(&self.input, packet, SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        }
    }
}

impl Drop for RunnerProcess {
    fn drop(&mut self) {
        for pid in [self.pid, self.snapshot].into_iter().flatten() {
            let _ = kill_process(pid, Signal::KILL).and_then(|()| waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}
