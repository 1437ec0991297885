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
        let mut gather = |apart, between_lanes| {
            for (lane, (out, index)) in out.iter_mut().zip(indices).enumerate() {
                let at = (index.to_raw() as usize).min(last) * apart + lane * between_lanes;
                // SAFETY: the greatest `at` was tested above.
                *out = unsafe { *source.get_unchecked(at) };
            }
        };
        if (apart, between_lanes) == (1, 0) { gather(1, 0) } else { gather(apart, between_lanes) }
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
                _ => {
                    assert!(start.max(start.wrapping_add_signed((out.len() as isize - 1) * across)) < source.len());
                    for (out, column) in out.iter_mut().zip(0..) {
                        // SAFETY: both ends were tested above.
                        *out = unsafe { *source.get_unchecked(start.wrapping_add_signed(column * across)) };
                    }
                }
            }
            start = start.wrapping_add_signed(down);
        }
    }

    /// The reverse of `read_rows`. The step across is positive.
    pub fn write_rows<L: Lane>(target: &mut [L], values: &[L], first: usize, steps: [isize; 2], columns: usize) {
        let (mut start, apart, down) = (first, steps[0] as usize, steps[1]);
        for values in values.chunks(columns) {
            let row = &mut target[start..];
            assert!((values.len() - 1) * apart < row.len());
            if apart == 1 {
                copy_ahead(row, values, |row, _, at| prefetch(row, at + columns));
            } else {
                for (column, value) in values.iter().enumerate() {
                    // SAFETY: the last place was tested above.
                    unsafe { *row.get_unchecked_mut(column * apart) = *value };
                }
            }
            start = start.wrapping_add_signed(down);
        }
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

    /// For a row of lanes that count up from `first`: their quotients by `divisor`, or their remainders.
    pub fn divide_counting<L: Lane>(out: &mut [L], first: u64, divisor: u64, gives_remainders: bool) {
        const MOST_LANES: u64 = 1024;
        let (quotient, remainder) = (first / divisor, first % divisor);
        // With a small divisor, this scaled reciprocal is exact for every lane.
        let reciprocal = (1_u64 << 21).div_ceil(divisor) as u32;
        let next_multiple = (divisor - remainder).min(MOST_LANES) as u32;
        for (out, lane) in out.iter_mut().zip(0_u32..) {
            let by_reciprocal = (remainder as u32).wrapping_add(lane).wrapping_mul(reciprocal) >> 21;
            let more = u64::from(if divisor < MOST_LANES { by_reciprocal } else { u32::from(lane >= next_multiple) });
            let left = remainder + u64::from(lane) - more * divisor;
            *out = L::from_raw(if gives_remainders { left } else { quotient + more });
        }
    }

    fn map1<A: Lane, R: Lane, F: Fn(A) -> R>(out: &mut [[R; CHUNK]], chunks: Range<usize>, a: Chunks<A>, f: F) {
        for at in chunks {
            let (out, a) = (&mut out[at], a.chunk(at));
            for lane in 0..CHUNK {
                out[lane] = f(a[lane]);
            }
        }
    }

    fn map2<A: Lane, R: Lane, F: Fn(A, A) -> R>(
        out: &mut [[R; CHUNK]],
        chunks: Range<usize>,
        a: Chunks<A>,
        b: Chunks<A>,
        f: F,
    ) {
        for at in chunks {
            let (out, a, b) = (&mut out[at], a.chunk(at), b.chunk(at));
            for lane in 0..CHUNK {
                out[lane] = f(a[lane], b[lane]);
            }
        }
    }

    fn map3<A: Lane, R: Lane, F: Fn(A, R, R) -> R>(
        out: &mut [[R; CHUNK]],
        chunks: Range<usize>,
        a: Chunks<A>,
        b: Chunks<R>,
        c: Chunks<R>,
        f: F,
    ) {
        for at in chunks {
            let (out, a, b, c) = (&mut out[at], a.chunk(at), b.chunk(at), c.chunk(at));
            for lane in 0..CHUNK {
                out[lane] = f(a[lane], b[lane], c[lane]);
            }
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

/// An operation's lanes are taken this many at a time.
pub const CHUNK: usize = 32;

/// The bytes of a value for each lane, or of a single chunk that serves them all.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    bytes: &'a [u8],
    step: usize,
    /// How many bytes later there is memory to ask for.
    ahead: usize,
}

pub struct Chunks<'a, L> {
    all: &'a [[L; CHUNK]],
    step: usize,
    ahead: usize,
}

impl<'a> Operand<'a> {
    pub fn each(bytes: &'a [u8]) -> Operand<'a> {
        Operand { bytes, step: 1, ahead: 0 }
    }

    /// The block will probably go on through the vector.
    pub fn in_a_vector(bytes: &'a [u8]) -> Operand<'a> {
        Operand { bytes, step: 1, ahead: 4 * bytes.len() }
    }

    pub fn repeated(bytes: &'a [u8]) -> Operand<'a> {
        Operand { bytes, step: 0, ahead: 0 }
    }

    #[inline(always)]
    pub fn typed<L: Lane>(self) -> Chunks<'a, L> {
        Chunks { all: bytemuck::cast_slice::<_, L>(self.bytes).as_chunks().0, step: self.step, ahead: self.ahead }
    }
}

impl<'a, L> Chunks<'a, L> {
    #[inline(always)]
    pub fn chunk(&self, number: usize) -> &'a [L; CHUNK] {
        let chunk = &self.all[number * self.step];
        if self.ahead > 0 {
            for line in (0..size_of_val(chunk)).step_by(size_of::<CacheLine>()) {
                prefetch(chunk, (self.ahead + line) / size_of::<L>());
            }
        }
        chunk
    }
}

/// It takes a range of chunks.
type OnLanes = dyn Fn(&mut [CacheLine], [Operand; 3], Range<usize>) + Send + Sync;

/// An operation, ready to run on one value or on many. Unused operands are ignored.
pub struct Routine {
    pub once: Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>,
    pub on_lanes: Box<OnLanes>,
}

pub struct MakeRoutine;

fn chunks_mut<L: Lane>(lines: &mut [CacheLine]) -> &mut [[L; CHUNK]] {
    bytemuck::cast_slice_mut::<_, L>(lines).as_chunks_mut().0
}

pub fn view_mut<'a, L: Lane>(lines: &'a mut [CacheLine], span: &Range<usize>) -> &'a mut [L] {
    &mut bytemuck::cast_slice_mut(lines)[span.clone()]
}

