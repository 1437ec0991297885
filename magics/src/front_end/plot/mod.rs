//! Turning a call of `plot`, or of a function of `Plot`, into a chart.

mod labels;
mod series;

use sarek::Name;
use sarek::builtins::Plot;
use sarek::diagnostic::counted;
use series::{Colouring, Style, slicing_of};
use spoc_engine::Result;
use spoc_engine::value::{Argument, Arguments, TypedVector, common_sizes};
use spoc_plots::{Captions, Chart, MOST_SERIES, Marks, Palette, Requested, Series, Ticks};

use super::reduce::Reducer;

pub(super) fn can_be_drawn(vector: &TypedVector) -> bool {
    vector.element.ty.scalar().is_some() || vector.element.is_rgba() && slicing_of(vector).is_some()
}

/// Makes the chart that `plot` draws when it is given no labels.
pub(super) fn plain(reducer: &mut Reducer, vector: &TypedVector, name: Option<&Name>) -> Result<Requested> {
    let series = vec![series::line_or_image(reducer, vector, Plot::Any, &Style::default())?];
    let chart = Chart { ticks: [Ticks::Whole, Ticks::Any], series, ..Chart::default() };
    Ok(Requested { chart, name: name.cloned(), overlay: None, is_frame: false })
}

/// `last` is the chart that an overlay would be drawn on.
pub(super) fn from_call(
    reducer: &mut Reducer,
    kind: Plot,
    arguments: &Arguments,
    last: Option<&Chart>,
) -> Result<Requested> {
    let subject = arguments.positional[arguments.positional.len() - 1];
    let (vector, text) = (subject.vector()?, |label| arguments.label(label).map(Argument::text).transpose());
    admit(kind, subject, arguments)?;
    let (overlays, is_frame) =
        (labels::is_set(arguments, "overlay")?, kind == Plot::Frame || labels::is_set(arguments, "frame")?);
    let under = last.filter(|_| overlays);

    let is_log = labels::log_axes(arguments)?;
    let range =
        labels::range(arguments, "range", is_log[usize::from(kind != Plot::Histogram)] && kind != Plot::Scatter)?;
    let limits = [labels::range(arguments, "xrange", false)?, labels::range(arguments, "yrange", false)?];
    let (captions, is_equal) = (
        Captions { title: text("title")?, x: text("xlabel")?, y: text("ylabel")? },
        labels::is_set(arguments, "equal")?,
    );
    let mut chart =
        Chart { captions, is_log, limits, is_equal, ticks: ticks(kind, arguments, vector)?, ..Chart::default() };
    let colouring = match range.is_some() || arguments.label("cmap").is_some() {
        _ if is_log[1] => Colouring::Logarithmic,
        true => Colouring::Linear,
        false => Colouring::Automatic,
    };
    let band = arguments
        .label("band")
        .and_then(|own| TypedVector::of(&own.value.parts()[0]).zip(TypedVector::of(&own.value.parts()[1])));
    let limits = [0, 1].map(|axis| limits[axis].or(under.and_then(|own| own.limits[axis])));
    let style = Style {
        colouring,
        is_frame,
        is_equal,
        is_log: is_log[1] || under.is_some_and(|own| own.is_log[1] && own.image().is_none()),
        limits,
        place: labels::extent(arguments)?,
        band: band.map(Into::into),
    };
    let (xs, columns) = (arguments.label("x").map(Argument::vector).transpose()?, columns_drawn(kind, vector));
    let mut series = match kind {
        Plot::Scatter => series::scatter(reducer, arguments, is_log, &style)?,
        Plot::Histogram => series::histogram(reducer, arguments, is_log[0], range)?,
        Plot::Bars => series::bars(reducer, subject)?,
        Plot::Line => series::line(reducer, vector, [0, columns], xs, &style)?,
        Plot::Any | Plot::Image | Plot::Frame => series::line_or_image(reducer, vector, kind, &style)?,
    };

    // `~range` is for the colours if there are any, and otherwise for the y axis. A histogram has used it for its bins.
    let (palette, ink) = (labels::palette(arguments)?, labels::ink(arguments)?);
    match &mut series.colours {
        Some(colours) => {
            colours.palette = palette.or(ink.map(Palette::tints)).unwrap_or_default();
            colours.extent = range.unwrap_or(colours.extent);
        }
        None if matches!(*series.marks, Marks::Line(_)) => chart.extents[1] = range,
        None => {}
    }
    let series = Series { label: text("label")?, ink, is_dashed: labels::is_set(arguments, "dash")?, ..series };
    chart.series.push(series.clone());
    if columns > 1 {
        for column in 1..columns {
            let own = series::line(reducer, vector, [column, columns], xs, &style)?;
            chart.series.push(Series { ink, is_dashed: series.is_dashed, ..own });
        }
        let name = series.label.as_deref().unwrap_or("column");
        chart.series.iter_mut().zip(0..).for_each(|(own, column)| own.label = Some(format!("{name} {column}").into()));
    }
    labels::refuse_idle(kind, arguments, &chart, &series, under)?;
    admit_together(&chart, under, arguments)?;
    let overlay = overlays.then(|| (arguments.span, reducer.engine.state().sources.snippet(subject.node.span).into()));
    Ok(Requested { chart, name: subject.node.path(), overlay, is_frame })
}

