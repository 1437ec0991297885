//! The type of `load "name"`. The compiler reads no files: a check reports the arrays that it met, and its caller looks
//! at those files, tells `Globals` their types, and checks again.

use std::collections::{BTreeMap, BTreeSet};

use super::Checker;
use super::names::Resolved;
use crate::globals::Meaning;
use crate::syntax::ast::{Argument, Expr, ExprKind};
use crate::types::Type;
use crate::value::Value;
use crate::{Name, ScalarType};

/// Only these formats give back the type that was saved. The others hold pictures or tables.
const TYPED_ENDINGS: [&str; 3] = [".npy", ".npz", ".safetensors"];

/// The type that a number in a file loads as, unless the program asks for the file's own type.
pub fn widened_by_load(own: ScalarType) -> ScalarType {
    use ScalarType::*;
    match own {
        I8 | I16 | U16 => I32,
        U32 | U64 => I64,
        F16 | BF16 => F32,
        Bool | U8 | I32 | I64 | F32 | F64 => own,
    }
}

/// What a `load` reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoredArray {
    pub path: Name,
    /// The `~name` of an array in the file, if one was given.
    pub name: Option<Name>,
    /// The columns of a table that it names with literals. If they have dates, they load as `float64`.
    pub columns: Vec<String>,
}

impl StoredArray {
    pub fn new(path: Name, name: Option<Name>) -> StoredArray {
        StoredArray { path, name, columns: vec![] }
    }
}

/// What a call says with `~name`.
#[derive(Clone, Debug, PartialEq)]
enum ArrayName {
    Absent,
    Known(Name),
    Computed,
}

#[derive(Clone, Debug)]
struct Save {
    path: Name,
    name: ArrayName,
    element: Option<Type>,
}

/// What some code does with files, the functions that it uses included.
#[derive(Clone, Debug, Default)]
pub struct FileUse {
    /// The arrays that it loads where nothing else gives their type.
    pub loaded: BTreeSet<StoredArray>,
    /// Those of them that it saves first, so that what they hold now is no guide. Each has its element type, if known.
    pub overwritten: BTreeMap<StoredArray, Option<Type>>,
    /// The arrays that it has saved so far, the latest last.
    saves: Vec<Save>,
    /// It saves a file whose name is not a literal, such as a parameter.
    saves_under_any_name: bool,
}

impl FileUse {
    fn note_saved(&mut self, path: &str, name: ArrayName, element: Option<Type>) {
        let (path, lowercase) = (Name::from(plain(path)), path.to_lowercase());
        if TYPED_ENDINGS.iter().any(|ending| lowercase.ends_with(ending)) {
            self.saves.retain(|earlier| (&earlier.path, &earlier.name) != (&path, &name));
            self.saves.push(Save { path, name, element });
        }
    }

    fn latest_saves_to(&self, path: &str) -> impl Iterator<Item = &Save> {
        self.saves.iter().rev().filter(move |save| &*save.path == plain(path))
    }

    /// The latest save that is known to have written this array. A `load` or `save` with no `~name` works only on a
    /// file of one array, so it is about the same array as any other.
    fn save_of(&self, array: &StoredArray) -> Option<&Save> {
        self.latest_saves_to(&array.path).find(|save| match (&save.name, &array.name) {
            (ArrayName::Absent, _) | (_, None) => true,
            (ArrayName::Known(saved), Some(loaded)) => saved == loaded,
            (ArrayName::Computed, Some(_)) => false,
        })
    }

    /// The saves whose `~name` is computed, and so may have written any array in their file.
    fn uncertain_saves(&self) -> impl Iterator<Item = &Save> {
        self.saves.iter().rev().filter(|save| save.name == ArrayName::Computed)
    }
}

fn plain(path: &str) -> &str {
    path.trim_start_matches("./")
}

pub(super) fn labelled<'a>(arguments: &'a [Argument], wanted: Option<&str>) -> Option<&'a Expr> {
    arguments.iter().find(|own| own.label.as_ref().map(|(label, _)| &**label) == wanted).map(|own| &own.value)
}

/// The expressions that give the path and the `~name` in a call of `load` or `save`.
pub(super) fn path_and_name(arguments: &[Argument]) -> Option<(&Expr, Option<&Expr>)> {
    Some((labelled(arguments, None)?, labelled(arguments, Some("name"))))
}

