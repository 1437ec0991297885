//! Sarek's values, as a kernel in C takes them.

use sarek::Diagnostic;
use sarek::element::Element;
use sarek::foreign::{Parameter, Passing, Pointer, as_stored};
use sarek::value::Value;
use spoc_runtime::{DeviceInfo, ForeignArgument, Vector};

use crate::error::{Error, Result};
use crate::value::Argument;

/// Adds the argument's vectors to `vectors`, each with whether it may be written.
pub(super) fn c_argument<'a>(
    parameter: &Parameter,
    argument: Argument<'a>,
    device: &DeviceInfo,
    vectors: &mut Vec<(&'a Vector, bool)>,
) -> Result<ForeignArgument> {
    let mut lend = |value: &'a Value, pointer: &Pointer| {
        let own = Argument { value, ..argument };
        vectors.push((&own.vector()?.data, pointer.is_written));
        aligned_bytes(own, device.limits.view_alignment.max(pointer.alignment as u64))
    };
    Ok(match &parameter.passing {
        Passing::Value(pointers) => {
            let element = Element::new(&as_stored(&parameter.ty));
            let (mut bytes, mut addresses) = (vec![0; element.size], vec![]);
            for (field, leaf) in element.fields.iter().zip(argument.value.leaves()) {
                match (leaf.scalar(), pointers.get(addresses.len())) {
                    (Some(number), _) => number.write(&mut bytes[field.offset..]),
                    (None, Some(pointer)) => addresses.push((field.offset, lend(leaf, pointer)?.0)),
                    (None, None) => return Err(Diagnostic::bug("a vector where a struct has no pointer").into()),
                }
            }
            if addresses.is_empty() {
                ForeignArgument::Bytes(bytes)
            } else {
                ForeignArgument::WithAddresses { bytes, addresses }
            }
        }
        Passing::Pointer(pointer) => {
            let (start, length) = lend(argument.value, pointer)?;
            ForeignArgument::Vector { start, length }
        }
        Passing::Accessor { pointer, rank, index_bytes } => ForeignArgument::WithAddresses {
            bytes: accessor(argument, *rank, *index_bytes)?,
            addresses: vec![(0, lend(argument.value, pointer)?.0)],
        },
        Passing::Local { element_bytes } => {
            ForeignArgument::Local(argument.size()?.max(1).saturating_mul(*element_bytes as u64))
        }
    })
}

/// Gives where a view starts in its vector, and its length.
fn aligned_bytes(argument: Argument, needed: u64) -> Result<(u64, u64)> {
    let vector = argument.vector()?;
    let [start, length] = [vector.data.offset(), vector.data.length()].map(|n| n * vector.element.size as u64);
    if length > 0 && !start.is_multiple_of(needed) {
        let message =
            format!("this view starts {start} bytes into its vector, and here it must start at a multiple of {needed}");
        return Err(Error::bad_call(Diagnostic::error(argument.node.span, message).note("pass a `copy` of it")));
    }
    Ok((if length == 0 { 0 } else { start }, length))
}

/// One of PyTorch's accessors, with room for the address.
fn accessor(argument: Argument, rank: usize, index_bytes: usize) -> Result<Vec<u8>> {
    let sizes = argument.sizes()?;
    let numbers: Vec<_> =
        sizes.axes().iter().copied().chain((0..sizes.rank()).map(|axis| sizes.stride(axis))).collect();
    if sizes.rank() != rank {
        let (name, own) = (argument.described(), sizes.in_words());
        let axes = if rank == 1 { "one axis".into() } else { format!("{rank} axes") };
        return Err(argument.error(format!("{name} has {own}, and the kernel's accessor has {axes}")));
    } else if index_bytes == 4 && numbers.iter().chain(&[sizes.length()]).any(|own| i32::try_from(*own).is_err()) {
        return Err(argument.error(format!("{} is too large for an accessor of 32 bits", argument.described())));
    }
    let numbers = numbers.iter().flat_map(|own| own.to_le_bytes().into_iter().take(index_bytes));
    Ok([0; 8].into_iter().chain(numbers).collect())
}
