//! Sends stretches of vectors between ranks.
//!
//! Each message says whether its sender has been stopped. So no rank goes on with what a skipped kernel should have made.

use std::ptr::slice_from_raw_parts_mut;
use std::time::Instant;

use super::team::Team;
use crate::backend::{Outcome, Spot};
use crate::cluster::mpi::{MOST_BYTES, Request};

/// Up to this much that goes to every rank is packed into one collective.
const MOST_BYTES_PACKED: u64 = 1 << 20;

/// Its sender and its receivers must list it, in the same order among their other parcels.
#[derive(Clone, Debug)]
pub struct Parcel {
    pub from: usize,
    /// `None` stands for every rank.
    pub to: Option<usize>,
    pub bytes: u64,
    pub source: Spot,
    /// With `None`, the receiver is handed the bytes.
    pub target: Option<Spot>,
}

/// An exchange that has begun.
#[derive(Default)]
#[must_use]
pub struct Flight {
    /// Each with whether it is to receive.
    requests: Vec<(Request, bool)>,
    /// The copies that are being sent, in the host's memory.
    sent: Vec<Vec<u8>>,
    /// For each parcel that arrives in the host's memory, in order: its bytes and its target.
    arrivals: Vec<(Vec<u8>, Option<Spot>)>,
}

fn pieces(start: *mut u8, bytes: u64) -> impl Iterator<Item = *mut [u8]> {
    let piece =
        move |at: u64| slice_from_raw_parts_mut(start.wrapping_add(at as usize), MOST_BYTES.min(bytes - at) as usize);
    (0..bytes).step_by(MOST_BYTES as usize).map(piece)
}

impl Team {
    /// Gives the bytes of the parcels for this rank that have no target.
    pub(super) fn exchange(&mut self, parcels: Vec<Parcel>) -> Outcome<Vec<Vec<u8>>> {
        let flight = self.begin_exchange(parcels)?;
        self.end_exchange(flight)
    }

    /// Until the exchange ends, no kernel may touch a target or write a source.
    pub(super) fn begin_exchange(&mut self, mut parcels: Vec<Parcel>) -> Outcome<Flight> {
        let (me, mut flight) = (self.world.rank, Flight::default());
        parcels.retain(|own| own.bytes > 0 && (own.from == me || own.to.is_none_or(|to| to == me)));
        if parcels.is_empty() {
            return Ok(flight);
        }
        self.local.backend.pause().and_then(|()| self.local.backend.finish_queue())?;
        let (started, is_stopped) = (Instant::now(), self.alarm.is_raised());
        let mut gathered = self.gather_packed(&parcels, is_stopped)?;

        for parcel in &parcels {
            let Parcel { from, to, bytes, source, target } = *parcel;
            if from != me {
                (self.traffic.bytes, self.traffic.messages) = (self.traffic.bytes + bytes, self.traffic.messages + 1);
            }
            match (to, &mut gathered) {
                (None, Some(all)) => {
                    let own = all[from].drain(..bytes as usize).collect();
                    flight.arrivals.extend((from != me || target.is_none()).then_some((own, target)));
                }
                (None, None) => self.broadcast(parcel, &mut flight)?,
                (Some(to), _) if to == from => match target {
                    Some(target) => {
                        let (source, target) = (self.locate(source)?, self.locate(target)?);
                        self.local.backend.copy(source, target, bytes as usize)?;
                    }
                    None => flight.arrivals.push((self.bytes_of(parcel)?, None)),
                },
                (Some(to), _) if from == me => {
                    let start = match self.address(source)? {
                        Some(start) => start,
                        None => flight.sent.push_mut(self.bytes_of(parcel)?).as_mut_ptr(),
                    };
                    // SAFETY: a window outlives the exchange, and so does the flight's copy.
                    let send = |piece: *mut [u8]| (unsafe { self.world.send(piece, to, is_stopped.into()) }, false);
                    flight.requests.extend(pieces(start, bytes).map(send));
                }
                (Some(_), _) => {
                    let start = match target.map(|own| self.address(own)).transpose()?.flatten() {
                        Some(start) => start,
                        None => flight.arrivals.push_mut((vec![0; bytes as usize], target)).0.as_mut_ptr(),
                    };
                    // SAFETY: as above.
                    let receive = |piece| (unsafe { self.world.receive(piece, Some(from)) }, true);
                    flight.requests.extend(pieces(start, bytes).map(receive));
                }
            }
        }
        self.communication += started.elapsed();
        Ok(flight)
    }

