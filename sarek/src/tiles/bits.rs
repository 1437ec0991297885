//! Arithmetic on small indices, which never wraps. Above all it has `spread`, which turns a layout into code.

use std::collections::BTreeMap;

use crate::ScalarType::I32;
use crate::ir::Expr;
use crate::scalar::Op;

pub(super) fn int(value: u32) -> Expr {
    Expr::integer(I32, value.into())
}

pub(super) fn add(left: Expr, right: Expr) -> Expr {
    Expr::proved(Op::Add, left, right)
}

pub(super) fn times(value: Expr, factor: u32) -> Expr {
    Expr::proved(Op::Mul, value, int(factor))
}

pub(super) fn masked(value: Expr, mask: u32) -> Expr {
    if mask == 0 { int(0) } else { value.and(int(mask)) }
}

pub(super) fn xor(left: Expr, right: Expr) -> Expr {
    if left.is_integer(0) { right } else { Expr::op(Op::Xor, [left, right]) }
}

pub(super) fn shifted_down(value: Expr, places: u32) -> Expr {
    Expr::op(Op::Asr, [value, int(places)])
}

pub(super) fn is(value: Expr, wanted: u32) -> Expr {
    Expr::op(Op::Eq, [value, int(wanted)])
}

/// The linear map over bits that takes bit `k` of `index` to `images[k]`, and adds them up without carries. `index`
/// has no higher bits.
pub(super) fn spread(index: &Expr, images: &[u32]) -> Expr {
    // The bits that move by the same distance share one mask and one shift.
    let mut moved = BTreeMap::<i32, u32>::new();
    for (from, image) in (0..).zip(images) {
        (0..32).filter(|to| image >> to & 1 == 1).for_each(|to| *moved.entry(to - from).or_default() |= 1 << from);
    }
    let all = images.iter().fold(0, |all, image| all | image);
    let are_disjoint = images.iter().map(|image| image.count_ones()).sum::<u32>() == all.count_ones();
    let terms = moved.into_iter().map(|(distance, mask)| {
        let kept = if mask + 1 == 1 << images.len() { index.clone() } else { masked(index.clone(), mask) };
        if distance < 0 { shifted_down(kept, distance.unsigned_abs()) } else { times(kept, 1 << distance) }
    });
    terms.fold(int(0), if are_disjoint { add } else { xor })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreading_is_the_sum_of_the_images_without_carries() {
        for images in [&[1, 2, 4][..], &[0, 8, 1, 2], &[72, 144, 288, 8], &[4, 4, 0], &[]] {
            for index in 0..1 << images.len() {
                let chosen = images.iter().enumerate().filter(|(bit, _)| index >> bit & 1 == 1);
                assert_eq!(spread(&int(index), images), int(chosen.fold(0, |sum, (_, image)| sum ^ image)));
            }
        }
    }
}
