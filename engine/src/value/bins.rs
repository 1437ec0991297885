//! A histogram's bins. The edges are NumPy's, turned into values of the elements' own type.

use sarek::format::general;
use sarek::{Scalar, ScalarType};

const MOST_BINS: u64 = 1 << 24;
/// With more bins than this, `float32` arithmetic could miss the nearest edge.
const MOST_EVEN_BINS: u64 = 1 << 19;

pub(crate) struct Bins {
    /// The lower edge of each bin, as the least value that is not below the bin, followed by the top edge.
    pub edges: Vec<Scalar>,
    /// `low` and `high` are the least and greatest values that are counted, and `last` is the bin that `high` falls in.
    pub low: Scalar,
    pub high: Scalar,
    pub last: usize,
    /// Whether `(x - low) * scale + shift`, rounded down, is always one of the two edges of `x`'s bin.
    pub is_even: bool,
    pub scale: f64,
    pub shift: f64,
}

/// Returns the least integer that NumPy would place at or above `edge`. NumPy compares the two as `float64`s, which may
/// round the integer.
fn least_integer_from(edge: f64) -> i128 {
    let exact = edge.clamp(-2e19, 2e19).ceil() as i128;
    (exact - 2048..exact).rev().take_while(|below| *below as f64 >= edge).last().unwrap_or(exact)
}

impl Bins {
    /// Divides a range into `count` bins. `is_given` says whether the range came from the user, and not from the
    /// elements.
    pub fn new(ty: ScalarType, count: u64, [mut first, mut last]: [f64; 2], is_given: bool) -> Result<Bins, String> {
        let (is_finite, [from, to]) = (first.is_finite() && last.is_finite(), [first, last].map(|end| general(end, 9)));
        if !(1..=MOST_BINS).contains(&count) {
            return Err(format!("a histogram has from 1 to {MOST_BINS} bins, not {count}"));
        } else if !is_finite && !is_given {
            return Err(format!("these elements run from {from} to {to}; give a finite `~range`"));
        } else if !is_finite || first > last {
            return Err(format!("a range must be finite and must not fall, and this one is ({from}, {to})"));
        }
        // When the range comes from `float32` elements, NumPy computes the edges in `float32` too.
        let is_single = ty == ScalarType::F32 && !is_given && ((last - first) as f32).is_finite();
        let rounded = |value: f64| if is_single { f64::from(value as f32) } else { value };
        if first == last {
            (first, last) = (rounded(first - 0.5), rounded(last + 0.5));
        }
        let (step, width) = (rounded(rounded(last - first) / count as f64), (last - first) / count as f64);
        let edge = |at: u64| match at as f64 / count as f64 {
            _ if at == count => last,
            share if step.is_infinite() => first * (1.0 - share) + last * share,
            _ => rounded(rounded(at as f64 * step) + first),
        };

        let (least, greatest) = ty.bounds();
        let integer = |value: i128| Scalar::integer(ty, value.clamp(least, greatest) as i64);
        let own = |edge: f64| if ty.is_float() { Scalar::float(ty, edge) } else { integer(least_integer_from(edge)) };
        let edges: Vec<_> = (0..=count).map(|at| own(edge(at))).collect();
        let (bottom, top) = (least_integer_from(first), -least_integer_from(-last));
        let (low, high) = match ty.is_float() {
            true => (edges[0], own(last)),
            false if bottom > greatest || top < least => (integer(1), integer(0)),
            false => (edges[0], integer(top)),
        };

        let slack = 0.25 * width + if ty.is_float() { 0.0 } else { 1.0 };
        let is_in_place = |(at, own): (u64, &Scalar)| {
            let exact = first + at as f64 * width;
            let exact = if ty.is_float() { exact } else { exact.clamp(least as f64, greatest as f64) };
            (own.to_f64() - exact).abs() <= slack
        };
        let fits = |value: f64| (value as f32).is_normal();
        let is_tame = fits(width)
            && fits(1.0 / width)
            && fits(last - first)
            && (ty.is_float() || first.abs().max(last.abs()) < 1e15);
        let reaches_high = |at: &u64| ty.is_float() || edge(*at) <= high.to_f64();
        Ok(Bins {
            is_even: count <= MOST_EVEN_BINS && is_tame && (0..).zip(&edges).all(is_in_place),
            last: (0..count).rfind(reaches_high).unwrap_or(0) as usize,
            scale: 1.0 / width,
            shift: (low.to_f64() - first) / width + 0.5,
            edges,
            low,
            high,
        })
    }
}
