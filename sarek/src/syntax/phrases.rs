//! The margin rule, which cuts a cell's tokens into phrases.

use super::lexer::{Lexeme, Token};

const CONTINUES_A_PHRASE: &[&str] =
    &["in", "then", "else", "with", "and", "|", "|>", "::", "^", "@", "do", "to", "downto"];
const CAN_END_A_PHRASE: &[&str] = &[")", "]", ">]", "|]", "}", "end", "done", ";", "_"];

pub fn split(lexemes: &[Lexeme]) -> Vec<&[Lexeme]> {
    let margin = lexemes.first().and_then(|first| first.indent).unwrap_or(0);
    let mut phrases = vec![];
    let mut start = 0;
    let mut depth = 0_usize;
    let mut in_kernel_header = false;
    let mut runs_on = false;
    // For each `begin` and `struct` that is open, whether it is a `struct`.
    let mut unended = vec![];
    let at_margin = |position: usize| lexemes.get(position).and_then(|l| l.indent).is_some_and(|i| i <= margin);
    for (position, lexeme) in lexemes.iter().enumerate() {
        let separator = lexeme.token == Token::Symbol(";;") && !unended.contains(&true);
        let new_line = position > start && depth == 0 && !runs_on && at_margin(position);
        if separator || new_line && starts_phrase(&lexemes[position - 1].token, &lexeme.token) {
            phrases.push(&lexemes[start..position]);
            start = position + usize::from(separator);
            (depth, in_kernel_header, runs_on, unended) = (0, false, false, vec![]);
        }
        match lexeme.token {
            Token::Symbol(opening @ ("begin" | "struct")) => unended.push(opening == "struct"),
            Token::Symbol("end") => drop(unended.pop()),
            _ => {}
        }
        match lexeme.token {
            Token::Symbol("(" | "[" | "[|" | "{" | "begin" | "do" | "struct") => depth += 1,
            Token::Symbol("[%kernel" | "[%global" | ".[<" | ".%[" | "~(" | "?(") => depth += 1,
            Token::Symbol(")" | "]" | ">]" | "|]" | "}" | "end" | "done") => depth = depth.saturating_sub(1),
            Token::Symbol("kern") if depth == 0 => in_kernel_header = true,
            Token::Symbol("->") if depth == 0 && in_kernel_header => {
                in_kernel_header = false;
                runs_on |= at_margin(position + 1);
            }
            _ => {}
        }
    }
    phrases.push(&lexemes[start..]);
    phrases.retain(|phrase| !phrase.is_empty());
    phrases
}

fn starts_phrase(before: &Token, token: &Token) -> bool {
    let needs_more = match before {
        Token::Symbol(symbol) => !CAN_END_A_PHRASE.contains(symbol),
        other => matches!(other, Token::Dotted(_)),
    };
    !needs_more && !matches!(token, Token::Symbol(symbol) if CONTINUES_A_PHRASE.contains(symbol))
}
