//! Any text is parsed, checked, lowered, completed and read as C, with no panic and no report of a bug.
#![no_main]

use std::rc::Rc;

use sarek::check::{self, Phrase};
use sarek::globals::Globals;
use sarek::ir::FloatMode;
use sarek::lower::{self, Checks};
use sarek::pipeline::{self, Barriers, Target};
use sarek::print::Dialect;
use sarek::{Diagnostic, Sources, Span, assist, foreign, syntax};

thread_local!(static INITIAL: Globals = check::initial_globals().unwrap());

fn compile(text: &str, code: Span, globals: &mut Globals) -> Vec<Diagnostic> {
    let (items, mut errors) = syntax::parse(code.source, text, 0);
    for item in &items {
        match check::phrase(item, globals, None) {
            Err(own) => errors.extend(own),
            Ok(Phrase::Type(_) | Phrase::Done) => {}
            Ok(Phrase::Define(definition, recipe)) => {
                let lowered = lower::default_instance(&definition, Checks::Needed, FloatMode::Standard);
                let printed = lowered
                    .map(|instance| pipeline::compile(&instance?.code(None)?, Target::opencl(Barriers::JustOne)));
                errors.extend(printed.and_then(Result::err));
                globals.define(Rc::new(definition), recipe);
            }
            Ok(Phrase::Run { defines, .. }) => {
                for defined in defines {
                    if let Some(value) = lower::stand_in(&defined.ty) {
                        globals.define(Rc::new(defined.holding(value)), None);
                    }
                }
            }
        }
    }
    errors
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut sources, mut globals) = (Sources::default(), INITIAL.with(Globals::clone));
    let code = Span::new(sources.add("input", text), 0..text.len());
    let (draft, cursor) =
        (assist::Code { text, start: 0, modules: &|_| None }, text.floor_char_boundary(text.len() / 2));
    draft.complete(&globals, cursor);
    draft.inspect(&globals, cursor);

    let mut errors = compile(text, code, &mut globals);
    let mut record = |name, fields| globals.record_like(name, fields);
    let settings = foreign::Settings::plain(Dialect::Cuda, FloatMode::Standard, ".".into()).into();
    let source = foreign::Source::read(text, code, &settings, &|_| None, &mut record);
    let kernels = source.map(|own| own.found).unwrap_or_default();
    errors.extend(kernels.into_iter().filter_map(|found| Some(found.err()?.1)));
    for error in errors {
        let rendered = error.render(&sources);
        assert!(!error.message.starts_with("this is a bug"), "{rendered}");
    }
});
