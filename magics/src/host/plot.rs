//! `plot`, and the functions of `Plot`.

use sarek::builtins::Plot;
use sarek::format::general;
use sarek::{Diagnostic, Name, Span};

use super::call::{Argument, Arguments};
use super::vectors::shapeless;
use super::{Host, Ran, scalar};
use crate::plot::vectors::{self, Ruler};
use crate::plot::{Captions, Chart, Extent, MOST_SERIES, Palette, Series, Ticks};
use crate::vector::TypedVector;

/// More are drawn as a density, in cells of about four pixels.
const MOST_POINTS: u64 = 20_000;
const DENSITY_CELLS: [usize; 2] = [280, 170];
const DEFAULT_BINS: u64 = 50;
const MOST_BINS: u64 = 10_000;

fn shape_of(vector: &TypedVector) -> Option<[usize; 2]> {
    vector.data.shape().filter(|_| vector.data.length() > 0).map(|(rows, cols)| [rows as usize, cols as usize])
}

pub(super) fn can_be_drawn(vector: &TypedVector) -> bool {
    vector.element.ty.scalar().is_some() || vector.element.is_rgba() && shape_of(vector).is_some()
}

impl Host<'_, '_> {
    pub(super) fn plot(&mut self, kind: Plot, arguments: &Arguments) -> Ran<()> {
        let (subject, span) = (arguments.positional[arguments.positional.len() - 1], arguments.span);
        let (vector, text) = (subject.vector()?, |label| arguments.label(label).map(Argument::text));
        if kind == Plot::Image && vector.data.shape().is_none()
            || vector.element.is_rgba() && shape_of(vector).is_none()
        {
            return self.fail(shapeless(&subject.described(), subject.node.span));
        } else if !can_be_drawn(vector) || kind == Plot::Line && vector.element.is_rgba() {
            let message = format!(
                "`plot` draws numbers, and the elements of {} are `{}`",
                subject.described(),
                vector.element.ty
            );
            return self.fail(Diagnostic::error(subject.node.span, message));
        }
        let mut partners = arguments
            .positional
            .iter()
            .copied()
            .chain(["x", "color"].into_iter().filter_map(|label| arguments.label(label)));
        partners.try_for_each(|other| self.require_same_length([other.vector()?, vector], span))?;

        let is_log = self.log_axes(arguments)?;
        let range = self.range(arguments, is_log[usize::from(kind != Plot::Histogram)] && kind != Plot::Scatter)?;
        let mut chart = Chart {
            captions: Captions { title: text("title"), x: text("xlabel"), y: text("ylabel") },
            is_log,
            ..Chart::default()
        };
        let mut series = match kind {
            Plot::Scatter => self.scatter(arguments, is_log)?,
            Plot::Histogram => self.histogram(arguments, is_log[0], range)?,
            Plot::Line => self.line(vector, arguments.label("x").map(Argument::vector).transpose()?, span)?,
            Plot::Any | Plot::Image | Plot::Frame => self.line_or_image(vector, kind == Plot::Frame, span)?,
        };
        let palette = self.palette(arguments)?;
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
        chart.series.push(Series { label: text("label"), ..series });
        let overlays = arguments.label("overlay").is_some_and(|given| scalar(given.value).is_true());
        if overlays && self.session.notebook.easel.series_so_far() >= MOST_SERIES {
            return self.fail(Diagnostic::error(span, format!("a plot has at most {MOST_SERIES} series")));
        }
        self.put(chart, subject.node.name().filter(|name| &***name != "|>"), overlays, kind == Plot::Frame)
    }

    /// As `plot` with no labels.
    pub(super) fn draw(&mut self, vector: &TypedVector, name: Option<&Name>, span: Span) -> Ran<()> {
        let series = vec![self.line_or_image(vector, false, span)?];
        self.put(Chart { ticks: [Ticks::Whole, Ticks::Any], series, ..Chart::default() }, name, false, false)
    }

    fn put(&mut self, chart: Chart, name: Option<&Name>, overlays: bool, is_frame: bool) -> Ran<()> {
        let (easel, screen) = (&mut self.session.notebook.easel, &mut self.session.screen);
        if !screen.is_muted
            && let Some(output) = easel.put(chart, name.cloned(), overlays, is_frame, screen.wants_pictures)?
        {
            screen.show(output);
        }
        Ok(())
    }

    fn log_axes(&self, arguments: &Arguments) -> Ran<[bool; 2]> {
        match arguments.label("log") {
            None => Ok([false; 2]),
            Some(given) if given.text().chars().all(|axis| "xy".contains(axis)) => {
                Ok(['x', 'y'].map(|axis| given.text().contains(axis)))
            }
            Some(given) => self.fail(Diagnostic::error(given.node.span, "`~log` takes \"x\", \"y\" or \"xy\"")),
        }
    }

