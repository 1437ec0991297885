//! What each of a client's requests does.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use sarek::element::Element;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Span};
use spoc_client::wire::{self, Datum, Reply, Request};
use spoc_engine::value::TypedVector;
use spoc_engine::{Error, Result, Session, State, anonymous};
use spoc_runtime::{DeviceInfo, Placement, Runtime};

use super::convert::{sarek_type, value_at, wire_type};
use super::following::Following;
use super::handles::Held;
use super::server::Client;

const NOTHING: Datum = Datum::Tuple(vec![]);

fn unplaced(error: spoc_runtime::Error) -> Error {
    Error::Runtime(error, Span::NOWHERE)
}

impl Client {
    /// Carries out a request. Returns the reply, and any descriptor that goes with it.
    pub(super) fn perform(
        &mut self,
        request: Request,
        session: &mut Session,
    ) -> Result<(Reply, Option<OwnedFd>), Vec<Diagnostic>> {
        let done = match request {
            Request::Evaluate(code, locals) => {
                self.evaluate(code, &locals, session).map(|datum| (Reply::Value(datum), None))
            }
            Request::Describe(handle) => self.describe(handle).map(|reply| (reply, None)),
            Request::Borrow(vector, element, writes) => {
                self.lend(vector, &element, writes, &mut session.state().runtime)
            }
            Request::Launch(kernel, arguments, labels, waits) => {
                self.launch(kernel, arguments, labels, session).map(|()| {
                    let can_affect = |held| self.names.can_affect(held, &session.state().globals);
                    (Reply::Value(Datum::Bool(waits && self.handles.get(kernel).is_ok_and(can_affect))), None)
                })
            }
            other => self.act(other, session).map(|datum| (Reply::Value(datum), None)),
        };
        // If an earlier launch has failed, its fault is reported in place of this error.
        done.or_else(|error| session.conclude(Err(error), Span::NOWHERE))
    }

    fn launch(
        &mut self,
        kernel: u64,
        arguments: Vec<Datum>,
        labels: Vec<(String, Datum)>,
        session: &mut Session,
    ) -> Result<()> {
        if self.names.has_pending_changes() {
            let held = self.handles.get(kernel)?;
            self.names.prepare(&|name| held.mentions(name), &mut session.state().globals, &self.handles)?;
        }
        self.launches.launch(session, &self.handles, kernel, arguments, labels)
    }

    fn act(&mut self, request: Request, session: &mut Session) -> Result<Datum> {
        if matches!(request, Request::Show(_)) {
            self.names.settle_all(&mut session.state().globals, &self.handles);
        }
        let State { runtime, globals, .. } = session.state();
        match request {
            Request::NewVector(element, length, on_host) => {
                let element = Element::new(&sarek_type(&element, globals));
                let data = match on_host {
                    true => runtime.vector_on_host(element.size, length),
                    false => runtime.selected().and_then(|device| {
                        runtime.vector_on_device(&Placement::on(device), element.size, length, true)
                    }),
                };
                let ty = Type::buffer(Head::VectorSpace, element.ty.clone());
                let vector = TypedVector { data: data.map_err(unplaced)?, element }.into_value();
                return Ok(Datum::Held(self.handles.hold(Rc::new(anonymous(vector, ty)))));
            }
            Request::Show(datum) => {
                let definition = self.handles.definition_of("", &datum, globals)?;
                let ty = definition.type_for_callers();
                let value = value_at(&definition, &ty, Span::NOWHERE)?;
                let is_it = |own: &Value| {
                    TypedVector::of(own).zip(TypedVector::of(&value)).is_some_and(|(a, b)| std::ptr::eq(a, b))
                };
                let name = globals.values().filter(|(_, own)| is_it(own)).map(|(name, _)| name.clone()).min();
                session.show(&value, &ty, name.as_ref(), Span::NOWHERE)?;
            }
            Request::Devices => {
                let (all, selected) = (runtime.catalogue.all().map_err(unplaced)?, runtime.selected().ok());
                let is_selected = |device| selected.as_ref().is_some_and(|own| Rc::ptr_eq(own, device));
                return Ok(Datum::Tuple(
                    all.iter().map(|device| describe_device(device, is_selected(device))).collect(),
                ));
            }
            Request::Select(selector) => {
                let device = runtime.catalogue.find(&selector).map_err(unplaced)?;
                runtime.select(device);
            }
            Request::Flush => flush(session)?,
            Request::Release(handle) => {
                self.names.release(handle);
                self.handles.release(handle);
            }
            Request::CellBegins => {
                self.names.withheld.clear();
                self.handles.begin_cell();
            }
            Request::Import(name) => return Ok(self.names.import(name.into(), globals, &mut self.handles)?),
            Request::Latest(name) => return Ok(self.names.latest(&name.into(), globals, &mut self.handles)?),
            Request::Followed(name, datum) => self.names.agree(name.into(), datum, globals),
            Request::Revert(name) => self.names.revert(name.into(), globals, &self.handles),
            Request::Publish(name, datum) => self.names.publish(name.into(), datum, globals, &self.handles),
            Request::Assign(name, datum) => self.names.assign(name.into(), datum, globals, &self.handles),
            Request::Unbind(name) => self.names.unbind(name.into(), globals, &self.handles),
            Request::Withhold(names) => self.names.withheld = names,
            Request::CellEnds(variables) => {
                self.names.share_all(variables, globals, &self.handles);
                self.handles.commit();
                flush(session)?;
            }
            other => return Err(Diagnostic::bug(format!("{other:?} is out of place")).into()),
        }
        Ok(NOTHING)
    }

