//! A stream for each queue, with the events that order and time their work.

use std::collections::HashMap;

use cudarc::driver::sys::{self, CUevent, CUresult, CUstream, CUstream_flags};

use super::driver::{cu, fetch};
use crate::backend::Outcome;
use crate::protocol::{ProgramId, Queue, Report};

pub struct Queues {
    pub current: CUstream,
    /// Of the current one.
    pub number: Queue,
    streams: HashMap<Queue, CUstream>,
    /// Queue 0 has this one, unless it has the caller's.
    own_first: CUstream,
    /// Each event starts a run of one program's launches, or a gap. Queues change only in a gap.
    timeline: Vec<(CUevent, Option<ProgramId>)>,
    marks: Vec<CUevent>,
    spare_events: Vec<CUevent>,
}

pub fn new_stream() -> Outcome<CUstream> {
    fetch!(cuStreamCreate(_, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))
}

impl Queues {
    pub fn new() -> Outcome<Queues> {
        let current = new_stream()?;
        Ok(Queues {
            current,
            number: 0,
            own_first: current,
            streams: [(0, current)].into(),
            timeline: vec![],
            marks: vec![],
            spare_events: vec![],
        })
    }

    fn record(&mut self) -> Outcome<CUevent> {
        let event = self.spare_events.pop().map_or_else(|| fetch!(cuEventCreate(_, 0)), Ok)?;
        cu!(cuEventRecord(event, self.current)).map(|()| event)
    }

    /// An event costs as much as a launch, so launches of one program in a row share theirs.
    pub fn start_timing(&mut self, program: Option<ProgramId>) -> Outcome<()> {
        if self.timeline.last().and_then(|(_, running)| *running) != program {
            let event = self.record()?;
            self.timeline.push((event, program));
        }
        Ok(())
    }

    pub fn switch(&mut self, queue: Queue) -> Outcome<()> {
        let next = self.streams.get(&queue).copied().map_or_else(new_stream, Ok)?;
        self.streams.insert(queue, next);
        self.start_timing(None)?;
        let mark = self.record()?;
        self.marks.push(mark);
        // Nothing says which vectors the caller's own work touches.
        if self.number == 0 && self.current != self.own_first {
            cu!(cuStreamWaitEvent(next, mark, 0))?;
        }
        (self.current, self.number) = (next, queue);
        Ok(())
    }

    /// Makes a stream wait for the current queue's work so far.
    pub fn hold(&mut self, stream: CUstream) -> Outcome<()> {
        self.start_timing(None)?;
        let event = self.record()?;
        self.spare_events.push(event);
        cu!(cuStreamWaitEvent(stream, event, 0))
    }

    /// For when queue 0 is the current one.
    pub fn replace_first(&mut self, stream: Option<CUstream>) -> Outcome<()> {
        let next = stream.unwrap_or(self.own_first);
        self.hold(next)?;
        self.current = next;
        self.streams.insert(0, next);
        Ok(())
    }

    /// Whether one of these queues, other than the current one, has work left. There is a bit for each.
    pub fn is_another_busy(&self, queues: u32) -> bool {
        let mut others =
            self.streams.iter().filter(|(number, _)| **number != self.number && queues >> **number & 1 != 0);
        // SAFETY: the stream is never destroyed.
        others.any(|(_, stream)| unsafe { sys::cuStreamQuery(*stream) } != CUresult::CUDA_SUCCESS)
    }

    pub fn wait_for(&mut self, mark: usize) -> Outcome<()> {
        self.start_timing(None)?;
        cu!(cuStreamWaitEvent(self.current, self.marks[mark], 0))
    }

    pub fn finish_current(&mut self) -> Outcome<()> {
        self.start_timing(None)?;
        cu!(cuStreamSynchronize(self.current))
    }

    pub fn drain(&mut self, report: &mut Report) -> Outcome<()> {
        self.start_timing(None)?;
        self.streams.values().try_for_each(|stream| cu!(cuStreamSynchronize(*stream)))?;
        for pair in self.timeline.windows(2) {
            if let [(start, Some(program)), (end, _)] = *pair {
                report.add_kernel_time(program, fetch!(cuEventElapsedTime(_, start, end))?.into());
            }
        }
        self.spare_events.extend(self.timeline.drain(..).map(|(event, _)| event).chain(self.marks.drain(..)));
        Ok(())
    }
}
