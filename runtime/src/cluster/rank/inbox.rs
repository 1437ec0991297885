//! How orders reach a rank. Rank 0 reads them, and broadcasts them to the others.

use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::alarm::Alarm;
use crate::cluster::lines::{self, Line, MOST_BYTES_UNREAD};
use crate::cluster::mpi::Communicator;
use crate::cluster::orders::{Order, Task};

/// The first broadcast has a length and this many bytes, which is often all.
const FIRST_BYTES: usize = 1016;
/// How long the ranks have to stop in good order, once nobody is left to give them orders.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

type Output = Arc<Mutex<dyn Write + Send>>;

pub struct Inbox {
    world: Communicator,
    /// Only rank 0 has one.
    link: Option<Link>,
    batch: Vec<u8>,
    taken: usize,
}

struct Link {
    messages: Receiver<Vec<u8>>,
    output: Output,
    /// Dropping it tells the reader that the ranks have stopped.
    _is_serving: Sender<()>,
}

impl Inbox {
    pub fn new(
        world: Communicator,
        link: Option<(impl Read + Send + 'static, impl Write + Send + 'static)>,
        alarm: Option<Alarm>,
    ) -> Inbox {
        let link = link.filter(|_| world.rank == 0).map(|(input, output)| {
            let (output, (sender, messages), (is_serving, served)): (Output, _, _) =
                (Arc::new(Mutex::new(output)), channel(), channel());
            let its_output = output.clone();
            std::thread::spawn(move || {
                read_orders(input, &its_output, &sender, alarm.as_ref());
                alarm.iter().for_each(Alarm::sound);
                drop(sender);
                if served.recv_timeout(TIME_TO_STOP) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                    super::die();
                }
            });
            Link { messages, output, _is_serving: is_serving }
        });
        Inbox { world, link, batch: vec![], taken: 0 }
    }

    pub fn next(&mut self) -> io::Result<Order> {
        if self.taken == self.batch.len() {
            (self.batch, self.taken) = (self.next_batch(), 0);
        }
        let (order, rest) = postcard::take_from_bytes(&self.batch[self.taken..]).map_err(io::Error::other)?;
        self.taken = self.batch.len() - rest.len();
        Ok(order)
    }

    fn next_batch(&self) -> Vec<u8> {
        let mut batch = vec![];
        if let Some(Link { messages, .. }) = &self.link {
            batch = messages.recv().unwrap_or_else(|_| lines::encoded(&Order::Task(Task::Stop)));
            batch.extend(messages.try_iter().flatten());
        }
        if self.world.size > 1 {
            let mut first = [&(batch.len() as u64).to_le_bytes()[..], &batch[..batch.len().min(FIRST_BYTES)]].concat();
            first.resize(8 + FIRST_BYTES, 0);
            self.world.broadcast(&mut first, 0);
            batch.resize(first.first_chunk().map_or(0, |own| u64::from_le_bytes(*own) as usize), 0);
            let count = batch.len().min(FIRST_BYTES);
            batch[..count].copy_from_slice(&first[8..][..count]);
            self.world.broadcast(&mut batch[count..], 0);
        }
        batch
    }

    /// If nobody is listening, the input ends too, and that stops the ranks.
    pub fn answer(&self, message: &impl Serialize) {
        if let Some(Link { output, .. }) = &self.link {
            let output = &mut *output.lock().unwrap_or_else(PoisonError::into_inner);
            let _ = lines::write_pieces(output, &lines::encoded(message), true);
        }
    }
}

/// It reads on while the rank is busy, so that an interrupt overtakes the orders.
fn read_orders(input: impl Read, output: &Output, messages: &Sender<Vec<u8>>, alarm: Option<&Alarm>) {
    let (mut message, mut read, mut told) = (vec![], 0, 0);
    for line in lines::read(input) {
        match line {
            Line::Piece(piece, is_last) => {
                read += piece.len() as u64;
                message.extend(piece);
                if is_last {
                    let _ = messages.send(std::mem::take(&mut message));
                }
                if read - told >= MOST_BYTES_UNREAD / 4 {
                    told = read;
                    let _ = lines::write_read(&mut *output.lock().unwrap_or_else(PoisonError::into_inner), read);
                }
            }
            Line::Interrupt => alarm.into_iter().for_each(Alarm::sound),
            Line::Read(_) | Line::Other(_) => {}
        }
    }
}
