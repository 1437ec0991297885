//! A Rust cell with the code that ties it to Sarek's names, and the way back to what the user wrote.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ra_ap_syntax::SyntaxNode;
use spoc_client::wire::Type;
use spoc_magics::{Cell, Export, ExportKind, Exports, RustCell};

use super::layouts::Layouts;
use super::mentions::{is_entry, is_indirect_entry, tokens};
use super::records::{Modules, rust_type, struct_name};
use super::syntax::Outline;
use super::watches::{Inherited, Insertions, Planner, bound_by, changed_in_strings, publications};

/// What earlier cells have left.
#[derive(Default)]
pub struct Scope {
    pub items: HashSet<String>,
    /// The name and the text of each, in order.
    pub cells_with_items: Vec<[String; 2]>,
    /// The paths of the records that spoc has brought into it, by name.
    pub records: HashMap<String, String>,
    /// Some cell has used Sarek, so a variable may be needed there before its cell ends.
    pub uses_sarek: bool,
    /// Some function, closure or local crate calls Sarek, so a cell may do so without naming it.
    has_indirect_calls: bool,
    /// The variables that were declared with `mut`.
    mutable: HashSet<String>,
    pub layouts: Layouts,
}

impl Scope {
    /// After a cell that evcxr has kept.
    pub fn add(&mut self, linked: &Linked, own_items: &[String], cell: &Cell) {
        if !own_items.is_empty() || cell.text.contains("impl") {
            self.cells_with_items.push([cell.name.clone(), cell.text.clone()]);
        }
        self.records.retain(|name, _| !own_items.contains(name));
        self.records.extend(linked.records.iter().cloned());
        (self.uses_sarek, self.has_indirect_calls) = (linked.uses_sarek, linked.has_indirect_calls);
        for (name, is_mutable) in &linked.declared {
            if *is_mutable {
                self.mutable.insert(name.clone())
            } else {
                self.mutable.remove(name)
            };
        }
        self.layouts.extend(&linked.layouts);
    }
}

#[derive(Default)]
pub struct Linked {
    pub code: String,
    /// Where the Rust starts in the cell.
    offset: usize,
    /// Of `code`, in order.
    added: Vec<Range<usize>>,
    records: Vec<(String, String)>,
    uses_sarek: bool,
    has_indirect_calls: bool,
    /// Its variables in order, and whether each is mutable.
    declared: Vec<(String, bool)>,
    pub layouts: Layouts,
}

fn import(name: &str, kind: &ExportKind, modules: &mut Modules) -> Option<String> {
    let ty = match kind {
        ExportKind::Copied(ty) => rust_type(ty, modules)?,
        ExportKind::Vector(element) => format!("spoc_client::Vector<{}>", rust_type(element, modules)?),
        ExportKind::Kernel => "spoc_client::Kernel".into(),
        ExportKind::Opaque => return None,
    };
    Some(format!("let mut {name}: {ty} = spoc_client::notebook::import({name:?});\n"))
}

/// Whether a type, as evcxr writes it, is a number or one of Sarek's records.
fn is_copied(ty: &str, scope: &Scope) -> bool {
    let numbers = ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64"];
    let is_record = |(name, path): (&String, &String)| {
        ty == name || path.strip_suffix(ty).is_some_and(|rest| rest.is_empty() || rest == "crate::")
    };
    let is_narrow_float = ["f16", "bf16"].contains(&ty.trim_start_matches("spoc_client::"));
    numbers.contains(&ty) || is_narrow_float || scope.records.iter().any(is_record)
}

