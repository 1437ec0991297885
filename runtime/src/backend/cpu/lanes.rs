//! The loops over lanes, each compiled for several instruction sets and chosen at run time.

use std::ops::Range;

use sarek::scalar::{Consumer, Lane};

use super::form::Linear;
use super::register::CacheLine;

macro_rules! simd {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl+fma", "x86_64+avx2+fma"))]
        $function
    )*};
}

simd! {
    pub fn instruction_set() -> String {
        multiversion::target::match_target! {
            "x86_64+avx512f" => "AVX-512".into(),
            "x86_64+avx2" => "AVX2".into(),
            _ => "the processor's baseline".into(),
        }
    }

    pub fn fill<L: Lane>(out: &mut [L], value: L) {
        out.fill(value);
    }

    pub fn count<L: Lane>(out: &mut [L], linear: Linear, columns: usize) {
        for (row, out) in out.chunks_mut(columns).enumerate() {
            let mut next = linear.at(0, row);
            for out in out {
                *out = L::from_raw(next as u64);
                next = next.wrapping_add(linear.across.into());
            }
        }
    }

    /// Gives the number of lanes left.
    pub fn narrow(mask: &mut [u8], flags: &[u8], flip: u8) -> usize {
        let mut count = 0_u16;
        for (active, flag) in mask.iter_mut().zip(flags) {
            *active &= flag ^ flip;
            count += u16::from(*active);
        }
        count.into()
    }

    pub fn blend<L: Lane>(out: &mut [L], new: &[L], mask: &[u8]) {
        for ((out, new), active) in out.iter_mut().zip(new).zip(mask) {
            let chosen = u64::from(*active).wrapping_neg();
            *out = L::from_raw(new.to_raw() & chosen | out.to_raw() & !chosen);
        }
    }

    /// Lane `k` reads at `index * apart + k * between_lanes`. An index past `last` reads that one; only an inactive
    /// lane can have one.
    pub fn gather<L: Lane, I: Lane>(
        out: &mut [L],
        source: &[L],
        indices: &[I],
        last: usize,
        [apart, between_lanes]: [usize; 2],
    ) {
        assert!(last * apart + out.len().saturating_sub(1) * between_lanes < source.len());
        for (lane, (out, index)) in out.iter_mut().zip(indices).enumerate() {
            let at = (index.to_raw() as usize).min(last) * apart + lane * between_lanes;
            // SAFETY: the greatest `at` was tested above.
            *out = unsafe { *source.get_unchecked(at) };
        }
    }

    /// Rows of `columns` lanes, which lie `across` and `down` apart in `source`, from `first`.
    pub fn read_rows<L: Lane>(out: &mut [L], source: &[L], first: usize, [across, down]: [isize; 2], columns: usize) {
        let mut start = first;
        for out in out.chunks_mut(columns) {
            // A row of 16 is usual, and is one instruction.
            match (across, out.as_mut_array::<16>()) {
                (0, Some(out)) => *out = [source[start]; 16],
                (1, Some(out)) => out.copy_from_slice(&source[start..][..16]),
                (0, None) => out.fill(source[start]),
                (1, None) => copy_ahead(out, &source[start..], |_, source, at| prefetch(source, at + columns)),
                _ => out
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(out, column)| *out = source[start.wrapping_add_signed(column * across)]),
            }
            start = start.wrapping_add_signed(down);
        }
    }

    pub fn write_row<L: Lane>(target: &mut [L], values: &[L]) {
        copy_ahead(target, values, |target, _, at| prefetch(target, at + values.len()));
    }

    /// Within each warp.
    pub fn shuffle<L: Lane>(out: &mut [L], values: &[L], sources: &[i32]) {
        let whole =
            out.as_chunks_mut::<32>().0.iter_mut().zip(values.as_chunks::<32>().0).zip(sources.as_chunks::<32>().0);
        for ((out, values), sources) in whole {
            let turn = sources[0] & 31;
            // Most are rotations, which need no gather.
            if sources.iter().zip(turn..).fold(0, |odd, (source, next)| odd | (source ^ next) & 31) == 0 {
                out.copy_from_slice(&[*values; 2].as_flattened()[turn as usize..][..32]);
            } else {
                out.iter_mut().zip(sources).for_each(|(out, source)| *out = values[*source as usize & 31]);
            }
        }
        for lane in out.len() / 32 * 32..out.len() {
            out[lane] = values[(lane & !31 | sources[lane] as usize & 31).min(values.len() - 1)];
        }
    }

    fn map1<A: Lane, R: Lane, F: Fn(A) -> R>(out: &mut [R], a: &[A], f: F) {
        for (out, a) in out.iter_mut().zip(a) {
            *out = f(*a);
        }
    }

    fn map2<A: Lane, R: Lane, F: Fn(A, A) -> R>(out: &mut [R], a: &[A], b: &[A], f: F) {
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            *out = f(*a, *b);
        }
    }

    fn map3<A: Lane, R: Lane, F: Fn(A, R, R) -> R>(out: &mut [R], a: &[A], b: &[R], c: &[R], f: F) {
        for (((out, a), b), c) in out.iter_mut().zip(a).zip(b).zip(c) {
            *out = f(*a, *b, *c);
        }
    }
}

