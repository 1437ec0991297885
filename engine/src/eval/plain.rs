//! Host code on strings and lists.

use sarek::builtins::PlainAction;
use sarek::limits::{LIST_LENGTH, STRING_BYTES};
use sarek::scalar::{Op, evaluate};
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Scalar, ScalarType, format};

use super::evaluator::Evaluator;
use super::numbers::has_function;
use crate::error::Result;
use crate::value::{Argument, Arguments, TypedVector};

fn count(number: usize) -> Value {
    Value::Scalar(Scalar::integer(ScalarType::I32, number as i64))
}

fn admit_list(length: u64, arguments: &Arguments) -> Result<()> {
    if length <= LIST_LENGTH as u64 {
        return Ok(());
    }
    Err(arguments.error(format!("this list would have {length} elements, and the limit is {LIST_LENGTH}")))
}

fn joined(parts: &[&str], between: &str, arguments: &Arguments) -> Result<Value> {
    let bytes = parts.iter().map(|part| part.len()).sum::<usize>() + between.len() * parts.len().saturating_sub(1);
    if bytes > STRING_BYTES {
        return Err(arguments.error(format!("this string would have {bytes} bytes, and the limit is {STRING_BYTES}")));
    }
    Ok(Value::Text(parts.join(between).into()))
}

fn text_of(value: &Value) -> &str {
    if let Value::Text(text) = value { text } else { "" }
}

/// `=`, for two values of one type.
pub(super) fn are_equal(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Tuple(own), Value::Tuple(other)) => own.iter().zip(other.iter()).all(|(a, b)| are_equal(a, b)),
        (Value::List(_), _) | (_, Value::List(_)) => {
            first.list_length() == second.list_length()
                && first.elements().zip(second.elements()).all(|(a, b)| are_equal(a, b))
        }
        _ if let Some((a, b)) = first.scalar().zip(second.scalar()) => {
            evaluate(Op::Eq, &[a, b]).is_some_and(Scalar::is_true)
        }
        _ => text_of(first) == text_of(second),
    }
}

/// `<` and its kin, if the operands are strings.
pub(super) fn order_of_texts(op: Op, operands: &[Value; 2]) -> Option<Value> {
    let [Value::Text(first), Value::Text(second)] = operands else { return None };
    let order = [first.cmp(second) as i64, 0].map(|own| Scalar::integer(ScalarType::I32, own));
    evaluate(op, &order).map(Value::Scalar)
}

impl Evaluator<'_, '_> {
    /// The numbers in the arguments have been fetched, so a list holds none that is on a device.
    pub(super) fn plain_call(
        &mut self,
        action: PlainAction,
        arguments: &Arguments,
        ty: impl Fn() -> Type,
    ) -> Result<Value> {
        let (given, span) = (&arguments.positional, arguments.span);
        let values = || given.iter().map(|own| own.value.clone());
        if matches!(action, PlainAction::List | PlainAction::Link) && given.iter().any(|own| has_function(own.value)) {
            self.fetch_all(span)?;
        }
        Ok(match action {
            PlainAction::Join => joined(&[text_of(&arguments[0]), text_of(&arguments[1])], "", arguments)?,
            PlainAction::Format => joined(&[&format::render(text_of(&arguments[0]), values().skip(1))], "", arguments)?,
            PlainAction::Written => Value::Text(given[0].scalar()?.to_string().into()),
            PlainAction::Characters => count(text_of(&arguments[0]).chars().count()),
            PlainAction::Concatenate => {
                joined(&arguments[1].elements().map(text_of).collect::<Vec<_>>(), text_of(&arguments[0]), arguments)?
            }
            PlainAction::Fail => return Err(arguments.error(text_of(&arguments[0]))),
            PlainAction::List => Value::list(values()),
            PlainAction::Link => {
                admit_list(arguments[1].list_length() as u64 + 1, arguments)?;
                Value::link(arguments[0].clone(), arguments[1].clone())
            }
            PlainAction::Append => {
                admit_list((arguments[0].list_length() + arguments[1].list_length()) as u64, arguments)?;
                let firsts: Vec<_> = arguments[0].elements().cloned().collect();
                firsts.into_iter().rfold(arguments[1].clone(), |rest, first| Value::link(first, rest))
            }
            PlainAction::Length => count(arguments[0].list_length()),
            PlainAction::Nth => nth(given[0], given[1].scalar()?.to_i64(), arguments)?,
            PlainAction::Reverse => {
                arguments[0].elements().fold(Value::Unit, |rest, first| Value::link(first.clone(), rest))
            }
            PlainAction::RequireLength => admit_list(given[0].size()?, arguments).map(|()| Value::Unit)?,
            PlainAction::ToVector => {
                self.vector_literal(&arguments[0].elements().cloned().collect::<Vec<_>>(), &ty(), span)?
            }
            PlainAction::OfVector => {
                admit_list(given[0].sizes()?.length(), arguments)?;
                self.store_assigned()?;
                self.store(&arguments[0])?;
                let TypedVector { data, element } = given[0].vector()?;
                let list = |bytes: &[u8]| {
                    Value::list((0..data.length() as usize).map(|at| element.decode(&bytes[at * element.size..])))
                };
                self.runtime(span, |runtime| runtime.read(data, list))?
            }
        })
    }
}

fn nth(list: Argument, index: i64, arguments: &Arguments) -> Result<Value> {
    let found = usize::try_from(index).ok().and_then(|at| list.value.elements().nth(at));
    found.cloned().ok_or_else(|| {
        let elements = sarek::diagnostic::counted(list.value.list_length(), "element");
        let message = format!("index {index} is out of bounds for this list, which has {elements}");
        crate::Error::bad_call(sarek::Diagnostic {
            is_bad_index: true,
            ..sarek::Diagnostic::error(arguments.span, message)
        })
    })
}
