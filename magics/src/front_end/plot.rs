//! Turning a call of `plot`, or of a function of `Plot`, into a chart.

use sarek::builtins::Plot;
use sarek::format::general;
use sarek::types::Type;
use sarek::{Diagnostic, Name, Scalar, ScalarType};
use spoc_engine::value::{Argument, Arguments, TypedVector, common_sizes, scalar};
use spoc_engine::{Error, Result};
use spoc_plots::statistics::Statistics;
use spoc_plots::vectors::{self, Ruler};
use spoc_plots::{Captions, Chart, Extent, ImagePlan, Matrices, Palette, Series, Slicing, Ticks};

use super::reduce::Reducer;

/// A scatter plot of more points is drawn as a density, in cells of about four pixels.
const MOST_POINTS: u64 = 20_000;
const DENSITY_CELLS: [usize; 2] = [280, 170];
const DEFAULT_BINS: u64 = 50;
const MOST_BINS: u64 = 10_000;

fn slicing_of(vector: &TypedVector) -> Option<Slicing> {
    Slicing::of(vector.sizes().axes())
}

pub(super) fn can_be_drawn(vector: &TypedVector) -> bool {
    vector.element.ty.scalar().is_some() || vector.element.is_rgba() && slicing_of(vector).is_some()
}

/// A chart, and how it goes on the easel.
pub(super) struct Requested {
    pub chart: Chart,
    /// The name of the plotted vector, if the argument was a variable.
    pub name: Option<Name>,
    pub overlays: bool,
    pub is_frame: bool,
}

/// How a call asks for an image's numbers to be coloured.
#[derive(Clone, Copy, PartialEq)]
enum Colouring {
    /// Bytes with three or four channels are colours as they stand, and other numbers get a linear scale.
    Automatic,
    Linear,
    Logarithmic,
}

/// Makes the chart that `plot` draws when it is given no labels.
pub(super) fn plain(reducer: &mut Reducer, vector: &TypedVector, name: Option<&Name>) -> Result<Requested> {
    let series = vec![line_or_image(reducer, vector, Plot::Any, Colouring::Automatic)?];
    let chart = Chart { ticks: [Ticks::Whole, Ticks::Any], series, ..Chart::default() };
    Ok(Requested { chart, name: name.cloned(), overlays: false, is_frame: false })
}

pub(super) fn from_call(reducer: &mut Reducer, kind: Plot, arguments: &Arguments) -> Result<Requested> {
    let subject = arguments.positional[arguments.positional.len() - 1];
    let (vector, text) = (subject.vector()?, |label| arguments.label(label).map(Argument::text).transpose());
    admit(kind, subject, arguments)?;

    let is_log = log_axes(arguments)?;
    let range = range(arguments, is_log[usize::from(kind != Plot::Histogram)] && kind != Plot::Scatter)?;
    let captions = Captions { title: text("title")?, x: text("xlabel")?, y: text("ylabel")? };
    let mut chart = Chart { captions, is_log, ..Chart::default() };
    let mut series = match kind {
        Plot::Scatter => scatter(reducer, arguments, is_log)?,
        Plot::Histogram => histogram(reducer, arguments, is_log[0], range)?,
        Plot::Line => line(reducer, vector, arguments.label("x").map(Argument::vector).transpose()?)?,
        Plot::Any | Plot::Image | Plot::Frame => {
            let colouring = match range.is_some() || arguments.label("cmap").is_some() {
                _ if is_log[1] => Colouring::Logarithmic,
                true => Colouring::Linear,
                false => Colouring::Automatic,
            };
            line_or_image(reducer, vector, kind, colouring)?
        }
    };

    // `~range` is for the colours if there are any, and otherwise for the y axis. A histogram has used it for its bins.
    let palette = palette(arguments)?;
    match &mut series.colours {
        Some(colours) => {
            (colours.palette, colours.extent) = (palette, range.unwrap_or(colours.extent));
        }
        None if matches!(kind, Plot::Histogram | Plot::Scatter) || vector.element.is_rgba() => {}
        None => chart.extents[1] = range,
    }
    let has_indices = !matches!(kind, Plot::Scatter | Plot::Histogram) && arguments.label("x").is_none();
    chart.ticks =
        [has_indices, kind == Plot::Histogram].map(|is_whole| if is_whole { Ticks::Whole } else { Ticks::Any });
    chart.series.push(Series { label: text("label")?, ..series });

    let overlays = arguments.label("overlay").map(Argument::scalar).transpose()?.is_some_and(Scalar::is_true);
    let name = subject.node.name().cloned();
    Ok(Requested { chart, name, overlays, is_frame: kind == Plot::Frame })
}

