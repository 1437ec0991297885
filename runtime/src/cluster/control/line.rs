//! The controller's end of the line to rank 0.

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::cluster::lines::{self, MOST_BYTES_UNREAD};

pub enum Silence {
    SoFar,
    ForGood,
}

pub struct Line {
    output: Arc<Mutex<dyn Write + Send>>,
    messages: Receiver<Vec<u8>>,
    receipts: Receiver<u64>,
    sent: u64,
    read: u64,
}

impl From<RecvTimeoutError> for Silence {
    fn from(error: RecvTimeoutError) -> Silence {
        if error == RecvTimeoutError::Timeout { Silence::SoFar } else { Silence::ForGood }
    }
}

impl Line {
    /// `overhear` gets the lines that are not from rank 0.
    pub fn new(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        overhear: impl Fn(String) + Send + 'static,
    ) -> Line {
        let ((message_sender, messages), (receipt_sender, receipts)) = (channel(), channel());
        std::thread::spawn(move || {
            let mut message = vec![];
            for line in lines::read(input) {
                match line {
                    lines::Line::Piece(piece, is_last) => {
                        message.extend(piece);
                        if is_last {
                            let _ = message_sender.send(std::mem::take(&mut message));
                        }
                    }
                    lines::Line::Read(bytes) => _ = receipt_sender.send(bytes),
                    lines::Line::Other(text) => overhear(text),
                    lines::Line::Interrupt => {}
                }
            }
        });
        Line { output: Arc::new(Mutex::new(output)), messages, receipts, sent: 0, read: 0 }
    }

    pub fn receive(&self, patience: Duration) -> Result<Vec<u8>, Silence> {
        Ok(self.messages.recv_timeout(patience)?)
    }

    /// Sends the start of what is left of a message, once rank 0 has read enough of what went before.
    pub fn send_some(&mut self, rest: &mut &[u8], patience: Duration) -> Result<(), Silence> {
        self.read = self.receipts.try_iter().last().unwrap_or(self.read);
        let (now, later) = rest.split_at(rest.len().min(MOST_BYTES_UNREAD as usize / 2));
        while self.sent + now.len() as u64 > self.read + MOST_BYTES_UNREAD {
            self.read = self.receipts.recv_timeout(patience)?;
        }
        let output = &mut *self.output.lock().unwrap_or_else(PoisonError::into_inner);
        lines::write_pieces(output, now, later.is_empty()).map_err(|_| Silence::ForGood)?;
        (self.sent, *rest) = (self.sent + now.len() as u64, later);
        Ok(())
    }

    /// A failure to send is left for the next message to find.
    pub fn interrupter(&self) -> impl Fn() + Send + use<> {
        let output = self.output.clone();
        move || drop(lines::write_interrupt(&mut *output.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}
