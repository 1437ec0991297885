//! From text to tokens.

use super::Literal;
use crate::source::SourceId;
use crate::{Diagnostic, Name, Span};

/// It keeps a line of many quotes from taking quadratic time.
const LONGEST_STRING_IN_A_COMMENT: usize = 200;

pub const KEYWORDS: &[&str] = &[
    "and", "as", "asr", "assert", "begin", "do", "done", "downto", "else", "end", "external", "for", "fun", "function",
    "if", "in", "kern", "land", "let", "lor", "lsl", "lsr", "lxor", "match", "mod", "module", "mutable", "of", "open",
    "pragma", "rec", "struct", "then", "to", "type", "when", "while", "with",
];

/// Longer symbols come before their prefixes.
const PUNCTUATION: &[&str] = &[
    "[%kernel", "[%global", ".[<", ".%[", ">]", ";;", "->", "<-", ":=", "::", "[|", "|]", "|>", "&&", "||", "==", "~(",
    "?(", "(", ")", "[", "]", "{", "}", ",", ";", ":", ".", "|", "^", "@",
];
/// SPOC's spellings of plain tokens.
const SYNONYMS: &[(&str, &str)] =
    &[("klet", "let"), ("ktype", "type"), ("kfun", "fun"), ("<>-", "<-"), ("external%kernel", "external")];
const LET_EXTENSIONS: &[&str] = &["let%kernel", "let%shared", "let%superstep"];

const OPERATORS: &[&str] = &["**", "<>", "!=", "<=", ">=", "+", "-", "*", "/", "=", "<", ">"];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Literal(Literal),
    Text(Name),
    /// `$"C text"$`.
    Native(Name),
    /// With its module, if it has one: `Plot.line`.
    Name(Name),
    /// `@g`.
    TopLevel(Name),
    Label(Name),
    TypeVariable(Name),
    /// A keyword, punctuation or an operator.
    Symbol(&'static str),
    /// An operator with a dot after it.
    Dotted(&'static str),
    /// Text that has been reported already.
    Invalid,
    End,
}

#[derive(Clone, Debug)]
pub struct Lexeme {
    pub token: Token,
    pub span: Span,
    /// The column, for the first token of a line.
    pub indent: Option<usize>,
}

pub fn tokenize(source: SourceId, text: &str, start: usize, errors: &mut Vec<Diagnostic>) -> Vec<Lexeme> {
    let mut lexer = Lexer { source, text, at: start };
    let mut lexemes: Vec<Lexeme> = vec![];
    loop {
        let gap = lexer.at;
        if let Err(error) = lexer.skip_blanks() {
            errors.push(error);
        }
        let start = lexer.at;
        let Some(first) = lexer.rest().chars().next() else { return lexemes };
        let token = lexer.token(first).unwrap_or_else(|error| {
            errors.push(error);
            Token::Invalid
        });
        let indent = (lexemes.is_empty() || text[gap..start].contains('\n')).then(|| {
            // A comment that opens a line does not indent it.
            let line = text[..start].rsplit('\n').next().unwrap_or_default();
            line.chars().take_while(|c| matches!(c, ' ' | '\t')).count()
        });
        lexemes.push(Lexeme { token, span: lexer.span_from(start), indent });
    }
}

struct Lexer<'a> {
    source: SourceId,
    text: &'a str,
    at: usize,
}