/// Refuses a vector that this kind of plot cannot draw, or that does not match the others.
fn admit(kind: Plot, subject: Argument, arguments: &Arguments) -> Result<()> {
    let vector = subject.vector()?;
    if kind == Plot::Image || vector.element.is_rgba() {
        subject.matrix(subject.node.span)?;
    }
    if vector.element.is_rgba() && vector.data.length() == 0 {
        return Err(subject.error(format!(
            "{} has no pixels: it has {}",
            subject.described(),
            vector.sizes().in_words()
        )));
    } else if !can_be_drawn(vector) || kind == Plot::Line && vector.element.is_rgba() {
        let (name, ty) = (subject.described(), &vector.element.ty);
        return Err(subject.error(format!("`plot` draws numbers, and the elements of {name} are `{ty}`")));
    }
    let labelled = ["x", "color"].into_iter().filter_map(|label| arguments.label(label));
    for other in arguments.positional.iter().copied().chain(labelled) {
        common_sizes([other.sizes()?, vector.sizes()], arguments.span)?;
    }
    Ok(())
}

fn log_axes(arguments: &Arguments) -> Result<[bool; 2]> {
    let Some(given) = arguments.label("log") else { return Ok([false; 2]) };
    let axes = given.text()?;
    if !axes.chars().all(|axis| "xy".contains(axis)) {
        return Err(given.error("`~log` takes \"x\", \"y\" or \"xy\""));
    }
    Ok(['x', 'y'].map(|axis| axes.contains(axis)))
}

fn range(arguments: &Arguments, is_log: bool) -> Result<Option<Extent>> {
    let Some(given) = arguments.label("range") else { return Ok(None) };
    let end = |at: usize| scalar(&given.value.parts()[at]).map(Scalar::to_f64);
    let (low, high) = (end(0)?, end(1)?);
    if is_log && low <= 0.0 {
        return Err(given.error("a range on a log scale must start above 0"));
    } else if low < high && (high - low).is_finite() {
        return Ok(Some(Extent(low, high)));
    }
    let [low, high] = [low, high].map(|end| general(end, 9));
    Err(given.error(format!("a range must be finite and must rise, and this one is ({low}, {high})")))
}

fn palette(arguments: &Arguments) -> Result<Palette> {
    let Some(given) = arguments.label("cmap") else { return Ok(Palette::default()) };
    let (name, names) = (given.text()?, Palette::NAMED.map(|(name, _)| name));
    if let Some((_, palette)) = Palette::NAMED.iter().find(|(own, _)| own.eq_ignore_ascii_case(&name)) {
        return Ok(*palette);
    }
    let error = Diagnostic::error(given.node.span, format!("there is no colour map `{name}`")).suggest(&name, names);
    Err(Error::bad_call(error.note(format!("the colour maps are {}", names.join(", ")))))
}

fn line(reducer: &mut Reducer, vector: &TypedVector, xs: Option<&TypedVector>) -> Result<Series> {
    let length = vector.data.length() as usize;
    let (row, cells) = (Matrices::row(length), [1, vectors::cells_for_line(length, xs.is_some())]);
    let mut reduce = |own| reducer.cells(own, false, &row, cells);
    let (ys, xs) = (reduce(vector)?, xs.map(&mut reduce).transpose()?);
    Ok(vectors::line(&ys, xs.as_deref(), length))
}

