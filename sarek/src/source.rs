//! Source texts and places in them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceId(u32);

impl SourceId {
    /// The built-ins that are written in Sarek. Errors never point there.
    pub const LIBRARY: SourceId = SourceId(0);
    /// Text that is only looked at, such as a cell that is still being typed. Its errors are never shown.
    pub const DRAFT: SourceId = SourceId(u32::MAX);
}

/// A range of bytes in one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub source: SourceId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// For what no text of the user's stands for.
    pub const NOWHERE: Span = Span { source: SourceId::LIBRARY, start: 0, end: 0 };

    pub fn new(source: SourceId, range: std::ops::Range<usize>) -> Span {
        Span { source, start: range.start as u32, end: range.end as u32 }
    }

    pub fn to(self, last: Span) -> Span {
        if last.source == self.source { Span { end: last.end.max(self.end), ..self } } else { self }
    }

    pub fn is_library(self) -> bool {
        self.source == SourceId::LIBRARY
    }
}

struct Source {
    name: String,
    text: String,
    /// Where each line starts.
    lines: Vec<usize>,
}

/// Every cell seen so far: an error may point at a definition in an earlier one.
pub struct Sources(Vec<Source>);

/// The line on which a span starts, cut in three around the span.
pub struct Excerpt<'a> {
    pub source_name: &'a str,
    pub line_number: usize,
    pub before: &'a str,
    pub marked: &'a str,
    pub after: &'a str,
}

impl Default for Sources {
    fn default() -> Sources {
        let mut sources = Sources(vec![]);
        sources.add("spoc's library", crate::builtins::LIBRARY);
        sources
    }
}

impl Sources {
    /// The same text under the same name is kept once.
    pub fn add(&mut self, name: &str, text: &str) -> SourceId {
        if let Some(known) = self.0.iter().rposition(|own| own.name == name).filter(|known| self.0[*known].text == text)
        {
            return SourceId(known as u32);
        }
        let lines = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect();
        self.0.push(Source { name: name.into(), text: text.into(), lines });
        SourceId(self.0.len() as u32 - 1)
    }

    pub fn text(&self, id: SourceId) -> &str {
        &self.0[id.0 as usize].text
    }

    pub fn snippet(&self, span: Span) -> &str {
        &self.text(span.source)[span.start as usize..span.end as usize]
    }

    /// The text of a line, counted from 1, with no line break.
    pub fn line(&self, id: SourceId, number: usize) -> Option<Span> {
        let Source { text, lines, .. } = &self.0[id.0 as usize];
        let start = *lines.get(number.checked_sub(1)?)?;
        Some(Span::new(id, start..start + text[start..].lines().next().map_or(0, str::len)))
    }

    pub fn excerpt(&self, span: Span) -> Excerpt<'_> {
        let Source { name, text, lines } = &self.0[span.source.0 as usize];
        let line_number = lines.partition_point(|start| *start <= span.start as usize);
        let (earlier, rest) = text.split_at(span.start as usize);
        let rest = rest.split(['\n', '\r']).next().unwrap_or_default();
        let (marked, after) = rest.split_at(rest.len().min((span.end - span.start) as usize));
        Excerpt { source_name: name, line_number, before: &earlier[lines[line_number - 1]..], marked, after }
    }
}
