//! `printf` formats: read once to type the arguments, and again to print them.

use crate::types::{Class, Head, Type};
use crate::value::Value;

const WIDEST: usize = 999;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Conversion(Conversion),
}

#[derive(Debug, PartialEq)]
pub struct Conversion {
    flags: String,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

pub fn parse(format: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = vec![];
    let mut rest = format;
    while let Some((text, after)) = rest.split_once('%') {
        pieces.push(Piece::Text(text.into()));
        rest = after;
        let flags = take(&mut rest, |c| "-+0 ".contains(c)).to_string();
        let width = count(&mut rest)?;
        let precision = if take(&mut rest, |c| c == '.').is_empty() { None } else { Some(count(&mut rest)?) };
        take(&mut rest, |c| c == 'l' || c == 'L');
        let mut chars = rest.chars();
        match chars.next() {
            Some('%') => pieces.push(Piece::Text("%".into())),
            Some('!') => {}
            Some(letter) if "diuxXfegsbB".contains(letter) => {
                pieces.push(Piece::Conversion(Conversion { flags, width, precision, letter }));
            }
            Some(other) => return Err(format!("`%{other}` is not a conversion")),
            None => return Err("this format ends in the middle of a conversion".into()),
        }
        rest = chars.as_str();
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

/// For a format that has been checked, with its arguments.
pub fn render(format: &str, mut values: impl Iterator<Item = Value>) -> String {
    let show = |piece| match piece {
        Piece::Text(text) => text,
        Piece::Conversion(conversion) => conversion.show(&values.next().expect("each conversion has an argument")),
    };
    parse(format).expect("the format has been checked").into_iter().map(show).collect()
}

fn take<'a>(rest: &mut &'a str, keep: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !keep(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn count(rest: &mut &str) -> Result<usize, String> {
    let digits = format!("0{}", take(rest, |c| c.is_ascii_digit()));
    digits.parse().ok().filter(|count| *count <= WIDEST).ok_or(format!("a width or precision is at most {WIDEST}"))
}

impl Conversion {
    pub(crate) fn argument_type(&self, fresh: impl FnOnce(Class) -> Type) -> Type {
        match self.letter {
            's' => Type::compound(Head::Text, []),
            'b' | 'B' => Type::BOOL,
            'f' | 'e' | 'g' => fresh(Class::REAL),
            _ => fresh(Class::INTEGER),
        }
    }

    fn show(&self, value: &Value) -> String {
        let precision = self.precision.unwrap_or(6);
        let text = match (value, value.scalar(), self.letter) {
            (Value::Text(text), ..) => {
                return self.padded(
                    "",
                    &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(),
                    false,
                );
            }
            (_, None, _) => unreachable!("a conversion takes a string or a scalar"),
            (_, Some(scalar), 'u') => scalar.bits.to_string(),
            (_, Some(scalar), 'x') => format!("{:x}", scalar.bits),
            (_, Some(scalar), 'X') => format!("{:X}", scalar.bits),
            (_, Some(scalar), 'f') if scalar.to_f64().is_finite() => format!("{:.precision$}", scalar.to_f64()),
            (_, Some(scalar), 'e') if scalar.to_f64().is_finite() => scientific(scalar.to_f64(), precision),
            (_, Some(scalar), 'g') if scalar.to_f64().is_finite() => general(scalar.to_f64(), precision),
            (_, Some(scalar), _) => scalar.to_string(),
        };
        let positive = ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or_default();
        let (sign, digits) = text.strip_prefix('-').map_or((positive, &text[..]), |digits| ("-", digits));
        match self.precision.filter(|_| "diuxX".contains(self.letter)) {
            Some(least) => self.padded(sign, &format!("{digits:0>least$}"), false),
            None => self.padded(sign, digits, self.flags.contains('0')),
        }
    }

    fn padded(&self, sign: &str, text: &str, with_zeros: bool) -> String {
        let missing = self.width.saturating_sub(sign.len() + text.chars().count());
        if self.flags.contains('-') {
            format!("{sign}{text}{}", " ".repeat(missing))
        } else if with_zeros {
            format!("{sign}{}{text}", "0".repeat(missing))
        } else {
            format!("{}{sign}{text}", " ".repeat(missing))
        }
    }
}

fn mantissa_and_exponent(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
    (mantissa.into(), exponent.parse().expect("an exponent is an integer"))
}

fn scientific(value: f64, precision: usize) -> String {
    let (mantissa, exponent) = mantissa_and_exponent(value, precision);
    format!("{mantissa}e{exponent:+03}")
}

/// C's `%g`.
pub fn general(value: f64, digits: usize) -> String {
    if !value.is_finite() {
        return value.to_string().to_lowercase();
    }
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_string(),
        false => text.to_string(),
    };
    let digits = digits.max(1);
    let (mantissa, exponent) = mantissa_and_exponent(value, digits - 1);
    if exponent < -4 || exponent >= digits as i32 {
        return format!("{}e{exponent:+03}", trimmed(&mantissa));
    }
    trimmed(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
}

/// Makes text fit for a label: it has no control characters, and is cut to at most that many characters and `…`.
pub fn one_line(text: &str, most: usize) -> String {
    let kept = text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(most);
    kept.chain(text.chars().nth(most).map(|_| '…')).collect()
}