impl Checker<'_> {
    /// The string that a checked expression is, if it is a literal or a name for a string that cannot change.
    pub(super) fn literal_text(&mut self, expr: &Expr) -> Option<Name> {
        match &expr.kind {
            ExprKind::Text(text) => Some(text.clone()),
            ExprKind::Annotated(inner, _) => self.literal_text(inner),
            _ => match self.resolve_again(expr)? {
                Resolved::Local(local) => local.text,
                Resolved::Global(ref global) if let Meaning::Value(Value::Text(text)) = &global.meaning => {
                    Some(text.clone())
                }
                Resolved::Global(_) | Resolved::Builtin(_) => None,
            },
        }
    }

    /// Returns `None` if the path is computed.
    fn array_in(&mut self, arguments: &[Argument]) -> Option<(Name, ArrayName)> {
        let (path, name) = path_and_name(arguments)?;
        let name = name
            .map_or(ArrayName::Absent, |name| self.literal_text(name).map_or(ArrayName::Computed, ArrayName::Known));
        Some((self.literal_text(path)?, name))
    }

    fn columns_in(&mut self, arguments: &[Argument]) -> Vec<String> {
        let given = labelled(arguments, Some("column")).or_else(|| labelled(arguments, Some("columns")));
        let names = given.map_or(&[][..], |given| match &given.kind {
            ExprKind::List(names) | ExprKind::Tuple(names) => names,
            _ => std::slice::from_ref(given),
        });
        names.iter().filter_map(|name| Some(self.literal_text(name)?.to_string())).collect()
    }

    /// A type that the surroundings demand comes first, since a file can be loaded as any type of the same layout.
    pub(super) fn note_load(&mut self, arguments: &[Argument], vector: &Type, wanted: &Type) {
        if labelled(arguments, Some("codes")).is_some() {
            return;
        }
        let array = match self.array_in(arguments) {
            Some((path, ArrayName::Absent)) => StoredArray { path, name: None, columns: self.columns_in(arguments) },
            Some((path, ArrayName::Known(name))) => StoredArray::new(path, Some(name)),
            Some((_, ArrayName::Computed)) | None => return,
        };
        self.types.unify(vector, wanted);
        let Some(element) = vector.element().filter(|own| matches!(self.types.head(own), Type::Unknown(_))) else {
            return;
        };
        let found = match self.used.files.save_of(&array) {
            Some(save) => self.loaded_back(save),
            None => {
                let found = self.globals.file_type(&array).cloned().or_else(|| {
                    // An array that the file does not have yet can only come from a save whose name is computed.
                    self.loaded_back(self.used.files.uncertain_saves().find(|save| &*save.path == plain(&array.path))?)
                });
                self.used.files.loaded.insert(array);
                found
            }
        };
        if let Some(found) = found {
            self.types.unify(element, &found);
        }
    }

    /// The type that a saved array loads as. A narrow number widens, as it would if another phrase had saved it.
    fn loaded_back(&self, save: &Save) -> Option<Type> {
        let saved = save.element.as_ref()?;
        Some(self.types.head(saved).scalar().map_or_else(|| saved.clone(), |own| Type::Scalar(widened_by_load(own))))
    }

    pub(super) fn note_save(&mut self, arguments: &[Argument], vector: &Type) {
        match self.array_in(arguments) {
            Some((path, name)) => self.used.files.note_saved(&path, name, vector.element().cloned()),
            None => self.used.files.saves_under_any_name = true,
        }
    }

    /// A function that is given the name of a file or of an array may save something there.
    pub(super) fn note_passed(&mut self, argument: &Expr) {
        let uncertain: Vec<_> = self.used.files.uncertain_saves().cloned().collect();
        let may_save = self.used.files.saves_under_any_name || !uncertain.is_empty();
        let Some(text) = may_save.then(|| self.literal_text(argument)).flatten() else { return };
        for save in uncertain {
            self.used.files.note_saved(&save.path, ArrayName::Known(text.clone()), save.element);
        }
        if self.used.files.saves_under_any_name {
            self.used.files.note_saved(&text, ArrayName::Absent, None);
        }
    }

    /// Takes in what a function that is used here does with files.
    pub(super) fn note_files_of(&mut self, function: FileUse) {
        for array in function.loaded {
            if let Some(save) = self.used.files.save_of(&array) {
                let element = self.settled(&self.loaded_back(save));
                self.used.files.overwritten.insert(array.clone(), element);
            }
            self.used.files.loaded.insert(array);
        }
        self.used.files.overwritten.extend(function.overwritten);
        for save in function.saves {
            self.used.files.note_saved(&save.path, save.name, save.element);
        }
        self.used.files.saves_under_any_name |= function.saves_under_any_name;
    }

    /// Whether the checked code loads an array that nobody has looked at yet.
    pub(super) fn lacks_a_file_type(&self) -> bool {
        self.used.files.loaded.iter().any(|array| !self.globals.has_looked_at(array))
    }

    /// What the checked code does with files, in types that have a meaning outside this check.
    pub(super) fn file_use(&self) -> FileUse {
        let saves =
            self.used.files.saves.iter().map(|save| Save { element: self.settled(&save.element), ..save.clone() });
        FileUse { saves: saves.collect(), ..self.used.files.clone() }
    }

    fn settled(&self, element: &Option<Type>) -> Option<Type> {
        element.as_ref().map(|ty| self.types.finish(ty)).filter(|ty| !ty.is_generic())
    }
}
