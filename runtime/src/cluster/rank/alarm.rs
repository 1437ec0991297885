//! Stops the kernels of every rank, from any thread of any rank.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use sarek::ir::status::{CLEAR, INTERRUPTED};

use crate::backend::Stopper;
use crate::cluster::mpi::Communicator;
use crate::stop::Stop;

const LISTENING_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Counts {
    sounded: AtomicU64,
    heard: AtomicU64,
}

#[derive(Clone)]
pub struct Alarm {
    stop: Stop,
    counts: Arc<Counts>,
}

impl Alarm {
    /// Every rank must call this. `stop` is that of the rank's device.
    pub fn install(world: Communicator, stop: Stop, mut stopper: Stopper) -> Alarm {
        let (alarm, ranks) = (Alarm { stop, counts: Arc::default() }, world.duplicate());
        let (own, (ready, is_ready)) = (alarm.clone(), std::sync::mpsc::channel());
        std::thread::spawn(move || {
            // This stops nothing, but gives the thread the GPU's context, which MPI may need on any thread that calls it.
            stopper(CLEAR);
            own.stop.on_stop(stopper);
            let _ = ready.send(());
            own.relay(ranks);
        });
        let _ = is_ready.recv();
        alarm
    }

    fn relay(&self, ranks: Communicator) {
        let (mut sent, nothing) = (0, &mut [0_u8; 0][..]);
        loop {
            while sent < self.counts.sounded.load(SeqCst) {
                sent += 1;
                let others = (0..ranks.size).filter(|rank| *rank != ranks.rank);
                // SAFETY: the messages are empty.
                let requests: Vec<_> = others.map(|rank| unsafe { ranks.send(nothing, rank, 0) }).collect();
                self.hear();
                requests.into_iter().for_each(|request| _ = ranks.wait(request));
            }
            while ranks.has_message() {
                // SAFETY: as above.
                ranks.wait(unsafe { ranks.receive(nothing, None) });
                self.hear();
            }
            std::thread::sleep(LISTENING_INTERVAL);
        }
    }

    fn hear(&self) {
        self.raise_here();
        self.counts.heard.fetch_add(1, SeqCst);
    }

    pub fn sound(&self) {
        self.counts.sounded.fetch_add(1, SeqCst);
    }

    pub fn raise_here(&self) {
        self.stop.raise(INTERRUPTED);
    }

    pub fn is_raised(&self) -> bool {
        self.stop.is_raised()
    }

    /// Every rank must call this. It waits for the alarms that are on their way, so that none stops later work.
    pub fn clear<T>(&self, world: Communicator, clear_device: impl FnOnce() -> T) -> T {
        let all = world.sums(&[self.counts.sounded.load(SeqCst)], |_| {})[0];
        while self.counts.heard.load(SeqCst) < all {
            std::thread::sleep(LISTENING_INTERVAL / 8);
        }
        self.stop.clear_after(0, |_| clear_device())
    }
}
