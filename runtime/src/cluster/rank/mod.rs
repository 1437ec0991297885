//! One rank: it joins the job, opens a device, and carries out each order in step with the others.

mod alarm;
mod deal;
mod exchange;
mod files;
mod founding;
mod inbox;
mod launch;
mod local;
mod merge;
mod parts;
mod sorting;
mod tasks;
mod team;
mod witness;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use inbox::Inbox;
use witness::die;

use super::mpi::{Communicator, miscount};
use super::orders::{Order, Task};
use crate::platform;
use crate::runtime::refusal;

#[derive(Debug, Default)]
pub struct RankOptions {
    /// The selector of its device.
    pub on: Option<String>,
    /// The program that started it, beside which MPI's library may be.
    pub launcher: Option<PathBuf>,
}

impl RankOptions {
    /// Reads what `control/launcher.rs` writes after the program's name.
    pub fn of(arguments: &[String]) -> RankOptions {
        let value = |name| arguments.iter().find_map(|own| own.strip_prefix(name));
        RankOptions { on: value("on=").map(String::from), launcher: value("launcher=").map(PathBuf::from) }
    }
}

/// Whether a launcher of MPI started this process.
pub fn is_in_an_mpi_job() -> bool {
    witness::RANK_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
}

/// Rank 0 takes its orders from standard input, and answers on standard output.
pub fn serve_as_rank(options: &RankOptions) -> io::Result<()> {
    platform::name_this_process("spoc-rank");
    witness::fork()?;
    let own = |descriptor: std::os::fd::BorrowedFd| descriptor.try_clone_to_owned().map(File::from);
    let (input, output) = (own(io::stdin().as_fd())?, own(io::stdout().as_fd())?);
    // A driver or MPI may print, which must not break into a message.
    rustix::stdio::dup2_stdout(io::stderr())?;
    serve(join(options)?, options, Some((input, output)))
}

/// For a job in which every process runs the same command. Rank 0 also calls `control` on another thread, with a socket
/// for `Start::Join`, and gives its result.
pub fn serve_in_job<T: Send>(
    on: Option<String>,
    control: impl FnOnce(UnixStream) -> T + Send,
) -> io::Result<Option<T>> {
    let options = RankOptions { on, launcher: which::which("mpirun").ok() };
    let world = join(&options)?;
    // With another MPI's library, each process would be a job of its own, and run the whole program.
    let started = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    if let Some(started) = started.filter(|own: &usize| *own != world.size) {
        return Err(io::Error::other(miscount(started, world.size)));
    }
    if world.rank != 0 {
        return serve(world, &options, None::<(UnixStream, UnixStream)>).map(|()| None);
    }
    let (ours, theirs) = UnixStream::pair()?;
    std::thread::scope(|scope| {
        let controller = scope.spawn(|| control(theirs));
        if let Err(error) = ours.try_clone().and_then(|input| serve(world, &options, Some((input, ours)))) {
            eprintln!("error: {error}");
            die();
        }
        Ok(controller.join().ok())
    })
}

fn join(options: &RankOptions) -> io::Result<Communicator> {
    platform::volunteer_for_lack_of_memory(500);
    witness::end_with_the_parent();
    Communicator::world(options.launcher.as_deref()).map_err(io::Error::other)
}

fn serve(
    world: Communicator,
    options: &RankOptions,
    link: Option<(impl Read + Send + 'static, impl Write + Send + 'static)>,
) -> io::Result<()> {
    let founded = founding::found(world, options.on.as_deref());
    let mut inbox = Inbox::new(world, link, founded.as_ref().ok().map(|(team, _)| team.alarm.clone()));
    inbox.answer(&(env!("CARGO_PKG_VERSION"), founded.as_ref().map(|(_, greeting)| greeting)));
    if let Ok((mut team, _)) = founded {
        loop {
            let order = inbox.next()?;
            if matches!(order, Order::Task(Task::Stop)) {
                break;
            }
            let wants_answer = order.wants_answer();
            let reply = team
                .obey(order)
                .map_err(|failure| io::Error::other(format!("rank {}: {}", world.rank, refusal(failure))))?;
            if wants_answer {
                inbox.answer(&reply);
            }
        }
        // MPI complains of a message that is never received.
        team.alarm.clear(world, || ());
    }
    drop(inbox);
    world.finalize();
    Ok(())
}
