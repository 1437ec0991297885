//! Reading a plot's labels, and refusing those that would have no effect.

use sarek::builtins::Plot;
use sarek::format::general;
use sarek::{Diagnostic, Scalar};
use spoc_engine::value::{Argument, Arguments, scalar};
use spoc_engine::{Error, Result};
use spoc_plots::{Chart, Extent, Marks, Palette, Series};

pub(super) fn is_set(arguments: &Arguments, label: &str) -> Result<bool> {
    Ok(arguments.label(label).map(Argument::scalar).transpose()?.is_some_and(Scalar::is_true))
}

pub(super) fn log_axes(arguments: &Arguments) -> Result<[bool; 2]> {
    let Some(given) = arguments.label("log") else { return Ok([false; 2]) };
    let axes = given.text()?;
    if !axes.chars().all(|axis| "xy".contains(axis)) {
        return Err(given.error("`~log` takes \"x\", \"y\" or \"xy\""));
    }
    Ok(['x', 'y'].map(|axis| axes.contains(axis)))
}

pub(super) fn range(arguments: &Arguments, label: &str, is_log: bool) -> Result<Option<Extent>> {
    let Some(given) = arguments.label(label) else { return Ok(None) };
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

pub(super) fn palette(arguments: &Arguments) -> Result<Option<Palette>> {
    let Some(given) = arguments.label("cmap") else { return Ok(None) };
    let (name, names) = (given.text()?, Palette::NAMED.map(|(name, _)| name));
    if let Some((_, palette)) = Palette::NAMED.iter().find(|(own, _)| own.eq_ignore_ascii_case(&name)) {
        return Ok(Some(*palette));
    }
    let error = Diagnostic::error(given.node.span, format!("there is no colour map `{name}`")).suggest(&name, names);
    Err(Error::bad_call(error.note(format!("the colour maps are {}", names.join(", ")))))
}

pub(super) fn ink(arguments: &Arguments) -> Result<Option<[u8; 3]>> {
    let read = |given: Argument| {
        let written = given.text()?;
        spoc_plots::ink(&written).ok_or_else(|| {
            let error = Diagnostic::error(given.node.span, format!("there is no colour `{written}`"));
            Error::bad_call(error.note("a colour is written as in CSS, such as \"red\", \"steelblue\" or \"#1f77b4\""))
        })
    };
    arguments.label("ink").map(read).transpose()
}

pub(super) fn extent(arguments: &Arguments) -> Result<Option<[f64; 4]>> {
    let Some(given) = arguments.label("extent") else { return Ok(None) };
    let edge = |at: usize| scalar(&given.value.parts()[at]).map(Scalar::to_f64);
    let edges @ [left, right, bottom, top] = [edge(0)?, edge(1)?, edge(2)?, edge(3)?];
    if [right - left, top - bottom].iter().all(|side| side.is_normal()) {
        return Ok(Some(edges));
    }
    Err(given.error("`~extent:(left, right, bottom, top)` must give the image a finite width and height"))
}

/// `chart` is the call's own, whose only series is this one. `under` is what it is overlaid on.
pub(super) fn refuse_idle(
    kind: Plot,
    arguments: &Arguments,
    chart: &Chart,
    series: &Series,
    under: Option<&Chart>,
) -> Result<()> {
    let is_an_image = matches!(*series.marks, Marks::Image(_) | Marks::Slices(..));
    let (is_a_line, has_scale) = (matches!(*series.marks, Marks::Line(_)), series.colours.is_some());
    let has = |label| arguments.label(label).is_some();
    let (is_on_an_image, is_log) = (under.is_some_and(|own| own.image().is_some()), chart.is_log);
    let is_half_log = [0, 1].map(|axis| is_log[axis] || under.is_some_and(|own| own.is_log[axis]));
    let no_scale = match kind {
        Plot::Scatter => "these points have no `~color`",
        _ if is_an_image => "this picture has colours of its own",
        _ => "a line has no colour scale",
    };
    let rules: [(&[&str], bool, &str); 13] = [
        (&["xrange", "yrange", "equal", "extent"], !chart.has_axes(), "slices side by side have no axes"),
        (&["extent"], !is_an_image, "this is a line, and not an image"),
        (&["dash", "band"], !is_a_line, "this is an image, and not a line"),
        (&["ink"], is_an_image || has("color") || has("cmap") && has_scale, "the values give the colours here"),
        (&["cmap"], !has_scale, no_scale),
        (&["range"], !has_scale && !is_a_line && kind != Plot::Histogram, no_scale),
        (&["range"], is_a_line && has("yrange"), "`~yrange` sets the same axis"),
        (&["range"], is_a_line && is_on_an_image, "the image under this line sets the axes; use `~yrange`"),
        (&["log"], is_an_image && is_log[1] && !has_scale, no_scale),
        (&["log"], is_an_image && is_log[0], "an image has no logarithmic x axis; \"y\" is for its colours"),
        (&["log"], !is_an_image && is_on_an_image && is_log != [false; 2], "the image under this plot has linear axes"),
        (
            &["equal"],
            chart.is_equal && !is_an_image && !is_on_an_image && is_half_log[0] != is_half_log[1],
            "only one axis is logarithmic",
        ),
        (&["frame"], kind == Plot::Frame, "`Plot.frame` always draws a frame"),
    ];
    let idle = rules.into_iter().filter(|(_, holds, _)| *holds);
    let mut given =
        idle.flat_map(|(labels, _, why)| labels.iter().filter_map(move |own| Some((own, arguments.label(own)?, why))));
    given
        .next()
        .map_or(Ok(()), |(label, given, why)| Err(given.error(format!("`~{label}` would have no effect: {why}"))))
}
