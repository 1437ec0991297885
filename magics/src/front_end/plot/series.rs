//! Making each kind of series from vectors.

use std::ops::Range;

use sarek::ScalarType;
use sarek::builtins::Plot;
use sarek::types::Type;
use spoc_engine::Result;
use spoc_engine::value::{Argument, Arguments, TypedVector};
use spoc_plots::statistics::Statistics;
use spoc_plots::vectors::{self, Ruler};
use spoc_plots::{Extent, ImagePlan, Matrices, Patch, Series, Slicing};

use crate::front_end::reduce::Reducer;

/// A scatter plot of more points is drawn as a density, in cells of about four pixels.
const MOST_POINTS: u64 = 20_000;
const DENSITY_CELLS: [usize; 2] = [280, 170];
const DEFAULT_BINS: u64 = 50;
const MOST_BINS: u64 = 10_000;

pub(super) fn slicing_of(vector: &TypedVector) -> Option<Slicing> {
    Slicing::of(vector.sizes().axes())
}

/// How a call asks for an image's numbers to be coloured.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Colouring {
    /// Bytes with three or four channels are colours as they stand, and other numbers get a linear scale.
    #[default]
    Automatic,
    Linear,
    Logarithmic,
}

/// The labels that decide how a vector is reduced.
#[derive(Default)]
pub(super) struct Style<'a> {
    pub colouring: Colouring,
    pub is_frame: bool,
    pub is_equal: bool,
    /// For the y axis.
    pub is_log: bool,
    pub limits: [Option<Extent>; 2],
    pub place: Option<[f64; 4]>,
    pub band: Option<[&'a TypedVector; 2]>,
}

/// If only a part of a long line is in sight, it is reduced again from that part alone, so that it keeps its detail.
pub(super) fn line(
    reducer: &mut Reducer,
    vector: &TypedVector,
    [column, columns]: [usize; 2],
    xs: Option<&TypedVector>,
    style: &Style,
) -> Result<Series> {
    let (length, mut all) = (vector.data.length() as usize / columns, None);
    let mut cells = |own: &TypedVector, is_log, elements: &Range<usize>| {
        let (first, stride) = if own.data.length() as usize == length { (0, 1) } else { (column, columns) };
        let part = Matrices { starts: vec![first + elements.start * stride], stride, ..Matrices::row(elements.len()) };
        reducer.cells(own, is_log, &part, [1, vectors::cells_for_line(elements.len(), xs.is_some())])
    };
    let (mut elements, mut unfit) = (0..length, None);
    loop {
        let (mut ys, across) =
            (cells(vector, false, &elements)?, xs.map(|own| cells(own, false, &elements)).transpose()?);
        let whole = Statistics::of_all(&ys);
        // A cell with a zero in it would reach down for ever, so only its positive values count.
        if style.is_log && whole.low <= 0.0 {
            let logarithms = cells(vector, true, &elements)?;
            unfit = unfit.or(Statistics::of_all(&logarithms).not_logarithms());
            ys.iter_mut()
                .zip(logarithms)
                .for_each(|(own, logarithm)| own.low = 10_f64.powf(logarithm.low).min(own.high));
        }
        let (all, patches) = (all.get_or_insert(whole), vectors::patches(&ys, across.as_deref(), &elements));
        let seen = style.limits[0].map(|limits| vectors::elements_in_sight(&patches, &elements, limits));
        if let Some(seen) = seen.filter(|own| patches.len() < elements.len() && 4 * own.len() < 3 * elements.len()) {
            elements = seen;
            continue;
        }
        let band = match style.band {
            Some([low, high]) => {
                let edges = cells(low, false, &elements)?.into_iter().zip(cells(high, false, &elements)?);
                let between = |(patch, (low, high)): (&Patch, (Statistics, Statistics))| {
                    let both = low.merge(high);
                    Patch {
                        y: if low.finite.min(high.finite) > 0 { Extent(both.low, both.high) } else { Extent::NONE },
                        ..*patch
                    }
                };
                Some(patches.iter().zip(edges).map(between).collect())
            }
            None => None,
        };
        let line = vectors::line(patches, all, length);
        let remark = unfit.map(|what| format!("left out: {what}")).or(line.remark.clone());
        return Ok(Series { band, remark, ..line });
    }
}

pub(super) fn bars(reducer: &mut Reducer, subject: Argument) -> Result<Series> {
    let vector = subject.vector()?;
    if vector.data.length() > MOST_BINS {
        return Err(subject.error(format!("a plot has at most {MOST_BINS} bars, not {}", vector.data.length())));
    }
    Ok(vectors::plain_bars(&reducer.floats(vector)?, &reducer.statistics(vector, false)?))
}