pub fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '\''
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn span_from(&self, start: usize) -> Span {
        Span::new(self.source, start..self.at)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// As `eat`, but not the start of a longer name.
    fn eat_token(&mut self, token: &str) -> bool {
        // Most tokens that are tried fail on their first byte, which is far quicker to compare.
        if self.text.as_bytes().get(self.at) != token.as_bytes().first() {
            return false;
        }
        let is_cut = |after: &str| token.ends_with(continues_name) && after.starts_with(continues_name);
        self.rest().strip_prefix(token).is_some_and(|after| !is_cut(after)) && self.eat(token)
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !keep(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn skip_blanks(&mut self) -> Result<(), Diagnostic> {
        loop {
            self.take_while(|c| c.is_ascii_whitespace());
            let start = self.at;
            if self.eat_attribute() {
                continue;
            } else if !self.open_comment() {
                return Ok(());
            }
            let mut depth = 1;
            while depth > 0 {
                if self.eat("(*)") || self.eat("(*.)") || self.eat_string_in_comment() {
                } else if self.open_comment() {
                    depth += 1;
                } else if self.eat("*)") {
                    depth -= 1;
                } else if self.next_char().is_none() {
                    let opening = Span::new(self.source, start..start + 2);
                    return Err(Diagnostic::error(opening, "this comment is never closed").note("end it with `*)`"));
                }
            }
        }
    }

    /// As in OCaml, a `*)` in a string does not end a comment. Unlike there, a stray quote, as in `5"`, is only text.
    fn eat_string_in_comment(&mut self) -> bool {
        let starts_a_word = !self.text[..self.at].ends_with(|c: char| c.is_alphanumeric() || c == '\'');
        let Some(rest) = self.rest().strip_prefix('"').filter(|_| starts_a_word) else { return false };
        let mut is_escaped = false;
        let mut ends =
            rest.char_indices().take(LONGEST_STRING_IN_A_COMMENT).take_while(|(_, c)| *c != '\n').filter(|(_, c)| {
                let was_escaped = std::mem::replace(&mut is_escaped, false);
                is_escaped = *c == '\\' && !was_escaped;
                *c == '"' && !was_escaped
            });
        let length = ends.next().filter(|_| ends.count() % 2 == 0).map_or(0, |(at, _)| at + 2);
        self.at += length;
        length > 0
    }

    /// They tell SPOC's preprocessor what spoc works out for itself, or are for OCaml's compiler.
    fn eat_attribute(&mut self) -> bool {
        let inside = self.rest().strip_prefix("[@").and_then(|rest| rest.split_inclusive([']', '[', '\n']).next());
        let length = inside.filter(|inside| inside.ends_with(']')).map_or(0, |inside| inside.len() + 2);
        self.at += length;
        length > 0
    }

    fn open_comment(&mut self) -> bool {
        let is_operator = ["(*)", "(*.)"].iter().any(|operator| self.rest().starts_with(operator));
        !is_operator && self.eat("(*")
    }

    fn token(&mut self, first: char) -> Result<Token, Diagnostic> {
        let start = self.at;
        let then_letter = self.rest().chars().nth(1).is_some_and(char::is_alphabetic);
        if self.eat("//") || self.eat("/*") {
            let error = Diagnostic::error(self.span_from(start), "this is not how a comment starts in Sarek");
            self.take_while(|c| c != '\n');
            return Err(error.note("a comment is written `(* like this *)`"));
        } else if first.is_ascii_digit() {
            return self.number();
        } else if let Some(extension) = LET_EXTENSIONS.iter().find(|extension| self.eat_token(extension)) {
            return Ok(Token::Symbol(extension));
        } else if let Some((_, plain)) = SYNONYMS.iter().find(|(spelling, _)| self.eat_token(spelling)) {
            return Ok(Token::Symbol(plain));
        } else if then_letter && !self.text[..start].ends_with(|c| continues_name(c) || c == ']') && self.eat("@") {
            return Ok(Token::TopLevel(self.take_while(continues_name).into()));
        } else if first.is_alphabetic() || first == '_' {
            return Ok(self.word());
        } else if self.eat("\"") {
            return self.text(start).map(Token::Text);
        } else if first == '$' || self.rest().starts_with("[%native") || self.rest().starts_with("[%ocaml") {
            return self.native(start);
        } else if then_letter && self.eat("~") {
            return Ok(Token::Label(self.take_while(continues_name).into()));
        } else if then_letter && self.eat("'") {
            return Ok(Token::TypeVariable(self.take_while(continues_name).into()));
        } else if let Some(symbol) = PUNCTUATION.iter().find(|symbol| self.eat(symbol)) {
            return Ok(Token::Symbol(symbol));
        } else if let Some(operator) = OPERATORS.iter().find(|operator| self.eat(operator)) {
            // `!` marks SPOC's int32 operators, and `!!` its int64 ones.
            let is_marked = self.eat("!!") || self.eat("!");
            return Ok(if !is_marked && self.eat(".") { Token::Dotted(operator) } else { Token::Symbol(operator) });
        } else if self.eat("!") {
            return Ok(Token::Symbol("!"));
        }
        // A word in quotes from a word processor is one mistake.
        let is_quote = matches!(self.next_char(), Some('“' | '„'));
        let span = self.span_from(start);
        if is_quote
            && let Some(quoted) = self.rest().lines().next().and_then(|line| line.split_inclusive(['”', '“']).next())
        {
            self.at += quoted.len();
        } else if first == '#' {
            self.take_while(|c| c != '\n');
        }
        Err(stray_character(first, span))
    }

    fn word(&mut self) -> Token {
        let start = self.at;
        while self.take_while(continues_name).starts_with(char::is_uppercase)
            && self.rest().strip_prefix('.').is_some_and(|member| member.starts_with(char::is_alphabetic))
        {
            self.at += 1;
        }
        match &self.text[start..self.at] {
            "true" => Token::Literal(Literal::Bool(true)),
            "false" => Token::Literal(Literal::Bool(false)),
            "_" => Token::Symbol("_"),
            word => {
                KEYWORDS.iter().find(|k| **k == word).map_or_else(|| Token::Name(word.into()), |k| Token::Symbol(k))
            }
        }
    }

    fn number(&mut self) -> Result<Token, Diagnostic> {
        let start = self.at;
        let digits = self.take_while(|c| continues_name(c) || c == '.');
        if digits.ends_with(['e', 'E']) && !digits.contains(['x', 'X']) && (self.eat("-") || self.eat("+")) {
            self.take_while(continues_name);
        }
        let text = &self.text[start..self.at];
        Literal::number(text).map(Token::Literal).ok_or_else(|| {
            Diagnostic::error(self.span_from(start), "this is not a number that Sarek can read")
                .note("numbers look like `1`, `1L`, `0xff`, `1.`, `1e-3` and `1.0G`")
        })
    }

    fn native(&mut self, start: usize) -> Result<Token, Diagnostic> {
        let dollars = self.take_while(|c| c == '$');
        self.take_while(|c| c.is_ascii_whitespace());
        if matches!(dollars.len(), 1 | 2) && self.eat("\"") {
            let text = self.text(self.at - 1)?;
            self.take_while(|c| c.is_ascii_whitespace());
            if self.eat(dollars) {
                return Ok(Token::Native(text));
            }
        }
        let opening = Span::new(self.source, start..start + dollars.len().max(1));
        if dollars.is_empty() {
            self.eat("[%");
        } else {
            self.at += self.rest().find(dollars).map_or(0, |closing| closing + dollars.len());
        }
        let error = Diagnostic::error(opening, "native code here is a string of C, and cannot embed OCaml");
        Err(error.note("write it as `$\"a[i] * 2.0f\"$`"))
    }

    fn text(&mut self, start: usize) -> Result<Name, Diagnostic> {
        let mut text = String::new();
        let mut error = None;
        loop {
            let at = self.at;
            match self.next_char() {
                None => {
                    let quote = Span::new(self.source, start..start + 1);
                    return Err(Diagnostic::error(quote, "this string is never closed"));
                }
                Some('"') => return error.map_or(Ok(text.into()), Err),
                Some('\r') => {}
                Some('\\') => match self.next_char() {
                    Some('n') => text.push('\n'),
                    Some('t') => text.push('\t'),
                    Some('r') => text.push('\r'),
                    Some(c @ ('\\' | '"' | '\'' | ' ')) => text.push(c),
                    _ => {
                        let unknown = Diagnostic::error(self.span_from(at), "unknown escape in a string");
                        error.get_or_insert(unknown.note(r#"the escapes are \n, \t, \r, \" and \\"#));
                    }
                },
                Some(c) => text.push(c),
            }
        }
    }
}

fn stray_character(c: char, span: Span) -> Diagnostic {
    let (name, advice) = match c {
        '“' | '”' | '„' => ("a typographic quote", "use the plain `\"`"),
        '‘' | '’' => ("a typographic quote", "use the plain `'`"),
        '\u{a0}' | '\u{202f}' => ("a no-break space", "use a plain space"),
        '\u{200b}' | '\u{feff}' => ("an invisible character", "delete it"),
        '−' | '–' | '—' => ("a typographic dash", "use the plain `-`"),
        _ => {
            let error = Diagnostic::error(span, format!("unexpected character `{}`", c.escape_debug()));
            return crate::slips::stray_character(c).into_iter().fold(error, Diagnostic::note);
        }
    };
    Diagnostic::error(span, format!("{name} (U+{:04X}) in code", u32::from(c))).note(advice)
}
