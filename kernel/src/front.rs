//! Taking a cell through its magics, for Jupyter and for `spoc run` alike.

use std::ops::Range;
use std::time::{Duration, Instant};

use spoc_magics::{Cell, CellError, Ending, Event, Output, Service};

use crate::publish::BATCH_TIME;

/// Where a cell's outputs go, and who runs the text that has no magic.
pub trait Front {
    fn show(&mut self, output: Output) -> Result<(), CellError>;

    /// Comes often while the cell runs, and each second with what it is doing.
    fn tick(&mut self, _progress: Option<(&str, Duration)>) {}

    /// Gives how much of the time went to compiling.
    fn run_plain(&mut self, _cell: &Cell, _part: Range<usize>) -> Result<Duration, CellError> {
        Ok(Duration::ZERO)
    }

    fn reset(&mut self) {}

    fn variables(&self) -> Vec<(String, String)> {
        vec![]
    }
}

pub fn run(service: &Service, cell: Cell, front: &mut impl Front) -> Result<(), CellError> {
    let wants_pictures = cell.wants_pictures;
    let outcome = run_parts(service, cell, front);
    let shown =
        service.finish_plots(wants_pictures).and_then(|animation| animation.map_or(Ok(()), |own| front.show(own)));
    outcome.and(shown)
}

fn run_parts(service: &Service, mut cell: Cell, front: &mut impl Front) -> Result<(), CellError> {
    // For each `%time` under way: the end of its code, when it began, and the time since then that was compiling.
    let (end, mut timers) = (cell.part.end, Vec::<(usize, Instant, Duration)>::new());
    loop {
        cell.variables = front.variables();
        match run_magics(service, &cell, front)? {
            Ending::Done => {}
            Ending::HandedBack(start) => {
                let compiling = front.run_plain(&cell, start..cell.part.end)?;
                timers.iter_mut().for_each(|(.., own)| *own += compiling);
            }
            Ending::Reset(start) => {
                front.reset();
                cell.part.start = start;
                continue;
            }
            Ending::Timed(part) => {
                timers.push((part.end, Instant::now(), Duration::ZERO));
                cell.part = part;
                continue;
            }
        }
        let Some((timed_end, began, compiling)) = timers.pop() else { return Ok(()) };
        let apart = if compiling.is_zero() { String::new() } else { format!(", after {compiling:.1?} to compile") };
        front
            .show(Output::Printed(format!("Wall time: {:.1?}{apart}\n", began.elapsed().saturating_sub(compiling))))?;
        cell.part = timed_end..timers.last().map_or(end, |(end, ..)| *end);
    }
}

fn run_magics(service: &Service, cell: &Cell, front: &mut impl Front) -> Result<Ending, CellError> {
    let mut execution = service.execute(cell.clone());
    loop {
        match execution.wait(BATCH_TIME) {
            Some(Event::Output(output)) => front.show(output)?,
            Some(Event::Progress { activity, elapsed }) => front.tick(Some((&activity, elapsed))),
            Some(Event::Ended(ending)) => return ending,
            None => {}
        }
        front.tick(None);
    }
}
