//! The trait that a front end implements, and the one through which it calls back.

use std::rc::Rc;

use sarek::builtins::Plot;
use sarek::check::StoredArray;
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Name, Sources, Span};
use spoc_runtime::DeviceInfo;

use super::event::Event;
use crate::error::Result;
use crate::state::State;
use crate::value::{Arguments, text};

/// Only `report` must be implemented. Without the others, a program that plots or uses files gets an error.
///
/// A request may run kernels, which report events in turn, so every method takes a shared reference.
pub trait FrontEnd {
    /// Receives an event. `sources` has the text that the event's spans point into.
    fn report(&self, event: Event, sources: &Sources);

    /// Shows the value of a cell's last expression, unless that is `()`. If the expression is a variable, `name` is its
    /// name.
    fn show(
        &self,
        engine: &mut dyn Services,
        value: &Value,
        ty: &Type,
        _name: Option<&Name>,
        _span: Span,
    ) -> Result<()> {
        engine.report(Event::Printed(text(value, ty) + "\n"));
        Ok(())
    }

    fn plot(&self, _engine: &mut dyn Services, _kind: Plot, arguments: &Arguments) -> Result<()> {
        Err(arguments.error("this front end cannot draw plots"))
    }

    fn save_plot(&self, _engine: &mut dyn Services, arguments: &Arguments) -> Result<()> {
        Err(arguments.error("this front end cannot draw plots"))
    }

    /// Returns the type that an array's elements load as, or `None` if its file has no type of its own. The type checker
    /// needs this before `load` runs.
    fn element_type(&self, _state: &mut State, _array: &StoredArray, _span: Span) -> Result<Option<Type>> {
        Ok(None)
    }

    /// Carries out a call of `load`. The result must be a vector of the type `ty`.
    fn load(&self, _engine: &mut dyn Services, arguments: &Arguments, _ty: &Type) -> Result<Value> {
        Err(arguments.error("this front end cannot load files"))
    }

    /// The result must be a list of strings.
    fn load_names(&self, _engine: &mut dyn Services, arguments: &Arguments) -> Result<Value> {
        Err(arguments.error("this front end cannot load files"))
    }

    fn save(&self, _engine: &mut dyn Services, arguments: &Arguments) -> Result<()> {
        Err(arguments.error("this front end cannot save files"))
    }
}

/// What the engine does for a front end that is serving one of its requests.
pub trait Services {
    fn state(&mut self) -> &mut State;

    /// The device for work that names none.
    fn default_device(&mut self, span: Span) -> Result<Rc<DeviceInfo>>;

    /// Whether the code is only being timed, so that nothing should be shown.
    fn is_muted(&self) -> bool;

    /// Passes an event to the front end, unless the engine is muted.
    fn report(&mut self, event: Event);

    /// Calls a function of Sarek's library on a device. Its launches stay out of the cell's timings.
    fn call_library(
        &mut self,
        name: &str,
        arguments: Vec<(Type, Value)>,
        device: Rc<DeviceInfo>,
        span: Span,
    ) -> Result<Value>;
}
