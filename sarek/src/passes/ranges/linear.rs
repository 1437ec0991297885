//! Sums of multiples of unknown integers, and what is known of them at one point of a kernel.

use crate::ScalarType;

/// Only the latest facts are consulted, so that a proof takes constant time.
const FACTS_CONSULTED: usize = 32;
const FURTHER_FACTS_IF_THOROUGH: usize = 32;
const MOST_TERMS: usize = 8;
/// Keeps every sum that is formed here within an `i128`.
const LARGEST_FACTOR: i128 = 1 << 40;

/// An integer that is not known to be a sum of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(usize);

/// In exact arithmetic: nothing here wraps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    constant: i128,
    terms: Vec<(Atom, i128)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: impl Into<i128>, high: impl Into<i128>) -> Interval {
        Interval { low: low.into(), high: high.into() }
    }

    pub fn of(ty: ScalarType) -> Interval {
        Interval::new(ty.bounds().0, ty.bounds().1)
    }

    pub fn fits(self, ty: ScalarType) -> bool {
        self.union(Interval::of(ty)) == Interval::of(ty)
    }

    /// For the range of a value of this type.
    pub fn within(self, ty: ScalarType) -> Interval {
        let Interval { low, high } = Interval::of(ty);
        Interval::new(self.low.clamp(low, high), self.high.clamp(low, high))
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Of a function that is monotonic in each operand.
    pub fn corners(self, other: Interval, f: impl Fn(i128, i128) -> i128) -> Interval {
        let corners = [(self.low, other.high), (self.high, other.low), (self.high, other.high)];
        let point = |(a, b)| Interval::new(f(a, b), f(a, b));
        corners.into_iter().map(point).fold(point((self.low, other.low)), Interval::union)
    }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Linear {
        Linear { constant: 0, terms: vec![(atom, 1)] }
    }
}

impl Linear {
    pub fn constant(value: impl Into<i128>) -> Linear {
        Linear { constant: value.into(), terms: vec![] }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// How many of its lowest bits are zero, whatever its atoms are.
    pub fn trailing_zeros(&self) -> u32 {
        self.terms.iter().fold(self.constant, |bits, (_, multiple)| bits | multiple).trailing_zeros()
    }

    /// `self + factor * other`, for a factor of 1 or -1.
    fn combine(&self, factor: i128, other: &Linear) -> Linear {
        let mut terms = self.terms.clone();
        for (atom, multiple) in &other.terms {
            match terms.binary_search_by_key(atom, |(own, _)| *own) {
                Ok(at) => terms[at].1 += factor * multiple,
                Err(at) => terms.insert(at, (*atom, factor * multiple)),
            }
        }
        terms.retain(|(_, multiple)| *multiple != 0);
        Linear { constant: self.constant + factor * other.constant, terms }
    }

    pub fn plus(&self, other: &Linear) -> Linear {
        self.combine(1, other)
    }

    pub fn minus(&self, other: &Linear) -> Linear {
        self.combine(-1, other)
    }

    pub fn shifted(&self, by: i128) -> Linear {
        Linear { constant: self.constant + by, terms: self.terms.clone() }
    }

    pub fn scaled(&self, factor: i128) -> Option<Linear> {
        let terms = self.terms.iter().map(|(atom, multiple)| (*atom, multiple * factor)).filter(|(_, m)| *m != 0);
        Some(Linear { constant: self.constant.checked_mul(factor)?, terms: terms.collect() }).filter(Linear::is_small)
    }

    /// How many times `other` can be taken away before a term that both have changes its sign; at least once.
    fn multiple_of(&self, other: &Linear) -> Option<i128> {
        let ratios = other.terms.iter().filter_map(|(atom, theirs)| {
            let (_, own) = self.terms.iter().find(|(own, _)| own == atom)?;
            (own.signum() == theirs.signum()).then(|| (own / theirs).max(1))
        });
        ratios.min()
    }

    /// The wanted atom that has the greatest factor.
    pub fn heaviest(&self, is_wanted: impl Fn(Atom) -> bool) -> Option<Atom> {
        self.terms.iter().filter(|(atom, _)| is_wanted(*atom)).max_by_key(|(_, by)| by.abs()).map(|(atom, _)| *atom)
    }

    /// Gives `(whole, rest)`, for which this is `by * whole + rest`.
    pub fn divided(&self, by: i128) -> (Linear, Linear) {
        let (mut whole, rest): (Vec<_>, _) = self.terms.iter().partition(|(_, multiple)| multiple % by == 0);
        whole.iter_mut().for_each(|(_, multiple)| *multiple /= by);
        (Linear { constant: 0, terms: whole }, Linear { constant: self.constant, terms: rest })
    }

    /// Small enough to be kept as a value.
    pub fn is_small(&self) -> bool {
        self.terms.len() <= MOST_TERMS
            && self.constant.abs() < LARGEST_FACTOR << 64
            && self.terms.iter().all(|(_, multiple)| multiple.abs() < LARGEST_FACTOR)
    }
}

#[derive(Default)]
pub struct Knowledge {
    bounds: Vec<Interval>,
    /// Earlier bounds, to go back to on leaving a scope.
    undo: Vec<(Atom, Interval)>,
    /// Each is at least 0.
    facts: Vec<Linear>,
    further_facts: usize,
}

#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

impl Knowledge {
    pub fn thorough() -> Knowledge {
        Knowledge { further_facts: FURTHER_FACTS_IF_THOROUGH, ..Knowledge::default() }
    }

