//! The magic `%who`, which lists the names that are defined.

use std::collections::BTreeMap;

use sarek::globals::{Globals, Meaning};
use sarek::{Span, check};
use spoc_engine::State;
use spoc_engine::value::TypedVector;

use crate::output::Display;

/// Makes the table of names. `variables` has the names and types of the variables in the caller's own language.
pub(crate) fn table(state: &mut State, variables: &[(String, String)]) -> Display {
    let row = |name: &str, ty: String| vec![name.into(), ty, String::new(), String::new()];
    let mut rows: BTreeMap<_, _> =
        variables.iter().map(|(name, ty)| (name.clone(), row(name, format!("{ty} (Rust)")))).collect();
    let names = state.globals.names().filter(|name| !belongs_to_the_caller(&state.globals, variables, name));
    for name in names.cloned().collect::<Vec<_>>() {
        let ty = check::current(&name, &mut state.globals).map(|own| own.shown_type().to_string());
        rows.insert(name.to_string(), row(&name, ty.unwrap_or("(broken by a redefinition)".into())));
    }
    for (name, value) in state.globals.values() {
        if let Some((vector, row)) = TypedVector::of(&value).zip(rows.get_mut(&**name)) {
            let places = state.runtime.places_of(&vector.data);
            row[2] = vector.data.sizes().to_string();
            row[3] = if places.is_empty() { "lost".into() } else { places.join(", ") };
        }
    }
    if rows.is_empty() {
        return "Nothing is defined.".to_string().into();
    }
    let heading = ["name", "type", "length", "place"].map(String::from).to_vec();
    Display::table(&[heading].into_iter().chain(rows.into_values()).collect::<Vec<_>>())
}

/// Whether a name is a number that Sarek has only as a literal, while the caller's variable gives it a type.
pub(crate) fn belongs_to_the_caller(globals: &Globals, variables: &[(String, String)], name: &str) -> bool {
    variables.iter().any(|(own, _)| own == name)
        && globals.get(name).is_some_and(|own| own.span == Span::NOWHERE && matches!(own.meaning, Meaning::Literal(_)))
}