    pub(super) fn end_exchange(&mut self, Flight { requests, sent, arrivals }: Flight) -> Outcome<Vec<Vec<u8>>> {
        if requests.is_empty() && arrivals.is_empty() {
            return Ok(vec![]);
        }
        let (started, mut handed) = (Instant::now(), vec![]);
        for (request, is_to_receive) in requests {
            if self.world.wait(request) != 0 && is_to_receive {
                self.alarm.raise_here();
            }
        }
        drop(sent);
        self.communication += started.elapsed();

        // A write waits for the kernels before it, whose time is not the network's.
        self.local.backend.pause().and_then(|()| self.local.backend.finish_queue())?;
        let started = Instant::now();
        for (bytes, target) in arrivals {
            match target {
                Some(own) => self.write_here(own.storage, own.offset as u64, &bytes)?,
                None => handed.push(bytes),
            }
        }
        self.communication += started.elapsed();
        Ok(handed)
    }

    fn address(&mut self, spot: Spot) -> Outcome<Option<*mut u8>> {
        let own = self.locate(spot)?;
        Ok(self.local.address(own.storage).map(|start| start.wrapping_add(own.offset)))
    }

    fn bytes_of(&mut self, Parcel { source, bytes, .. }: &Parcel) -> Outcome<Vec<u8>> {
        self.read_here(source.storage, &(source.offset as u64..source.offset as u64 + bytes))
    }

    /// Gives what each rank has for all, unless that is too much.
    fn gather_packed(&mut self, parcels: &[Parcel], is_stopped: bool) -> Outcome<Option<Vec<Vec<u8>>>> {
        let for_all = || parcels.iter().filter(|own| own.to.is_none());
        let total: u64 = for_all().map(|own| own.bytes).sum();
        if total == 0 {
            return Ok(None);
        }
        let (mut own, mut counts) = (vec![is_stopped.into()], vec![1; self.world.size]);
        for parcel in for_all().filter(|_| total <= MOST_BYTES_PACKED) {
            counts[parcel.from] += parcel.bytes as usize;
            if parcel.from == self.world.rank {
                own.extend(self.bytes_of(parcel)?);
            }
        }
        let mut all = self.world.gather_bytes(&own, &counts).into_iter();
        let mut each: Vec<Vec<u8>> = counts.iter().map(|count| all.by_ref().take(*count).collect()).collect();
        if each.iter_mut().fold(false, |any, own| any | (own.remove(0) != 0)) {
            self.alarm.raise_here();
        }
        Ok((total <= MOST_BYTES_PACKED).then_some(each))
    }

    /// Not every MPI that can send from a GPU can do so in a collective that does not block.
    fn broadcast(&mut self, parcel: &Parcel, flight: &mut Flight) -> Outcome<()> {
        let is_own = parcel.from == self.world.rank;
        let place = parcel.target.map(|own| self.locate(own)).transpose()?;
        let direct = place.and_then(|own| Some(self.local.host_address(own.storage)?.wrapping_add(own.offset)));
        let start = match direct {
            Some(start) => start,
            None if is_own && parcel.target.is_some() => flight.sent.push_mut(self.bytes_of(parcel)?).as_mut_ptr(),
            None => {
                let bytes = if is_own { self.bytes_of(parcel)? } else { vec![0; parcel.bytes as usize] };
                flight.arrivals.push_mut((bytes, parcel.target)).0.as_mut_ptr()
            }
        };
        // SAFETY: a window outlives the exchange, and so does the flight's copy.
        let broadcast = |piece| (unsafe { self.world.start_broadcast(piece, parcel.from) }, false);
        flight.requests.extend(pieces(start, parcel.bytes).map(broadcast));
        Ok(())
    }
}
