//! Checking a phrase with the types of the files that it loads by name.

use std::collections::{BTreeMap, BTreeSet};

use sarek::check::{self, Phrase, StoredArray};
use sarek::globals::Globals;
use sarek::syntax::ast::{Expr, Item};
use sarek::tree::{Node, NodeKind};
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Span};

use super::cell::Session;
use crate::error::{Error, Result};

type Checked = Result<Phrase, Vec<Diagnostic>>;

/// What is learnt about a phrase `let v = load path ~name` before it is checked.
pub(super) struct PlainLoad {
    array: StoredArray,
    pub ty: Option<Type>,
}

impl PlainLoad {
    /// Puts the values of the path and the name into the checked call, so that they are not evaluated a second time.
    pub fn settle_arguments(&self, load: &mut Node) {
        let NodeKind::Call(call) = &mut load.kind else { return };
        for (argument, label) in call.arguments.iter_mut().zip(&call.labels) {
            let text = self.array.name.as_ref().filter(|_| label.is_some()).unwrap_or(&self.array.path);
            argument.kind = NodeKind::Text(text.clone());
        }
    }
}

impl Session<'_> {
    /// Finds the type of `v` in `let v = load path ~name`. Those need not be literals, so they are evaluated here.
    pub(super) fn plain_load(&mut self, item: &Item) -> Result<Option<PlainLoad>> {
        let Some((path, name)) = check::loaded_file(item, &self.launcher.state.globals) else { return Ok(None) };
        let span = path.span;
        let Some(path) = self.evaluated_text(path)? else { return Ok(None) };
        let name = match name.map(|name| self.evaluated_text(name)).transpose()? {
            Some(None) => return Ok(None),
            name => name.flatten(),
        };
        let array = StoredArray::new(path, name);
        let element = self.launcher.front_end.element_type(self.launcher.state, &array, span)?;
        Ok(Some(PlainLoad { array, ty: element.map(|element| Type::buffer(Head::VectorSpace, element)) }))
    }

    /// Returns `None` if the expression is not a string. The check of the whole phrase then reports that.
    fn evaluated_text(&mut self, expr: &Expr) -> Result<Option<Name>> {
        let checked = check::expression(expr, &mut self.launcher.state.globals).map_err(Error::Source)?;
        let Phrase::Run { value: node, pattern, frame_size, .. } = checked else { return Ok(None) };
        let (value, _) = self.interpret(|evaluator| evaluator.phrase(&node, &pattern, frame_size))?;
        Ok(if let Value::Text(text) = value { Some(text) } else { None })
    }

    /// Checks the phrase at `span`, and repeats `check` until it has used the current type of each array that the phrase
    /// loads.
    pub(super) fn check_with_file_types(&mut self, span: Span, check: impl Fn(&mut Globals) -> Checked) -> Checked {
        let mut seen = BTreeMap::new();
        let checked = loop {
            let checked = check(&mut self.launcher.state.globals);
            let mut files = self.launcher.state.globals.take_file_use();
            if checked.is_err() {
                // The check may have failed before it reached a `load`, on a field that only the file declares.
                files.loaded.extend(self.arrays_beside_a_load(span));
            }
            files.loaded.retain(|array| !seen.contains_key(array));
            let mut has_changed = false;
            for array in files.loaded {
                // A file that cannot be read has no type yet. If it is still unreadable when it is loaded, `load` says
                // why.
                let on_disk = || self.launcher.front_end.element_type(self.launcher.state, &array, span).ok().flatten();
                let element = files.overwritten.remove(&array).unwrap_or_else(on_disk);
                has_changed |= self.launcher.state.globals.set_file_type(array.clone(), element.clone());
                seen.insert(array, element);
            }
            if !has_changed {
                break checked;
            }
        };
        checked.or_else(|errors| check_with_fewer_types(&mut self.launcher.state.globals, seen, check).ok_or(errors))
    }

    /// Guesses which arrays a phrase loads. If it mentions `load`, their paths and names are among the strings that it
    /// quotes or refers to by name.
    fn arrays_beside_a_load(&self, span: Span) -> Vec<StoredArray> {
        let text = self.launcher.state.sources.snippet(span);
        let words: BTreeSet<_> = text.split(|c: char| !c.is_alphanumeric() && !"_'".contains(c)).collect();
        if !words.contains("load") {
            return vec![];
        }
        let named = self.launcher.state.globals.values().filter_map(|(name, value)| match value {
            Value::Text(path) if words.contains(&**name) => Some(path),
            _ => None,
        });
        let strings: BTreeSet<_> = text.split('"').skip(1).step_by(2).map(Name::from).chain(named).collect();
        // Of the files with named arrays, only a .npz file can declare fields that Sarek does not know.
        let archives = strings.iter().filter(|path| words.contains("name") && path.to_lowercase().ends_with(".npz"));
        let array = |path: &Name, name: Option<&Name>| StoredArray::new(path.clone(), name.cloned());
        let in_archives = archives.flat_map(|path| strings.iter().map(move |name| array(path, Some(name))));
        strings.iter().map(|path| array(path, None)).chain(in_archives).collect()
    }
}

/// Checks a phrase again without the types of some arrays. It may want a file's own narrow type, or another type with
/// the same layout. If an array cannot be loaded as what the phrase wants, `load` reports both types.
fn check_with_fewer_types(
    globals: &mut Globals,
    types: BTreeMap<StoredArray, Option<Type>>,
    check: impl Fn(&mut Globals) -> Checked,
) -> Option<Phrase> {
    let forgotten: Vec<_> = types.into_iter().filter(|(array, _)| globals.set_file_type(array.clone(), None)).collect();
    if forgotten.is_empty() {
        return None;
    }
    let mut phrase = check(globals).ok()?;
    // An array gets its type back unless the phrase objects to it, because it would otherwise default to `float32`.
    for (array, element) in forgotten {
        globals.set_file_type(array.clone(), element);
        match check(globals) {
            Ok(checked) => phrase = checked,
            Err(_) => _ = globals.set_file_type(array, None),
        }
    }
    Some(phrase)
}
