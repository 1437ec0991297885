//! As much of C's lexer as it takes to read declarations.

use std::ops::Range;

/// A `<` that is not closed within this many tokens is a comparison.
const LONGEST_LIST: usize = 512;
const PAIRS: &[&str] = &["->", "::", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "##"];

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    /// The cell is file 0, and each inclusion of a header is another.
    pub file: usize,
    /// For one that comes from a macro: the macro's use.
    pub place: Range<usize>,
    pub is_written_out: bool,
    pub starts_a_line: bool,
}

impl Token<'_> {
    pub fn nesting(&self) -> isize {
        isize::from(matches!(self.text, "(" | "[" | "{")) - isize::from(matches!(self.text, ")" | "]" | "}"))
    }

    pub fn is_word(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut is_escaped = true;
    let ends = |c: char| {
        let ends = c == '\n' || c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    };
    text.find(ends).map_or(text.len(), |last| last + 1)
}

pub(super) fn lex(text: &str, file: usize, mut at: usize) -> Vec<Token<'_>> {
    let (mut tokens, mut starts_a_line) = (vec![], true);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let (length, is_blank) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), true),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), true),
            '\\' if rest[1..].trim_start_matches('\r').starts_with('\n') => (rest.find('\n').unwrap_or(0) + 1, true),
            '"' | '\'' => (quoted_length(rest, first), false),
            _ if first.is_ascii_digit() => {
                (rest.find(|c| !in_word(c) && c != '.' && c != '\'').unwrap_or(rest.len()), false)
            }
            _ if in_word(first) => (rest.find(|c| !in_word(c)).unwrap_or(rest.len()), false),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (2, false),
            _ => (first.len_utf8(), first.is_whitespace() || first == '\u{feff}'),
        };
        if !is_blank {
            tokens.push(Token {
                text: &rest[..length],
                file,
                place: at..at + length,
                is_written_out: true,
                starts_a_line,
            });
        }
        starts_a_line = rest[..length].ends_with('\n') && first != '\\' || starts_a_line && is_blank;
        at += length;
    }
    tokens
}

/// The words that could name a variable: not members, and not in strings or comments.
pub(crate) fn names_in(text: &str) -> Vec<Range<usize>> {
    let tokens = lex(text, 0, 0);
    let before = [""].into_iter().chain(tokens.iter().map(|token| token.text));
    let names =
        tokens.iter().zip(before).filter(|(token, before)| token.is_word() && !matches!(*before, "." | "->" | "::"));
    names.map(|(token, _)| token.place.clone()).collect()
}

/// The tokens before the first of `marks` that is outside brackets, and those after it.
pub(super) fn until<'t, 'a>(tokens: &'t [Token<'a>], marks: &[&str]) -> (&'t [Token<'a>], &'a str, &'t [Token<'a>]) {
    let mut depth = 0_usize;
    for (position, token) in tokens.iter().enumerate() {
        if depth == 0 && marks.contains(&token.text) {
            return (&tokens[..position], token.text, &tokens[position + 1..]);
        }
        depth = depth.saturating_add_signed(token.nesting());
    }
    (tokens, "", &[])
}

pub(super) fn separated<'t, 'a>(mut tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut parts = vec![];
    while !tokens.is_empty() {
        let (part, _, rest) = until(tokens, &[","]);
        parts.push(part);
        tokens = rest;
    }
    parts
}

/// `words` has spaces between them.
pub(super) fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|own| own == word)
}

pub(super) fn has(tokens: &[Token], words: &[&str]) -> bool {
    tokens.iter().any(|token| words.contains(&token.text))
}

/// For tokens that follow a `<`: the parts of the list up to its `>`, and what follows that.
pub(super) fn in_angles<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(Vec<&'t [Token<'a>]>, &'t [Token<'a>])> {
    let (mut parts, mut start, mut brackets, mut angles) = (vec![], 0, 0, 1);
    for (position, token) in tokens.iter().enumerate().take(LONGEST_LIST) {
        brackets += token.nesting();
        match token.text {
            _ if brackets < 0 || token.text == ";" => break,
            _ if brackets > 0 => {}
            "<" => angles += 1,
            ">" | ">>" => angles -= token.text.len() as isize,
            _ => {}
        }
        if angles <= 0 || (brackets, angles, token.text) == (0, 1, ",") {
            parts.extend(Some(&tokens[start..position]).filter(|part| !part.is_empty()));
            start = position + 1;
        }
        if angles <= 0 {
            return Some((parts, &tokens[start..]));
        }
    }
    None
}
