//! Launching a kernel that prints. It writes its lines to a hidden vector, called its log.

use sarek::ir::log::{self, Format};
use spoc_runtime::Launch;

use super::call::KernelCall;
use super::launcher::Launcher;
use crate::error::Result;
use crate::front_end::Event;

impl Launcher<'_> {
    /// Launches a kernel with a new log inserted at `position` among its vectors. Waits for the launch, and reports
    /// what it printed even if it failed.
    pub(super) fn launch_with_log(
        &mut self,
        call: &KernelCall,
        launch: Launch,
        position: usize,
        formats: &[Format],
    ) -> Result<()> {
        let (state, span) = (&mut *self.state, call.user_span);
        let words = state.ask(span, |runtime| runtime.vector_on_device(&call.placement, 4, log::WORDS as u64, true))?;
        let mut vectors = launch.vectors.to_vec();
        vectors.insert(position, (&words, true));
        state.ask(span, |runtime| runtime.launch(Launch { vectors: &vectors, ..launch }))?;

        let ended = state.ask(span, |runtime| runtime.sync());
        let printed = state.ask(span, |runtime| {
            log::read(formats, |range| {
                let part = words.part(range.start as u64, range.len() as u64).ok_or(spoc_runtime::Error::VectorLost)?;
                Ok(runtime.peek(&part)?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
            })
        });
        if let Ok(printed) = &printed {
            self.report(Event::Printed(printed.text.clone()));
            if printed.left_out > 0 {
                self.report(Event::Notice(format!("… and {} more from `printf`", printed.left_out)));
            }
        }
        ended.and(printed.map(drop))
    }
}
