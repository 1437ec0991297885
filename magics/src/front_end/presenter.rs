//! Turns the engine's events and requests into a cell's outputs.

use std::cell::RefCell;

use sarek::builtins::Plot;
use sarek::check::StoredArray;
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Name, Sources, Span};
use spoc_engine::value::{Arguments, TypedVector};
use spoc_engine::{Event, FrontEnd, Result, Services, State};
use spoc_plots::{Easel, Requested};

use super::plot::{self, can_be_drawn};
use super::reduce::Reducer;
use super::{files, show, timings};
use crate::output::Output;
use crate::profile;
use crate::screen::Screen;

pub(crate) struct Presenter<'a> {
    pub screen: &'a Screen,
    pub easel: &'a RefCell<Easel>,
}

impl Presenter<'_> {
    /// Shows an event on the screen. This fails only if a picture cannot be drawn, which is a bug.
    fn present(&self, event: Event, sources: &Sources) -> Result<(), Diagnostic> {
        let (screen, wants_pictures) = (self.screen, self.screen.wants_pictures);
        match event {
            Event::Printed(text) => screen.show(Output::Printed(text)),
            Event::Warning(warning) => screen.show(Output::Warning(warning.render(sources))),
            Event::Notice(text) => screen.show(Output::Warning(text)),
            Event::Activity(text) => screen.activity.set(text),
            Event::Progress(progress) => screen.activity.follow(progress.clone()),
            Event::Defined { phrase, name, ty, users } => {
                let users: Vec<_> = users.iter().map(|user| &***user).collect();
                let users = if users.is_empty() { String::new() } else { format!("  (used by {})", users.join(", ")) };
                screen.show_definition(phrase, format!("{name} : {ty}{users}"));
            }
            Event::TypeDeclared { phrase, name } => screen.show_definition(phrase, format!("type {name}")),
            Event::ModuleRead { phrase, name, path } => {
                screen.show_definition(phrase, format!("module {name}, from {path}"))
            }
            Event::Undone { from_phrase } => screen.withdraw_definitions(from_phrase),
            Event::Code(code) => screen.show(Output::Listing(code.into())),
            Event::Timings(device) => screen.show(Output::Shown(timings::figure(device, wants_pictures)?.into())),
            Event::CheckPassed { launches, has_warned } => {
                let found = if has_warned { "no error" } else { "no race, divergent barrier or uninitialised read" };
                let ending = if launches == 1 { "" } else { "es" };
                screen.show(Output::Shown(format!("--check found {found} in {launches} launch{ending}").into()));
            }
            Event::Accesses(watched) => {
                screen
                    .show(Output::Shown(spoc_plots::panels(&profile::access_charts(watched), wants_pictures)?.into()));
            }
            Event::Profile(found) => {
                profile::outputs(found, sources, wants_pictures)?.into_iter().for_each(|own| screen.show(own))
            }
        }
        Ok(())
    }

    fn draw(&self, engine: &dyn Services, requested: Requested) -> Result<()> {
        if !engine.is_muted() {
            let drawing = self.easel.borrow_mut().put(requested, self.screen.wants_pictures)?;
            drawing.into_iter().for_each(|drawing| self.screen.show(drawing.into()));
        }
        Ok(())
    }
}

impl FrontEnd for Presenter<'_> {
    fn report(&self, event: Event, sources: &Sources) {
        if let Err(bug) = self.present(event, sources) {
            self.screen.show(Output::Warning(bug.render(sources)));
        }
    }

    fn show(&self, engine: &mut dyn Services, value: &Value, ty: &Type, name: Option<&Name>, span: Span) -> Result<()> {
        let mut reducer = Reducer { engine, span };
        self.screen.show(Output::Value(show::display(&mut reducer, value, ty)?));
        let Some(vector) = TypedVector::of(value).filter(|vector| can_be_drawn(vector)) else { return Ok(()) };
        let requested = plot::plain(&mut reducer, vector, name)?;
        self.draw(engine, requested)
    }

    fn plot(&self, engine: &mut dyn Services, kind: Plot, arguments: &Arguments) -> Result<()> {
        let under = self.easel.borrow().under().cloned();
        let requested =
            plot::from_call(&mut Reducer { engine, span: arguments.span }, kind, arguments, under.as_ref())?;
        self.draw(engine, requested)
    }

    fn save_plot(&self, engine: &mut dyn Services, arguments: &Arguments) -> Result<()> {
        files::save_plot(engine, &self.easel.borrow(), arguments)
    }

    fn load_names(&self, engine: &mut dyn Services, arguments: &Arguments) -> Result<Value> {
        files::load_names(engine, arguments)
    }

    fn element_type(&self, state: &mut State, array: &StoredArray, span: Span) -> Result<Option<Type>> {
        files::element_type(state, array, span)
    }

    fn load(&self, engine: &mut dyn Services, arguments: &Arguments, ty: &Type) -> Result<Value> {
        files::load(engine, arguments, ty)
    }

    fn save(&self, engine: &mut dyn Services, arguments: &Arguments) -> Result<()> {
        files::save(engine.state(), arguments)
    }
}