/// Bytes up to this would all look black or clear as colours. They are masks or labels, and get a colour scale.
const GREATEST_UNSEEN_BYTE: f64 = 15.0;

/// Draws a flat vector as a line, a matrix as an image, and a vector of more axes as slices side by side.
fn line_or_image(reducer: &mut Reducer, vector: &TypedVector, kind: Plot, colouring: Colouring) -> Result<Series> {
    let must_be_an_image = kind == Plot::Image || vector.element.is_rgba();
    let Some(mut slicing) = slicing_of(vector).filter(|own| must_be_an_image || !own.is_a_line()) else {
        return line(reducer, vector, None);
    };
    let are_colour_channels = colouring == Colouring::Automatic
        && vector.element.ty == Type::Scalar(ScalarType::U8)
        && matches!(slicing.channels(), 3 | 4)
        // A film may well have a dark frame.
        && (kind == Plot::Frame || reducer.statistics(vector, false)?.high > GREATEST_UNSEEN_BYTE);
    if are_colour_channels {
        slicing.join_channels();
    }

    // An animation keeps many frames, so a frame gets half the resolution: one cell for each pixel that is shown.
    let plan = ImagePlan::new(&slicing, if kind == Plot::Frame { 2 } else { 1 });
    if are_colour_channels || vector.element.is_rgba() {
        return Ok(plan.of_colours(&reducer.average_pixels(vector, &plan)?));
    }

    // The scale and the count of NaNs cover the whole vector, so that a slice that is left out hides no bad value.
    let is_log = colouring == Colouring::Logarithmic;
    let cells = reducer.cells(vector, is_log, &plan.matrices, plan.cells)?;
    let all = if plan.leaves_slices_out() { reducer.statistics(vector, is_log)? } else { Statistics::of_all(&cells) };
    Ok(plan.of_numbers(&cells, all, is_log))
}

fn ruler(reducer: &mut Reducer, vector: &TypedVector, is_log: bool, cells: usize) -> Result<Ruler> {
    let found = reducer.statistics(vector, is_log)?;
    Ok(Ruler::over(Extent(found.low, found.high), is_log, cells))
}

fn scatter(reducer: &mut Reducer, arguments: &Arguments, is_log: [bool; 2]) -> Result<Series> {
    let (xs, ys) = (arguments.positional[0].vector()?, arguments.positional[1].vector()?);
    let colours = arguments.label("color").map(Argument::vector).transpose()?;
    if xs.data.length() <= MOST_POINTS {
        let colours = colours.map(|colours| reducer.floats(colours)).transpose()?;
        return Ok(vectors::points([&reducer.floats(xs)?, &reducer.floats(ys)?], colours.as_deref(), is_log));
    }
    let rulers = [ruler(reducer, xs, is_log[0], DENSITY_CELLS[0])?, ruler(reducer, ys, is_log[1], DENSITY_CELLS[1])?];
    let [counts, sums] = reducer.count_points([xs, ys], colours, rulers)?;
    Ok(vectors::density(&counts, colours.map(|_| &sums[..]), rulers, xs.data.length()))
}

fn histogram(reducer: &mut Reducer, arguments: &Arguments, is_log: bool, range: Option<Extent>) -> Result<Series> {
    let vector = arguments.positional[0].vector()?;
    let bins = arguments.label("bins").map_or(Ok(DEFAULT_BINS), Argument::size)?;
    if !(1..=MOST_BINS).contains(&bins) {
        return Err(arguments.error(format!("a plot has from 1 to {MOST_BINS} bins, not {bins}")));
    }
    let found = reducer.statistics(vector, is_log)?;
    let range = range.map(|own| if is_log { Extent(own.0.log10(), own.1.log10()) } else { own });
    let ruler = Ruler::over(range.unwrap_or(Extent(found.low, found.high)), is_log, bins as usize);
    Ok(vectors::bars(&reducer.count_bins(vector, ruler)?, ruler, &found))
}
