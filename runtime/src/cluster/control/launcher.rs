//! Starts the ranks through `mpirun` or its like, finds out who died first, and leaves no process behind.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, pidfd_send_signal};

use super::line::Line;
use crate::cluster::mpi::HOW_TO_INSTALL;
use crate::cluster::orders::Member;
use crate::platform;

const USUAL_LAUNCHERS: [&str; 2] = ["mpirun", "mpiexec"];
/// Each is set only if the user has not set it. Launchers of other kinds ignore them.
const SETTINGS: [(&str, &str); 8] = [
    // A notebook in a container is often root's.
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    // A laptop may have fewer cores than ranks, or many more. Open MPI 4 and 5 spell these differently.
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    // Otherwise the other ranks would wait for a dead one for ever.
    ("SLURM_KILL_BAD_EXIT", "1"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
];
const MOST_LINES_KEPT: usize = 200;
const MOST_LINES_QUOTED: usize = 12;
/// How long the launcher has to end by itself, and then again once it has been asked to.
const TIME_TO_END: Duration = Duration::from_millis(1500);

type Output = Arc<Mutex<Vec<String>>>;

pub struct Launcher {
    name: String,
    child: Child,
    output: Output,
    members: Vec<Member>,
    /// The ranks on this host, each with a handle on its process.
    local: Arc<Vec<(usize, OwnedFd)>>,
    /// Those of them that were seen to end first.
    first_dead: Arc<OnceLock<Vec<usize>>>,
}

fn keeper(output: &Output) -> impl Fn(String) + Send + use<> {
    let output = output.clone();
    move |line| {
        let (mut all, line) =
            (output.lock().unwrap_or_else(PoisonError::into_inner), line.trim_matches([' ', '=', '\r', '\0']));
        if line.contains(char::is_alphanumeric) && !all.iter().any(|own| own == line) {
            let surplus = all.len().saturating_sub(MOST_LINES_KEPT);
            all.drain(..surplus);
            all.push(line.into());
        }
    }
}

/// Waits until some of these processes have ended, and gives their ranks.
fn first_to_end(local: &[(usize, OwnedFd)]) -> Vec<usize> {
    let mut polled: Vec<_> = local.iter().map(|(_, own)| PollFd::new(own, PollFlags::IN)).collect();
    let _ = rustix::io::retry_on_intr(|| poll(&mut polled, None));
    local.iter().zip(&polled).filter(|(_, own)| !own.revents().is_empty()).map(|((rank, _), _)| *rank).collect()
}

impl Launcher {
    pub fn spawn(
        ranks: u32,
        launcher: &[String],
        on: Option<&str>,
        program: &[OsString],
    ) -> Result<(Launcher, Line), String> {
        let path = match launcher.first() {
            Some(name) => {
                which::which(name).map_err(|_| format!("the launcher `{name}` is not a program that can be found"))?
            }
            None => USUAL_LAUNCHERS
                .iter()
                .find_map(|name| which::which(name).ok().or_else(|| platform::beside_this_program(name)))
                .ok_or_else(|| format!("a cluster needs MPI, and there is no `mpirun`; {HOW_TO_INSTALL}"))?,
        };
        let name = path.file_name().unwrap_or_default().display().to_string();
        let mut command = Command::new(&path);
        command.args(launcher.iter().skip(1)).args(["-n", &ranks.to_string()]).args(program);
        command.arg(format!("launcher={}", path.display())).args(on.map(|own| format!("on={own}")));
        command.envs(SETTINGS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)) };

        let mut child = command.spawn().map_err(|error| format!("cannot start `{name}`: {error}"))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(format!("`{name}` has no pipes"));
        };
        let output = Output::default();
        let (keep, line) = (keeper(&output), Line::new(stdout, stdin, keeper(&output)));
        std::thread::spawn(move || {
            BufReader::new(stderr)
                .split(b'\n')
                .map_while(Result::ok)
                .for_each(|own| keep(String::from_utf8_lossy(&own).into()));
        });
        Ok((Launcher { name, child, output, members: vec![], local: Arc::default(), first_dead: Arc::default() }, line))
    }

    pub fn watch(&mut self, members: Vec<Member>) {
        // A rank in a container may have this host's name, and the number of some other process here.
        let is_here =
            |own: &Member| own.host == platform::host_name() && platform::descends_from(own.process, self.child.id());
        let handle = |own: &Member| pidfd_open(Pid::from_raw(own.process as i32)?, PidfdFlags::empty()).ok();
        let here = members.iter().enumerate().filter(|(_, own)| is_here(own));
        self.local = Arc::new(here.filter_map(|(rank, own)| Some((rank, handle(own)?))).collect());
        self.members = members;
        self.output.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let (local, first_dead) = (self.local.clone(), self.first_dead.clone());
        if !local.is_empty() {
            std::thread::spawn(move || first_dead.set(first_to_end(&local)));
        }
    }

    pub fn has_a_death(&mut self) -> bool {
        self.first_dead.get().is_some() || !matches!(self.child.try_wait(), Ok(None))
    }

    fn status_within(&mut self, patience: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.child.try_wait().ok().flatten()
    }

    pub fn wait_to_end(mut self) {
        self.status_within(2 * TIME_TO_END);
    }

    /// It starts with a new line, unless it is empty.
    pub fn quoted_output(&self) -> String {
        let all = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().take(MOST_LINES_QUOTED).map(|line| format!("\n  {}: {line}", self.name)).collect()
    }

    /// A rank's witness and Open MPI name a "rank", Slurm a "task", and MPICH a "PID".
    fn rank_named_in_output(&self) -> Option<usize> {
        let text = self.output.lock().unwrap_or_else(PoisonError::into_inner).join(" ");
        let words: Vec<_> = text.split([' ', ':']).collect();
        words.windows(2).find_map(|pair| match (pair[0], pair[1].parse::<usize>().ok()?) {
            ("rank" | "task", rank) => (rank < self.members.len()).then_some(rank),
            ("PID", process) => self.members.iter().position(|own| own.process as usize == process),
            _ => None,
        })
    }

    pub fn post_mortem(mut self) -> String {
        let status = self.status_within(TIME_TO_END);
        // Its last words may still be in the pipe.
        std::thread::sleep(Duration::from_millis(50));
        let dead = self.first_dead.get().cloned().unwrap_or_default();
        let (named, is_all_here) = (self.rank_named_in_output(), self.local.len() == self.members.len());
        let seen = dead.first().copied();
        let culprit = if is_all_here && dead.len() == 1 { seen } else { named.or(seen) };

        let (name, ending) = (&self.name, status.map_or(String::new(), |own| format!(" ({own})")));
        match culprit.filter(|_| status.is_none_or(|own| own.signal().is_none())) {
            Some(rank) => {
                let Member { host, process, .. } = &self.members[rank];
                let output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
                let own_words = output.iter().find_map(|line| Some(line.split_once(&format!("rank {rank}: "))?.1));
                format!(
                    "rank {rank} died, which was process {process} on {host}{}",
                    own_words.map(|own| format!(": {own}")).unwrap_or_default()
                )
            }
            None if self.members.is_empty() => {
                format!("`{name}` ended before the ranks had started{ending}{}", self.quoted_output())
            }
            None => format!("its launcher `{name}` ended{ending}{}", self.quoted_output()),
        }
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.child);
        if self.status_within(Duration::ZERO).is_none() {
            let _ = kill_process_group(group, Signal::TERM);
            self.status_within(TIME_TO_END);
        }
        let _ = kill_process_group(group, Signal::KILL);
        self.local.iter().for_each(|(_, own)| _ = pidfd_send_signal(own, Signal::KILL));
        let _ = self.child.wait();
    }
}
