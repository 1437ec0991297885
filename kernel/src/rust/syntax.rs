//! What spoc reads of a Rust cell for itself.

use std::collections::BTreeSet;

use ra_ap_parser::LexedStr;
use ra_ap_syntax::ast;
use ra_ap_syntax::{AstNode, Edition, SourceFile, SyntaxKind, SyntaxNode, T, TextSize};
use sarek::assist::Completeness;
use sarek::limits;

const EDITION: Edition = Edition::Edition2024;
const OPENING: &str = "fn f() {";

#[derive(Default)]
pub struct Outline {
    /// Where the code starts, after evcxr's commands.
    pub start: usize,
    /// The names that it may use.
    pub words: BTreeSet<String>,
    pub items: Vec<String>,
    /// The parent of its statements, unless it has a syntax error.
    pub body: Option<SyntaxNode>,
}

/// As evcxr tells them.
pub fn command_lines(cell: &str) -> impl Iterator<Item = &str> {
    cell.split_inclusive('\n').take_while(|line| {
        line.starts_with('!')
            || line.starts_with("//")
            || line.trim().is_empty()
            || line.trim_start_matches(' ').starts_with(':')
    })
}

/// How many brackets are open after each token.
fn depths<'a>(lexed: &'a LexedStr) -> impl Iterator<Item = isize> + 'a {
    (0..lexed.len()).scan(0, |depth, token| {
        *depth += match lexed.kind(token) {
            T!['('] | T!['['] | T!['{'] => 1,
            T![')'] | T![']'] | T!['}'] => -1,
            _ => 0,
        };
        Some(*depth)
    })
}

pub fn admit(cell: &str) -> Result<(), String> {
    limits::admit_source(cell).map_err(|error| error.message)?;
    if depths(&LexedStr::new(EDITION, cell)).any(|depth| depth > limits::NESTING as isize) {
        return Err(format!("this is nested more than {} deep, which is the limit", limits::NESTING));
    }
    Ok(())
}

/// The variables that a format string may name, as values or as widths.
pub fn captures(string: &str) -> impl Iterator<Item = &str> {
    string.split('{').skip(1).filter_map(|rest| rest.split('}').next()).flat_map(|field| {
        let (value, form) = field.split_once(':').unwrap_or((field, ""));
        let sizes = form.split_inclusive('$').filter_map(|own| own.strip_suffix('$'));
        let name = |size| str::rsplit(size, |c: char| !c.is_alphanumeric() && c != '_').next();
        sizes.filter_map(name).map(|own| own.trim_start_matches('0')).chain([value])
    })
}

fn words(code: &str) -> BTreeSet<String> {
    let (lexed, mut words, mut before) = (LexedStr::new(EDITION, code), BTreeSet::new(), [SyntaxKind::EOF; 2]);
    for token in (0..lexed.len()).filter(|token| !lexed.kind(*token).is_trivia()) {
        let is_member = before[1] == T![.] && before[0] != T![.] || before == [T![:]; 2];
        match lexed.kind(token) {
            SyntaxKind::IDENT if !is_member => words.extend([lexed.text(token)]),
            SyntaxKind::STRING => words.extend(captures(lexed.text(token))),
            _ => {}
        }
        before = [before[1], lexed.kind(token)];
    }
    words.into_iter().filter(|word| is_identifier(word)).map(String::from).collect()
}

pub fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || c == '_')
        && word != "_"
        && SyntaxKind::from_keyword(word, EDITION).is_none()
}

impl Outline {
    pub fn of(cell: &str) -> Outline {
        let start = command_lines(cell).map(str::len).sum();
        let parsed = SourceFile::parse(&format!("{OPENING}{}\n}}", &cell[start..]), EDITION);
        let body = parsed.syntax_node().descendants().find(|node| node.kind() == SyntaxKind::STMT_LIST);
        let items = body.iter().flat_map(SyntaxNode::children).filter(|node| ast::Item::can_cast(node.kind()));
        let items = items.filter_map(|item| item.children().find_map(ast::Name::cast)).map(|name| name.to_string());
        let (words, items) = (words(&cell[start..]), items.collect());
        Outline { start, words, items, body: body.filter(|_| parsed.errors().is_empty()) }
    }

    /// From a place in `body` to the one in the code.
    pub fn in_code(&self, place: TextSize) -> usize {
        self.start + usize::from(place) - OPENING.len()
    }
}

pub fn completeness(cell: &str) -> Completeness {
    let code = cell[command_lines(cell).map(str::len).sum()..].trim_end();
    let lexed = LexedStr::new(EDITION, code);
    if admit(cell).is_err() || depths(&lexed).any(|depth| depth < 0) {
        return Completeness::Invalid;
    } else if depths(&lexed).last() > Some(0)
        || lexed.errors().any(|(_, message)| message.starts_with("Missing trailing"))
    {
        return Completeness::Incomplete;
    }
    match SourceFile::parse(&format!("{OPENING}{code}\n}}"), EDITION)
        .errors()
        .iter()
        .map(|error| error.range().start())
        .min()
    {
        None => Completeness::Complete,
        Some(place) if usize::from(place) >= OPENING.len() + code.len() => Completeness::Incomplete,
        Some(_) => Completeness::Invalid,
    }
}
