//! What the evaluator does for a front end that is drawing a plot, showing a value or using a file.

use std::rc::Rc;

use sarek::types::Type;
use sarek::value::Value;
use sarek::{Name, Span};
use spoc_runtime::DeviceInfo;

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::front_end::{Event, Services};
use crate::state::State;

impl Services for Evaluator<'_, '_> {
    fn state(&mut self) -> &mut State {
        self.launcher.state
    }

    fn default_device(&mut self, span: Span) -> Result<Rc<DeviceInfo>> {
        self.launcher.default_device(span)
    }

    fn is_muted(&self) -> bool {
        self.launcher.is_muted
    }

    fn report(&mut self, event: Event) {
        self.launcher.report(event);
    }

    fn call_library(
        &mut self,
        name: &str,
        arguments: Vec<(Type, Value)>,
        device: Rc<DeviceInfo>,
        span: Span,
    ) -> Result<Value> {
        Ok(self.unrecorded(span, |this| this.library_call(name, arguments, device, span))?.0)
    }
}

impl Evaluator<'_, '_> {
    /// Has the front end show a value. It waits for the devices first, so that nothing is shown after a fault.
    pub fn show(&mut self, value: &Value, ty: &Type, name: Option<&Name>, span: Span) -> Result<()> {
        self.runtime(span, |runtime| runtime.sync())?;
        if ty.is_unit() {
            return Ok(());
        }
        self.launcher.front_end.show(self, value, ty, name, span).map_err(|error| self.add_call_chain(error))
    }
}