    fn evaluate(&mut self, code: String, locals: &[(String, Datum)], session: &mut Session) -> Result<Datum> {
        let state = session.state();
        let is_local = |name: &str| locals.iter().any(|(own, _)| own == name);
        self.names.settle_all(&mut state.globals, &self.handles);
        self.names.prepare(
            &|name| !is_local(name) && words(&code).any(|word| word == name),
            &mut state.globals,
            &self.handles,
        )?;
        let locals = locals.iter().map(|(name, datum)| self.handles.definition_of(name, datum, &mut state.globals));
        let locals = locals.collect::<Result<Vec<_>, _>>()?;
        let added = |code: &String| Span::new(state.sources.add("sarek(…)", code), 0..code.len());
        let code = *self.texts.entry(code).or_insert_with_key(added);
        // Wait for earlier launches first. Phrases are numbered from 0 again, so an earlier fault would be blamed on
        // them.
        flush(session)?;
        let result = session.evaluate(code, locals.clone());
        // The client is told of changes even after an error, because the phrases before the failed one have run.
        let changed = self.names.changed(&session.state().globals, &self.handles);
        if let Some(link) = self.link.as_ref().filter(|_| !changed.is_empty()) {
            link.send(&Reply::Changed(changed), None);
        }
        Ok(match result.map_err(Error::Source)? {
            None => NOTHING,
            Some((Value::Function(_) | Value::Foreign(_), definition)) => {
                let State { globals, sources, .. } = session.state();
                let name = Some(&definition.name)
                    .filter(|name| globals.get(name).is_some_and(|own| Rc::ptr_eq(own, &definition)));
                let (serial, following) = match name {
                    Some(name) => (globals.serial_of(name), Following::named(name, globals)),
                    None => (None, Following::written(code, locals, globals, sources)),
                };
                Datum::Held(self.handles.keep(Held { definition, serial, following }))
            }
            Some((value, definition)) => self.handles.datum_of(&value, &definition.ty),
        })
    }

    fn describe(&self, handle: u64) -> Result<Reply> {
        let held = self.handles.get(handle)?;
        let ty = held.definition.type_for_callers();
        match held
            .vector()
            .and_then(|vector| Some((wire_type(&vector.element.ty)?, vector.data.sizes().axes().to_vec())))
        {
            Some((element, sizes)) => Ok(Reply::Vector(element, sizes)),
            None if ty.parts(Head::Kernel).is_some() => Ok(Reply::Kernel(ty.to_string())),
            None => Err(Diagnostic::unplaced(format!("Rust has no type for Sarek's `{ty}`")).into()),
        }
    }

    fn lend(
        &mut self,
        handle: u64,
        element: &wire::Type,
        writes: bool,
        runtime: &mut Runtime,
    ) -> Result<(Reply, Option<OwnedFd>)> {
        let is_as_expected =
            |vector: &&TypedVector| wire_type(&vector.element.ty).is_some_and(|own| own.is_like(element));
        let vector = self.handles.get(handle)?.vector().filter(is_as_expected);
        let vector =
            vector.ok_or_else(|| Diagnostic::unplaced(format!("this vector was made before `{element}` changed")))?;
        let (loan, lent) = runtime.lend(&vector.data, writes).map_err(unplaced)?;
        Ok((Reply::Lent(self.handles.hold_loan(loan), lent.storage, lent.start_byte), Some(lent.file)))
    }
}

/// Splits Sarek code into words, which include every name that it uses.
fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '\'')
}

fn flush(session: &mut Session) -> Result<()> {
    session.conclude(Ok(()), Span::NOWHERE).map_err(Error::Source)
}

/// Encodes a device in the form that the client's `Device::read` expects.
fn describe_device(device: &DeviceInfo, is_selected: bool) -> Datum {
    let limits = &device.limits;
    let sizes =
        [device.compute_units.into(), limits.memory_bytes, limits.shared_bytes, limits.threads_per_block.into()];
    let sizes = sizes.into_iter().chain(limits.block.into_iter().chain(limits.grid).map(u64::from));
    let pair = |name: &str, value: &str| Datum::Tuple(vec![Datum::Text(name.into()), Datum::Text(value.into())]);
    Datum::Tuple(vec![
        Datum::Text(device.selector()),
        Datum::Text(device.name.clone()),
        Datum::Bool(device.is_gpu),
        Datum::Bool(is_selected),
        Datum::Bool(limits.float64),
        Datum::Tuple(sizes.map(|size| Datum::Integer(size.into())).collect()),
        Datum::Tuple(device.properties.iter().map(|own| pair(&own.name, &own.value)).collect()),
    ])
}