/// Bytes up to this would all look black or clear as colours. They are masks or labels, and get a colour scale.
const GREATEST_UNSEEN_BYTE: f64 = 15.0;

/// Draws a flat vector as a line, a matrix as an image, and a vector of more axes as slices side by side.
pub(super) fn line_or_image(reducer: &mut Reducer, vector: &TypedVector, kind: Plot, style: &Style) -> Result<Series> {
    let must_be_an_image = kind == Plot::Image || vector.element.is_rgba();
    let Some(mut slicing) = slicing_of(vector).filter(|own| must_be_an_image || !own.is_a_line()) else {
        return line(reducer, vector, [0, 1], None, style);
    };
    let colouring = style.colouring;
    let are_colour_channels = colouring == Colouring::Automatic
        && vector.element.ty == Type::Scalar(ScalarType::U8)
        && matches!(slicing.channels(), 3 | 4)
        // A film may well have a dark frame.
        && (style.is_frame || reducer.statistics(vector, false)?.high > GREATEST_UNSEEN_BYTE);
    if are_colour_channels {
        slicing.join_channels();
    }

    // An animation keeps many frames, so a frame gets half the resolution: one cell for each pixel that is shown.
    let mut plan = ImagePlan::new(&slicing, if style.is_frame { 2 } else { 1 });
    plan.place = style.place;
    if are_colour_channels || vector.element.is_rgba() {
        return Ok(plan.of_colours(&reducer.average_pixels(vector, &plan)?));
    }

    // The scale and the count of NaNs cover the whole vector, so that a slice that is left out hides no bad value.
    let is_log = colouring == Colouring::Logarithmic;
    let cells = reducer.cells(vector, is_log, &plan.matrices, plan.cells)?;
    let all = if plan.leaves_slices_out() { reducer.statistics(vector, is_log)? } else { Statistics::of_all(&cells) };
    Ok(plan.of_numbers(&cells, all, is_log))
}

fn on_the_scale(range: Extent, is_log: bool) -> Extent {
    if is_log { Extent(range.0.log10(), range.1.log10()) } else { range }
}

pub(super) fn scatter(
    reducer: &mut Reducer,
    arguments: &Arguments,
    is_log: [bool; 2],
    style: &Style,
) -> Result<Series> {
    let (xs, ys) = (arguments.positional[0].vector()?, arguments.positional[1].vector()?);
    let colours = arguments.label("color").map(Argument::vector).transpose()?;
    if xs.data.length() <= MOST_POINTS {
        let colours = colours.map(|colours| reducer.floats(colours)).transpose()?;
        return Ok(vectors::points([&reducer.floats(xs)?, &reducer.floats(ys)?], colours.as_deref(), is_log));
    }
    let mut ruler = |axis: usize, vector| {
        let found = reducer.statistics(vector, is_log[axis])?;
        let limits = style.limits[axis].map(|own| on_the_scale(own, is_log[axis])).filter(|own| own.0.is_finite());
        let cells = DENSITY_CELLS[if style.is_equal { 1 } else { axis }];
        Ok::<_, spoc_engine::Error>(Ruler::over(limits.unwrap_or(Extent(found.low, found.high)), is_log[axis], cells))
    };
    let rulers = [ruler(0, xs)?, ruler(1, ys)?];
    let [counts, sums] = reducer.count_points([xs, ys], colours, rulers)?;
    Ok(vectors::density(&counts, colours.map(|_| &sums[..]), rulers, xs.data.length()))
}

pub(super) fn histogram(
    reducer: &mut Reducer,
    arguments: &Arguments,
    is_log: bool,
    range: Option<Extent>,
) -> Result<Series> {
    let vector = arguments.positional[0].vector()?;
    let bins = arguments.label("bins").map_or(Ok(DEFAULT_BINS), Argument::size)?;
    if !(1..=MOST_BINS).contains(&bins) {
        return Err(arguments.error(format!("a plot has from 1 to {MOST_BINS} bins, not {bins}")));
    }
    let found = reducer.statistics(vector, is_log)?;
    let range = range.map(|own| on_the_scale(own, is_log));
    let ruler = Ruler::over(range.unwrap_or(Extent(found.low, found.high)), is_log, bins as usize);
    Ok(vectors::bars(&reducer.count_bins(vector, ruler)?, ruler, &found))
}
