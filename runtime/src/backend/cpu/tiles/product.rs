//! The product of two tiles. Each element's terms are added in order with one rounding each, as a GPU's threads do.

use bytemuck::Pod;
use sarek::ScalarType;

use super::super::memory::Region;
use super::super::register::CacheLine;

trait Number: Pod {
    fn multiply_add(self, factor: Self, total: Self) -> Self;
}

macro_rules! numbers {
    ($($ty:ty),* => |$a:ident, $b:ident, $total:ident| $sum:expr) => {$(
        impl Number for $ty {
            #[inline(always)]
            fn multiply_add(self, $b: Self, $total: Self) -> Self {
                let $a = self;
                $sum
            }
        }
    )*};
}
numbers!(f32, f64 => |a, b, total| a.mul_add(b, total));
numbers!(i32, i64 => |a, b, total| a.wrapping_mul(b).wrapping_add(total));

/// Takes the total, the left operand and the right one; and the rows, the columns and the depth.
pub fn add_product(ty: ScalarType, regions: [Region; 3], sizes: [usize; 3], panel: &mut Vec<CacheLine>) {
    /// `WIDE` and `NARROW` are the elements in two vectors of AVX-512, and of AVX2.
    fn of_type<T: Number, const WIDE: usize, const NARROW: usize>(
        [total, left, right]: [Region; 3],
        sizes: [usize; 3],
        panel: &mut Vec<CacheLine>,
    ) {
        panel.resize((sizes[2] * WIDE * size_of::<T>()).div_ceil(size_of::<CacheLine>()), bytemuck::Zeroable::zeroed());
        tuned::<T, WIDE, NARROW>(total.values(), left.values(), right.values(), sizes, bytemuck::cast_slice_mut(panel));
    }
    match (ty.is_float(), ty.bits()) {
        (true, 32) => of_type::<f32, 32, 16>(regions, sizes, panel),
        (true, _) => of_type::<f64, 16, 8>(regions, sizes, panel),
        (false, 32) => of_type::<i32, 32, 16>(regions, sizes, panel),
        (false, _) => of_type::<i64, 16, 8>(regions, sizes, panel),
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl+fma", "x86_64+avx2+fma"))]
fn tuned<T: Number, const WIDE: usize, const NARROW: usize>(
    total: &mut [T],
    left: &[T],
    right: &[T],
    sizes: [usize; 3],
    panel: &mut [T],
) {
    let ([rows, columns, depth], is_wide) = (sizes, multiversion::target::target_cfg_f!(target_feature = "avx512f"));
    if is_wide && rows >= 8 && columns >= WIDE {
        by_patches::<T, 8, WIDE>(total, left, right, sizes, panel);
    } else if rows >= 4 && columns >= NARROW {
        by_patches::<T, 4, NARROW>(total, left, right, sizes, panel);
    } else {
        for (sums, factors) in total.chunks_exact_mut(columns).zip(left.chunks_exact(depth)) {
            for (factor, others) in factors.iter().zip(right.chunks_exact(columns)) {
                sums.iter_mut().zip(others).for_each(|(sum, other)| *sum = factor.multiply_add(*other, *sum));
            }
        }
    }
}

/// A patch of the total stays in registers through the whole depth. The columns of `right` that it uses are first
/// copied together, since rows that lie a power of two apart would push each other out of the cache.
#[inline(always)]
fn by_patches<T: Number, const ROWS: usize, const COLUMNS: usize>(
    total: &mut [T],
    left: &[T],
    right: &[T],
    [_, columns, depth]: [usize; 3],
    panel: &mut [T],
) {
    let panel = &mut panel.as_chunks_mut::<COLUMNS>().0[..depth];
    for first in (0..columns).step_by(COLUMNS) {
        panel
            .iter_mut()
            .zip(right.chunks_exact(columns))
            .for_each(|(to, row)| to.copy_from_slice(&row[first..][..COLUMNS]));
        for (total, left) in total.chunks_exact_mut(ROWS * columns).zip(left.chunks_exact(ROWS * depth)) {
            let mut patch = [[T::zeroed(); COLUMNS]; ROWS];
            let mut factors = [left; ROWS];
            for row in 0..ROWS {
                patch[row].copy_from_slice(&total[row * columns + first..][..COLUMNS]);
                factors[row] = &left[row * depth..][..depth];
            }
            for k in 0..depth {
                let others = panel[k];
                for row in 0..ROWS {
                    let factor = factors[row][k];
                    for column in 0..COLUMNS {
                        patch[row][column] = factor.multiply_add(others[column], patch[row][column]);
                    }
                }
            }
            for row in 0..ROWS {
                total[row * columns + first..][..COLUMNS].copy_from_slice(&patch[row]);
            }
        }
    }
}
