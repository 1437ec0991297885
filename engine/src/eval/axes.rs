//! The steps that check the axes that a skeleton was given, and work out the sizes of its result.

use sarek::builtins::AxesStep;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Sizes};

use crate::error::{Error, Result};
use crate::value::{Argument, Arguments, checked_sizes, scalar, size_value, sizes_in, sizes_value};

/// An axis of a permutation's result, with the distance between its neighbours in the source.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Strided {
    size: u64,
    stride: u64,
}

fn product_sizes(left: Argument, right: Argument, arguments: &Arguments) -> Result<Sizes> {
    let (a, b) = (left.sizes()?, right.sizes()?);
    let ([batch @ .., height, depth], [right_batch @ .., right_depth, width]) = (a.axes(), b.axes()) else {
        let (flat, sizes) = if a.rank() < 2 { (left, a) } else { (right, b) };
        return Err(Error::bad_call(sizes.too_few_axes(&flat.described(), 2, arguments.span)));
    };
    let rule = match () {
        _ if depth != right_depth => "the first must have as many columns as the second has rows",
        _ if !right_batch.is_empty() && right_batch != batch => {
            "the second must be one matrix, or have the first's leading axes"
        }
        _ => return checked_sizes(&[batch, &[*height, *width]].concat(), arguments.span),
    };
    Err(Error::bad_call(Diagnostic::error(arguments.span, format!("{a} cannot be multiplied by {b}")).note(rule)))
}

pub(super) fn axes_step(step: AxesStep, arguments: &Arguments) -> Result<Value> {
    let given = &arguments.positional;
    let number = |count: usize| Value::Scalar(Scalar::integer(ScalarType::I32, count as i64));
    let replaced = |sizes: &Sizes, axis: usize, new: &[u64]| {
        let axes = [&sizes.axes()[..axis], new, &sizes.axes()[axis + 1..]].concat();
        checked_sizes(if axes.is_empty() { &[1] } else { &axes }, arguments.span).map(sizes_value)
    };
    match step {
        AxesStep::Around => {
            let (sizes, axis) = along(arguments)?;
            let (outer, inner) = (sizes.axes()[..axis].iter().product(), sizes.stride(axis));
            Ok(Value::tuple(vec![
                number(axis),
                Value::tuple([outer, sizes.axes()[axis], inner].map(size_value).into()),
            ]))
        }
        AxesStep::Reduced => along(arguments).and_then(|(sizes, axis)| replaced(&sizes, axis, &[])),
        AxesStep::Gathered => {
            along(arguments).and_then(|(sizes, axis)| replaced(&sizes, axis, given[2].sizes()?.axes()))
        }
        AxesStep::Sliced => {
            let ((sizes, axis), start, length) = (along(arguments)?, given[2].size()?, given[3].size()?);
            if start + length > sizes.axes()[axis] {
                let all = sizes.in_words();
                return Err(
                    arguments.error(format!("{length} from {start} reach past the end of axis {axis} of {all}"))
                );
            }
            replaced(&sizes, axis, &[length])
        }
        AxesStep::Joined => {
            let ((first, axis), second) = (along(arguments)?, given[2].sizes()?);
            let agrees = |other: usize| other == axis || first.axes()[other] == second.axes()[other];
            if first.rank() != second.rank() || !(0..first.rank()).all(agrees) {
                let both = format!("{} and {}", first.in_words(), second.in_words());
                return Err(arguments.error(format!("these vectors may differ only along axis {axis}: {both}")));
            }
            replaced(&first, axis, &[first.axes()[axis] + second.axes()[axis]])
        }
        AxesStep::Transposed => {
            let sizes = given[0].sizes()?;
            let mut axes = sizes.axes().to_vec();
            let [.., rows, cols] = &mut axes[..] else {
                return Err(Error::bad_call(sizes.too_few_axes(&given[0].described(), 2, arguments.span)));
            };
            std::mem::swap(rows, cols);
            checked_sizes(&axes, arguments.span).map(sizes_value)
        }
        AxesStep::Product => product_sizes(given[0], given[1], arguments).map(sizes_value),
        AxesStep::Permuted => {
            let axes = permuted(given[0], sizes_in(&arguments[1])?)?;
            let sizes = checked_sizes(&axes.iter().map(|axis| axis.size).collect::<Vec<_>>(), arguments.span)?;
            Ok(Value::tuple(vec![sizes_value(sizes), number(merged(&axes).len())]))
        }
        AxesStep::PermutedAxis => {
            let axes = merged(&permuted(given[0], sizes_in(&arguments[1])?)?);
            let axis = axes.get(given[2].size()? as usize).unwrap_or(&Strided { size: 1, stride: 0 });
            Ok(Value::tuple(vec![size_value(axis.size), size_value(axis.stride)]))
        }
    }
}

fn axis_of(given: Argument, axis: i64, sizes: &Sizes) -> Result<usize> {
    let missing = || format!("a vector of {} has no axis {axis}: its rank is {}", sizes.in_words(), sizes.rank());
    sizes.axis(axis).ok_or_else(|| given.error(missing()))
}

/// Reads the first two arguments, which are an axis and a vector.
fn along(arguments: &Arguments) -> Result<(Sizes, usize)> {
    let (axis, sizes) = (arguments.positional[0], arguments.positional[1].sizes()?);
    Ok((sizes, axis_of(axis, axis.scalar()?.to_i64(), &sizes)?))
}

fn permuted(order: Argument, sizes: Sizes) -> Result<Vec<Strided>> {
    let (parts, rank) = (order.integers()?, sizes.rank());
    if parts.len() != rank {
        let all = sizes.in_words();
        return Err(order.error(format!("a vector of {all} has rank {rank}, and this order lists {}", parts.len())));
    }
    let mut axes = vec![];
    for part in parts {
        let axis = axis_of(order, scalar(part)?.to_i64(), &sizes)?;
        if axes.contains(&axis) {
            return Err(order.error(format!("this order lists axis {axis} twice")));
        }
        axes.push(axis);
    }
    let strided = |axis: usize| Strided { size: sizes.axes()[axis], stride: sizes.stride(axis) };
    Ok(axes.into_iter().map(strided).collect())
}

/// Gives the fewest axes that reach the same elements in the same order, from the last to the first.
fn merged(axes: &[Strided]) -> Vec<Strided> {
    let length = axes.iter().map(|axis| axis.size).product();
    if length <= 1 {
        return vec![Strided { size: length, stride: 1 }];
    }
    let mut merged: Vec<Strided> = vec![];
    for axis in axes.iter().rev().filter(|axis| axis.size > 1) {
        match merged.last_mut() {
            Some(inner) if inner.size * inner.stride == axis.stride => inner.size *= axis.size,
            _ => merged.push(*axis),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged_pairs(axes: &[(u64, u64)]) -> Vec<(u64, u64)> {
        let axes: Vec<_> = axes.iter().map(|&(size, stride)| Strided { size, stride }).collect();
        merged(&axes).iter().map(|axis| (axis.size, axis.stride)).collect()
    }

    #[test]
    fn axes_that_stay_neighbours_are_merged() {
        assert_eq!(merged_pairs(&[(2, 12), (3, 4), (4, 1)]), [(24, 1)]);
        assert_eq!(merged_pairs(&[(4, 1), (2, 12), (1, 4), (3, 4)]), [(6, 4), (4, 1)]);
        assert_eq!(merged_pairs(&[(4, 1), (0, 12), (3, 4)]), [(0, 1)]);
    }
}
