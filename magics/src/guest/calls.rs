//! Calls of kernels and functions.

use std::rc::Rc;

use sarek::Span;
use sarek::value::Value;
use spoc_engine::{Result, Session};
use spoc_runtime::{DeviceInfo, Runtime, Side};

use super::datum::{Call, Datum};
use super::forms::{Forms, Parameter};
use super::requests::{FOR_CALLS, Guest, Manner};
use super::shortcut::Shortcut;
use super::values::Values;
use crate::cell::CellError;

fn has_handles(datum: &Datum) -> bool {
    match datum {
        Datum::Tuple(parts) | Datum::List(parts) => parts.iter().any(has_handles),
        Datum::Record(fields) => fields.iter().any(|(_, field)| has_handles(field)),
        other => matches!(other, Datum::Held(_)),
    }
}

/// The device where the arrays are, unless the user has chosen one.
pub(super) fn device_near(
    runtime: &mut Runtime,
    side: Option<Side>,
) -> Result<Option<Rc<DeviceInfo>>, spoc_runtime::Error> {
    side.filter(|_| !runtime.has_a_chosen_device()).map(|side| runtime.device_at(side)).transpose()
}

/// Chooses the device: the one that is asked for, or else the one where the arrays are.
pub(super) fn place(session: &mut Session, asked: Option<&str>, side: Option<Side>) -> Result<()> {
    let find = |runtime: &mut Runtime| match asked {
        Some(selector) => runtime.catalogue.find(selector).map(Some),
        None => device_near(runtime, side),
    };
    session.state().ask(Span::NOWHERE, find).map(|device| session.prefer(device))
}

impl Guest {
    /// Gives `None`, and runs nothing, if the leases must be checked first.
    pub fn call(&mut self, call: &Call, manner: Manner) -> Result<Option<Datum>, CellError> {
        let work = |session: &mut Session, values: &mut Values, forms: &mut Forms| {
            forms.forget_if_outdated(&session.state().globals);
            if let Some(shortcut) = forms.shortcuts.get_mut(&call.function)
                && shortcut.take(call, session.state())?
            {
                return Ok(Some(Datum::Tuple(vec![])));
            }
            let form = forms.form_of(call, values, session)?;
            if !manner.are_leases_checked
                && values.arrays.has_any()
                && (form.has_own_vectors || call.arguments.iter().any(has_handles))
            {
                return Ok(None);
            }
            let asked = call.device.as_deref().or(values.get(call.function)?.device.as_deref());
            let side = values.side_of(&mut call.arguments.iter(), session.state());
            place(session, asked, side)?;
            let filled =
                call.arguments.iter().zip(&form.parameters).try_for_each(|(datum, Parameter { cell, ty, span })| {
                    values.value_of(datum, ty, *span, session.state()).map(|value| drop(cell.replace(value)))
                });
            session.keep_latest_launch(form.is_a_launch);
            let result = filled.and_then(|()| session.value_of(&form.node, form.frame_size));
            form.parameters.iter().for_each(|own| drop(own.cell.replace(Value::Unit)));
            let (repeat, result) = (session.take_latest_launch(), result?);
            let runtime = &mut session.state().runtime;
            let shortcut =
                repeat.filter(|_| !runtime.has_vectors_away()).and_then(|own| Shortcut::of(call, own, runtime));
            forms.shortcuts.extend(shortcut.map(|own| (call.function, own)));
            // A swap is undone before anything is given an address.
            session.state().ask(Span::NOWHERE, Runtime::go_home)?;
            values.datum_of(&result, &form.node.ty, call.side, session.state()).map(Some)
        };
        let must_wait = |runtime: &Runtime| call.waits.unwrap_or_else(|| runtime.must_be_awaited());
        self.request(manner, |guest| guest.in_session(manner.screen, &FOR_CALLS, must_wait, work))
    }
}