/// `Plot.line` draws a line for each column of a matrix, unless it has one row, or more columns than a plot has series.
fn columns_drawn(kind: Plot, vector: &TypedVector) -> usize {
    match *vector.sizes().axes() {
        [(2..), columns] if kind == Plot::Line && (2..=MOST_SERIES as u64).contains(&columns) => columns as usize,
        _ => 1,
    }
}

fn ticks(kind: Plot, arguments: &Arguments, vector: &TypedVector) -> Result<[Ticks; 2]> {
    if let Some(given) = arguments.label("names") {
        let (names, bars) = (given.value.list_length(), vector.data.length());
        if names as u64 != bars {
            return Err(given.error(format!("this has {} for {}", counted(names, "name"), counted(bars, "bar"))));
        }
        let name = |(at, value)| Ok((at as f64, Argument { value, ..given }.text()?.to_string()));
        return Ok([Ticks::Named(given.value.elements().enumerate().map(name).collect::<Result<_>>()?), Ticks::Any]);
    }
    let has_indices = !matches!(kind, Plot::Scatter | Plot::Histogram) && arguments.label("x").is_none();
    Ok([has_indices, kind == Plot::Histogram].map(|is_whole| if is_whole { Ticks::Whole } else { Ticks::Any }))
}

/// Refuses a chart whose axes cannot be drawn, by themselves or with those of the chart under it.
fn admit_together(chart: &Chart, under: Option<&Chart>, arguments: &Arguments) -> Result<()> {
    let both = || [chart].into_iter().chain(under);
    let starts_too_low = |axis: usize| {
        both().any(|own| own.is_log[axis]) && both().find_map(|own| own.limits[axis]).is_some_and(|own| own.0 <= 0.0)
    };
    Err(arguments.error(match under {
        Some(under) if under.series.len() + chart.series.len() > MOST_SERIES => {
            format!("a plot has at most {MOST_SERIES} series")
        }
        Some(_) if !both().all(Chart::has_axes) => {
            "slices side by side have no axes to overlay on; plot one slice, `part i v`".into()
        }
        _ if both().all(|own| own.image().is_none()) && (0..2).any(starts_too_low) => {
            "a range on a log scale must start above 0".into()
        }
        _ => return Ok(()),
    }))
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
    let edges = arguments
        .label("band")
        .into_iter()
        .flat_map(|band| band.value.parts().iter().map(move |value| Argument { value, ..band }));
    for other in arguments.positional.iter().copied().chain(labelled).chain(edges) {
        let (sizes, columns) = (other.sizes()?, columns_drawn(kind, vector) as u64);
        if columns == 1 || sizes.axes() != [vector.data.length() / columns] {
            common_sizes([sizes, vector.sizes()], arguments.span)?;
        }
    }
    Ok(())
}
