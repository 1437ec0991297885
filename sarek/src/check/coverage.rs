//! Whether patterns cover every value, by Maranget's method ("Warnings for pattern matching", 2007).

use super::Checked;
use crate::syntax::Literal;
use crate::types::Declared;
use crate::{Diagnostic, Name, Span};

/// The problem is exponential at worst.
const MOST_STEPS: usize = 2_000_000;

pub(super) enum Test {
    Any,
    Literal(Literal),
    Text(Name),
    EmptyList,
    /// Of the first element, and of the rest.
    Link(Vec<Test>),
    Either(Vec<Test>),
    /// Of a record, or of a tuple.
    Parts(Option<Declared>, Vec<Test>),
    Constructor(Declared, usize, Box<Test>),
}

/// The tests still to pass, the next one last.
type Row<'a> = Vec<&'a Test>;

struct TooHard;

/// A value that passes none of the tests, as the user would write it.
pub(super) fn uncovered(tests: &[Test], span: Span) -> Checked<Option<String>> {
    match search(tests.iter().map(|test| vec![test]).collect(), 1, &mut { MOST_STEPS }) {
        Ok(example) => Ok(example.and_then(|mut parts| parts.pop())),
        Err(TooHard) => {
            Err(Diagnostic::error(span, "these patterns are too intricate to check").note("end with a case for `_`"))
        }
    }
}

fn search(mut rows: Vec<Row>, width: usize, steps: &mut usize) -> Result<Option<Vec<String>>, TooHard> {
    *steps = steps.checked_sub((rows.len() + 1) * (width + 1)).ok_or(TooHard)?;
    if rows.iter().any(|row| row.iter().all(|test| matches!(test, Test::Any))) {
        return Ok(None);
    } else if rows.is_empty() {
        return Ok(Some(vec!["_".into(); width]));
    }
    let mut split: Vec<(&Test, Row)> = vec![];
    while let Some(mut row) = rows.pop() {
        match row.pop() {
            Some(Test::Either(choices)) => rows.extend(choices.iter().map(|choice| [&row[..], &[choice]].concat())),
            next => split.extend(next.map(|next| (next, row))),
        }
    }
    let sample = split.iter().map(|(test, _)| *test).find(|test| !matches!(test, Test::Any));
    let (cases, arity) = match sample {
        Some(Test::Parts(_, parts)) => (1, parts.len()),
        Some(Test::Constructor(variant, ..)) => (variant.members.len(), 1),
        Some(Test::Literal(Literal::Bool(_))) => (2, 0),
        Some(Test::EmptyList | Test::Link(_)) => (2, 2),
        _ => (1, 0),
    };
    for case in 0..cases {
        let arity = if case == 0 && matches!(sample, Some(Test::EmptyList | Test::Link(_))) { 0 } else { arity };
        let narrowed = split.iter().filter_map(|(test, rest)| {
            let inner = match test {
                Test::Any => vec![&Test::Any; arity],
                Test::Parts(_, parts) => parts.iter().collect(),
                Test::Constructor(_, number, payload) if *number == case => vec![&**payload],
                Test::Literal(Literal::Bool(value)) if usize::from(*value) == case => vec![],
                Test::EmptyList if case == 0 => vec![],
                Test::Link(parts) if case == 1 => parts.iter().collect(),
                _ => return None,
            };
            Some([&rest[..], &inner].concat())
        });
        if let Some(mut example) = search(narrowed.collect(), width - 1 + arity, steps)? {
            let parts = example.split_off(width - 1);
            example.push(written(sample, case, &parts));
            return Ok(Some(example));
        }
    }
    Ok(None)
}

fn written(sample: Option<&Test>, case: usize, parts: &[String]) -> String {
    match sample {
        Some(Test::Parts(None, _)) => format!("({})", parts.join(", ")),
        Some(Test::Parts(Some(record), _)) => {
            let fields: Vec<_> =
                record.members.iter().zip(parts).map(|(field, part)| format!("{} = {part}", field.name)).collect();
            format!("{{ {} }}", fields.join("; "))
        }
        Some(Test::Constructor(variant, ..)) => match (&variant.members[case], &parts[0]) {
            (constructor, _) if constructor.ty.is_unit() => constructor.name.to_string(),
            (constructor, payload) if payload.contains(' ') && !payload.starts_with(['(', '{']) => {
                format!("{} ({payload})", constructor.name)
            }
            (constructor, payload) => format!("{} {payload}", constructor.name),
        },
        Some(Test::Literal(Literal::Bool(_))) => (case == 1).to_string(),
        Some(Test::EmptyList | Test::Link(_)) => match parts {
            [first, rest] if first.contains("::") => format!("({first}) :: {rest}"),
            [first, rest] => format!("{first} :: {rest}"),
            _ => "[]".into(),
        },
        _ => "_".into(),
    }
}