impl Linked {
    /// `code` starts at `offset` in its cell. `stored` has the names and types of the variables that earlier cells left.
    pub fn new(
        code: &str,
        offset: usize,
        outline: Outline,
        exports: &Exports,
        scope: &Scope,
        stored: &[(String, String)],
    ) -> (Linked, RustCell) {
        let is_wanted = |name: &String| outline.words.contains(name) && !outline.items.contains(name);
        let layouts = outline.body.as_ref().map(Layouts::of).unwrap_or_default();
        let mut linked = Linked { offset, layouts, ..Linked::default() };
        let (mut modules, mut opening, mut opaque) = (Modules::new(), String::new(), vec![]);
        for Export { name, kind } in exports.values.iter().filter(|export| is_wanted(&export.name)) {
            if let Some(statement) = import(name, kind, &mut modules) {
                opening += &statement;
                linked.declared.push((name.clone(), true));
            } else if matches!(kind, ExportKind::Opaque) {
                let redefined = "spoc_client::notebook::RedefinedInSarek";
                opening += &format!("let {name}: {redefined} = {redefined};\n");
                linked.declared.push((name.clone(), false));
                opaque.push(name.clone());
            }
        }
        linked.uses_sarek = scope.uses_sarek
            || !opening.is_empty()
            || ["sarek", "sarek_with", "Vector"].iter().any(|own| outline.words.contains(*own));
        opening += &linked.name_records(exports, scope, &is_wanted, &mut modules);
        opening.extend(modules.into_values().map(|source| source + "\n"));

        linked.has_indirect_calls = scope.has_indirect_calls
            || code[..outline.start].contains(":dep") && code[..outline.start].contains("path");
        let mut insertions = vec![];
        if let Some(body) = &outline.body {
            linked.has_indirect_calls |= tokens(body).any(|token| is_indirect_entry(&token));
            let stored: Vec<_> = stored.iter().filter(|(name, _)| is_wanted(name)).collect();
            insertions = linked.follow_variables(body, scope, &stored, &mut opening);
        }
        insertions.sort_by_key(|(place, _)| *place);
        let (insertions, mut done) = (insertions.into_iter().map(|(place, text)| (outline.in_code(place), text)), 0);
        for (place, text) in [(outline.start, opening)].into_iter().chain(insertions) {
            linked.code += &code[std::mem::replace(&mut done, place)..place];
            linked.added.push(linked.code.len()..linked.code.len() + text.len());
            linked.code += &text;
        }
        linked.code += &code[done..];
        (linked, RustCell { opaque, items: outline.items })
    }

    /// Gives the aliases for the records that the cell mentions.
    fn name_records(
        &mut self,
        exports: &Exports,
        scope: &Scope,
        is_wanted: &dyn Fn(&String) -> bool,
        modules: &mut Modules,
    ) -> String {
        let (mut aliases, mut seen) = (String::new(), HashSet::new());
        for record in &exports.records {
            // An item of the user's own is never replaced.
            if let Type::Record(name, _) = record
                && let name = struct_name(name)
                && is_wanted(&name)
                && seen.insert(name.clone())
                && (scope.records.contains_key(&name) || !scope.items.contains(&name))
                && let Some(path) = rust_type(record, modules)
            {
                // Not a `use`: evcxr would write the variables' types with that name, which a later version takes over.
                aliases += &format!("pub type {name} = {path};\n");
                self.layouts.insert(name.clone(), vec![path.clone()]);
                self.records.push((name, path));
            }
        }
        aliases
    }

    /// Adds to the opening, and gives what goes between the statements. A cell that cannot call Sarek is not watched,
    /// since a variable whose address is known cannot stay in a register.
    fn follow_variables(
        &mut self,
        body: &SyntaxNode,
        scope: &Scope,
        stored: &[&(String, String)],
        opening: &mut String,
    ) -> Insertions {
        let mut insertions = if self.uses_sarek { publications(body) } else { vec![] };
        let mut changed = HashSet::new();
        if self.uses_sarek && (self.has_indirect_calls || tokens(body).any(|token| is_entry(&token))) {
            changed = changed_in_strings(body);
            let imported = self
                .declared
                .iter()
                .map(|(name, is_mutable)| Inherited { name: name.clone(), is_mutable: *is_mutable });
            let mut inherited: Vec<_> = imported.collect();
            for (name, ty) in stored {
                if self.declared.iter().any(|(imported, _)| imported == name) {
                    continue;
                }
                let mut is_mutable = scope.mutable.contains(name);
                if !is_mutable && changed.contains(name) && is_copied(ty, scope) {
                    *opening += &format!("let mut {name}: {ty} = {name};\n");
                    self.declared.push((name.clone(), true));
                    is_mutable = true;
                }
                inherited.push(Inherited { name: name.clone(), is_mutable });
            }
            let (watches, more) =
                Planner::new(body, &inherited, self.has_indirect_calls).plan(body, &inherited, &changed);
            *opening += &(watches + "\n");
            insertions.extend(more);
        }
        let bound = body.children().flat_map(|statement| bound_by(&statement));
        self.declared.extend(bound.map(|own| (own.name.clone(), own.is_mutable || own.can_be_made_mutable(&changed))));
        insertions
    }

    /// From a place in `code` to the one in the cell.
    pub fn in_cell(&self, place: usize) -> usize {
        self.offset + place
            - self.added.iter().map(|added| added.end.min(place).saturating_sub(added.start)).sum::<usize>()
    }

    pub fn in_code(&self, place: usize) -> usize {
        self.added
            .iter()
            .fold(place - self.offset, |place, added| if added.start <= place { place + added.len() } else { place })
    }

    pub fn is_added(&self, place: usize) -> bool {
        self.added.iter().any(|added| added.contains(&place))
    }
}