    fn range(&self, arguments: &Arguments, is_log: bool) -> Ran<Option<Extent>> {
        let Some(given) = arguments.label("range") else { return Ok(None) };
        let [low, high] = [0, 1].map(|end| scalar(&given.value.parts()[end]).to_f64());
        if is_log && low <= 0.0 {
            return self.fail(Diagnostic::error(given.node.span, "a range on a log scale must start above 0"));
        } else if low < high && (high - low).is_finite() {
            return Ok(Some(Extent(low, high)));
        }
        let [low, high] = [low, high].map(|end| general(end, 9));
        self.fail(Diagnostic::error(
            given.node.span,
            format!("a range must be finite and must rise, and this one is ({low}, {high})"),
        ))
    }

    fn palette(&self, arguments: &Arguments) -> Ran<Palette> {
        let Some(given) = arguments.label("cmap") else { return Ok(Palette::default()) };
        let (name, names) = (given.text(), Palette::NAMED.map(|(name, _)| name));
        Palette::NAMED.iter().find(|(own, _)| own.eq_ignore_ascii_case(&name)).map(|(_, own)| Ok(*own)).unwrap_or_else(
            || {
                let error = Diagnostic::error(given.node.span, format!("there is no colour map `{name}`"))
                    .suggest(&name, names);
                self.fail(error.note(format!("the colour maps are {}", names.join(", "))))
            },
        )
    }

    fn line(&mut self, vector: &TypedVector, xs: Option<&TypedVector>, span: Span) -> Ran<Series> {
        let length = vector.data.length() as usize;
        let mut reduce =
            |own| self.cells(own, false, [1, length], [1, vectors::cells_for_line(length, xs.is_some())], span);
        let (ys, xs) = (reduce(vector)?, xs.map(&mut reduce).transpose()?);
        Ok(vectors::line(&ys, xs.as_deref(), length))
    }

    /// An animation keeps many frames, so they have a cell for each pixel shown, and not for each one drawn.
    fn line_or_image(&mut self, vector: &TypedVector, is_frame: bool, span: Span) -> Ran<Series> {
        let Some(shape) = shape_of(vector) else { return self.line(vector, None, span) };
        let cells = vectors::cells_for_image(shape, if is_frame { 2 } else { 1 });
        Ok(match vector.element.is_rgba() {
            true => vectors::picture(&self.average_pixels(vector, shape, cells, span)?, shape, cells),
            false => vectors::image(&self.cells(vector, false, shape, cells, span)?, shape, cells),
        })
    }

    fn ruler(&mut self, vector: &TypedVector, is_log: bool, cells: usize, span: Span) -> Ran<Ruler> {
        let found = self.statistics(vector, is_log, span)?;
        Ok(Ruler::over(Extent(found.low, found.high), is_log, cells))
    }

    fn scatter(&mut self, arguments: &Arguments, is_log: [bool; 2]) -> Ran<Series> {
        let (xs, ys, span) = (arguments.positional[0].vector()?, arguments.positional[1].vector()?, arguments.span);
        let colours = arguments.label("color");
        if xs.data.length() <= MOST_POINTS {
            let colours = colours.map(|given| self.floats(given.vector()?, span)).transpose()?;
            return Ok(vectors::points([&self.floats(xs, span)?, &self.floats(ys, span)?], colours.as_deref(), is_log));
        }
        let rulers =
            [self.ruler(xs, is_log[0], DENSITY_CELLS[0], span)?, self.ruler(ys, is_log[1], DENSITY_CELLS[1], span)?];
        let [counts, sums] = self.count_points([xs, ys], colours, rulers, span)?;
        Ok(vectors::density(&counts, colours.map(|_| &sums[..]), rulers, xs.data.length()))
    }

    fn histogram(&mut self, arguments: &Arguments, is_log: bool, range: Option<Extent>) -> Ran<Series> {
        let (vector, span) = (arguments.positional[0].vector()?, arguments.span);
        let bins = arguments.label("bins").map_or(Ok(DEFAULT_BINS), |given| self.size(given.value, given.node.span))?;
        if !(1..=MOST_BINS).contains(&bins) {
            return self.fail(Diagnostic::error(span, format!("a plot has from 1 to {MOST_BINS} bins, not {bins}")));
        }
        let found = self.statistics(vector, is_log, span)?;
        let range = range.map(|own| if is_log { Extent(own.0.log10(), own.1.log10()) } else { own });
        let ruler = Ruler::over(range.unwrap_or(Extent(found.low, found.high)), is_log, bins as usize);
        Ok(vectors::bars(&self.count_bins(vector, ruler, span)?, ruler, &found))
    }
}