impl Consumer for MakeRoutine {
    type Output = Routine;

    fn unary<A: Lane, R: Lane>(self, f: impl Fn(A) -> R + Copy + Send + Sync + 'static) -> Routine {
        Routine {
            once: Box::new(move |a, _, _| f(A::from_raw(a)).to_raw()),
            on_lanes: Box::new(move |out, [a, ..], chunks| map1(chunks_mut(out), chunks, a.typed(), f)),
        }
    }

    fn binary<A: Lane, R: Lane>(self, f: impl Fn(A, A) -> R + Copy + Send + Sync + 'static) -> Routine {
        Routine {
            once: Box::new(move |a, b, _| f(A::from_raw(a), A::from_raw(b)).to_raw()),
            on_lanes: Box::new(move |out, [a, b, _], chunks| map2(chunks_mut(out), chunks, a.typed(), b.typed(), f)),
        }
    }

    fn ternary<A: Lane, R: Lane>(self, f: impl Fn(A, R, R) -> R + Copy + Send + Sync + 'static) -> Routine {
        Routine {
            once: Box::new(move |a, b, c| f(A::from_raw(a), R::from_raw(b), R::from_raw(c)).to_raw()),
            on_lanes: Box::new(move |out, [a, b, c], chunks| {
                map3(chunks_mut(out), chunks, a.typed(), b.typed(), c.typed(), f);
            }),
        }
    }
}