    /// A new unknown, whose bounds hold everywhere.
    pub fn atom(&mut self, bounds: Interval) -> Linear {
        self.bounds.push(bounds);
        Atom(self.bounds.len() - 1).into()
    }

    pub fn mark(&self) -> Mark {
        Mark(self.undo.len(), self.facts.len())
    }

    pub fn forget_since(&mut self, Mark(undo, facts): Mark) {
        self.undo.drain(undo..).rev().for_each(|(atom, bounds)| self.bounds[atom.0] = bounds);
        self.facts.truncate(facts);
    }

    fn by_bounds(&self, sum: &Linear) -> Interval {
        sum.terms.iter().fold(Interval::new(sum.constant, sum.constant), |total, (atom, multiple)| {
            let term = self.bounds[atom.0].corners(Interval::new(*multiple, *multiple), |a, b| a * b);
            Interval::new(total.low + term.low, total.high + term.high)
        })
    }

    /// From the bounds of the atoms, sharpened by the facts.
    pub fn range(&self, sum: &Linear) -> Interval {
        Interval::new(self.least(sum), -self.least(&Linear::default().minus(sum)))
    }

    /// Taking a fact away from a sum cannot make it larger. This tries each alone, and all that help in turn.
    fn least(&self, sum: &Linear) -> i128 {
        let mut least = self.by_bounds(sum).low;
        let (mut rest, mut least_of_rest) = (None, least);
        for fact in self.facts.iter().rev().take(FACTS_CONSULTED + self.further_facts) {
            if sum.multiple_of(fact).is_some() {
                least = least.max(self.by_bounds(&sum.minus(fact)).low);
            }
            let so_far: &Linear = rest.as_ref().unwrap_or(sum);
            let taken = so_far.multiple_of(fact).and_then(|multiple| fact.scaled(multiple));
            if let Some(smaller) = taken.map(|taken| so_far.minus(&taken)).filter(Linear::is_small)
                && let low = self.by_bounds(&smaller).low
                && low >= least_of_rest
            {
                (rest, least_of_rest) = (Some(smaller), low);
            }
        }
        least.max(least_of_rest)
    }

    /// Whether `claim >= 0`.
    pub fn proves(&self, claim: &Linear) -> bool {
        self.least(claim) >= 0
    }

    /// Learns that `fact >= 0`, until the scope ends.
    pub fn assume(&mut self, fact: &Linear) {
        let whole = self.by_bounds(fact);
        if whole.low >= 0 || whole.high < 0 {
            return;
        }
        for (atom, multiple) in &fact.terms {
            // No term can fall short of its greatest value by more than the whole can.
            let (bounds, slack) = (&mut self.bounds[atom.0], whole.high / multiple.abs());
            self.undo.push((*atom, *bounds));
            if *multiple > 0 {
                bounds.low = bounds.low.max(bounds.high - slack);
            } else {
                bounds.high = bounds.high.min(bounds.low + slack);
            }
        }
        self.facts.extend((fact.terms.len() > 1).then(|| fact.clone()));
    }

    pub fn assume_within(&mut self, sum: &Linear, range: Interval) {
        self.assume(&sum.shifted(-range.low));
        self.assume(&Linear::constant(range.high).minus(sum));
    }
}