/// Into the second-level cache, which keeps more misses in flight than the first. `at` may be past the end.
#[inline(always)]
fn prefetch<L>(values: &[L], at: usize) {
    let place = values.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(place.cast())
    };
    let _ = place;
}

/// Copies as much as both have. A block's accesses come in bursts, between which the processor would fetch nothing, so
/// `ahead` asks for the next burst's memory meanwhile.
#[inline(always)]
fn copy_ahead<L: Lane>(to: &mut [L], from: &[L], ahead: impl Fn(&[L], &[L], usize)) {
    let count = to.len().min(from.len());
    for at in (0..count / 16).map(|chunk| chunk * 16) {
        ahead(to, from, at);
        to[at..at + 16].copy_from_slice(&from[at..at + 16]);
    }
    if !count.is_multiple_of(16) {
        to[count / 16 * 16..count].copy_from_slice(&from[count / 16 * 16..count]);
    }
}

type OnLanes = dyn Fn(&mut [CacheLine], &[CacheLine], &[CacheLine], &[CacheLine], Range<usize>) + Send + Sync;

/// An operation, ready to run on one value or on many. Unused operands are ignored.
pub struct Routine {
    pub once: Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>,
    pub on_lanes: Box<OnLanes>,
}

pub struct MakeRoutine;

fn view<'a, L: Lane>(lines: &'a [CacheLine], span: &Range<usize>) -> &'a [L] {
    &bytemuck::cast_slice(lines)[span.clone()]
}

pub fn view_mut<'a, L: Lane>(lines: &'a mut [CacheLine], span: &Range<usize>) -> &'a mut [L] {
    &mut bytemuck::cast_slice_mut(lines)[span.clone()]
}

impl Consumer for MakeRoutine {
    type Output = Routine;

    fn unary<A: Lane, R: Lane>(self, f: impl Fn(A) -> R + Copy + Send + Sync + 'static) -> Routine {
        Routine {
            once: Box::new(move |a, _, _| f(A::from_raw(a)).to_raw()),
            on_lanes: Box::new(move |out, a, _, _, span| map1(view_mut(out, &span), view(a, &span), f)),
        }
    }

    fn binary<A: Lane, R: Lane>(self, f: impl Fn(A, A) -> R + Copy + Send + Sync + 'static) -> Routine {
        Routine {
            once: Box::new(move |a, b, _| f(A::from_raw(a), A::from_raw(b)).to_raw()),
            on_lanes: Box::new(move |out, a, b, _, span| map2(view_mut(out, &span), view(a, &span), view(b, &span), f)),
        }
    }

    fn ternary<A: Lane, R: Lane>(self, f: impl Fn(A, R, R) -> R + Copy + Send + Sync + 'static) -> Routine {
        Routine {
            once: Box::new(move |a, b, c| f(A::from_raw(a), R::from_raw(b), R::from_raw(c)).to_raw()),
            on_lanes: Box::new(move |out, a, b, c, span| {
                map3(view_mut(out, &span), view(a, &span), view(b, &span), view(c, &span), f);
            }),
        }
    }
}
