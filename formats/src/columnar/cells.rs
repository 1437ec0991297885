//! One column's cells, as numbers of the type that the program wants.

use std::sync::atomic::AtomicBool;
use std::{fmt, io};

use indexmap::IndexMap;
use sarek::{Scalar, ScalarType};

use super::columns::Meaning;
use super::request::Request;
use crate::digits::{EXACT_POWERS_OF_TEN, beyond_type, loses_digits, significant_digits};
use crate::error::{invalid, quoted, unless_interrupted};
use crate::names::{LONGEST_NAME, Names};
use crate::times::SECONDS_IN_A_DAY;

/// How many cells a reader decodes at a time.
pub(super) const BATCH: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Missing,
    Number(Scalar),
    /// The number `digits / 10^scale`.
    Decimal {
        digits: i128,
        scale: i32,
    },
    /// Its number among the texts of its `Cells`.
    Text(usize),
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Cell::Missing => f.write_str("null"),
            Cell::Text(_) => f.write_str("text"),
            Cell::Number(number) => write!(f, "{number}"),
            Cell::Decimal { digits, scale: 0 } => write!(f, "{digits}"),
            Cell::Decimal { digits, scale: scale @ 1..=38 } => {
                let (sign, unit, width) =
                    (if digits < 0 { "-" } else { "" }, 10_u128.pow(scale as u32), scale as usize);
                write!(f, "{sign}{}.{:0width$}", digits.unsigned_abs() / unit, digits.unsigned_abs() % unit)
            }
            Cell::Decimal { digits, scale } => write!(f, "{digits}e{}", -i64::from(scale)),
        }
    }
}

/// Reads an integer in two's complement, with the most significant byte first.
pub(super) fn signed_digits<'a>(mut bytes: impl Iterator<Item = &'a u8>) -> i128 {
    let first = bytes.next().map_or(0, |first| i128::from(*first as i8));
    bytes.fold(first, |digits, byte| digits << 8 | i128::from(*byte))
}

impl Meaning {
    /// The cell that a stored integer stands for, in a column of decimals or times.
    pub(super) fn of_digits(self, mut digits: i128) -> Cell {
        match self {
            Meaning::Decimal { scale } => Cell::Decimal { digits, scale },
            Meaning::Time { mut scale } => {
                // Most times are stored with far more digits than they use, and short decimals convert quickly.
                while scale > 0 && digits % 1000 == 0 {
                    (digits, scale) = (digits / 1000, scale - 3);
                }
                Cell::Decimal { digits, scale }
            }
            Meaning::Days => Cell::Decimal { digits: digits * SECONDS_IN_A_DAY, scale: 0 },
            Meaning::Number(_) | Meaning::Text => Cell::Decimal { digits, scale: 0 },
        }
    }
}

impl Cell {
    /// The nearest `f64` to a decimal that has so few digits that it keeps them all. One exact division gives it.
    fn as_short_decimal(self) -> Option<f64> {
        let Cell::Decimal { digits, scale } = self else { return None };
        let is_short = digits.unsigned_abs() < 10_u128.pow(f64::DIGITS) && (scale as usize) < EXACT_POWERS_OF_TEN;
        is_short.then(|| digits as i64 as f64 / 10_u128.pow(scale as u32) as f64)
    }

    /// The cell's value, if that is a whole number.
    fn whole(self) -> Option<i128> {
        match self {
            Cell::Missing | Cell::Text(_) => None,
            Cell::Number(number) if number.ty.is_float() => {
                Some(number.to_f64()).filter(|own| own.fract() == 0.0).map(|own| own as i128)
            }
            Cell::Number(number) => Some(number.to_i128()),
            Cell::Decimal { digits, scale } => {
                let unit = 10_i128.checked_pow(scale.unsigned_abs())?;
                if scale < 0 { digits.checked_mul(unit) } else { (digits % unit == 0).then(|| digits / unit) }
            }
        }
    }
}

pub(super) struct Cells<'a> {
    name: &'a str,
    ty: ScalarType,
    interrupt: &'a AtomicBool,
    names: Option<&'a Names<'a>>,
    /// Each distinct text, with its code once a row has used it. A dictionary may have texts that no row uses.
    texts: IndexMap<Box<[u8]>, Option<Scalar>>,
    /// This grows as cells are decoded, so a file that lies about its rows costs little memory.
    pub bytes: Vec<u8>,
    pub count: u64,
    /// The first row with a missing value, and how many there are. Rows are counted from 1.
    pub missing: Option<(u64, u64)>,
    /// The first cell that lost digits, with its row.
    pub rounded: Option<(u64, Cell)>,
}

impl<'a> Cells<'a> {
    pub fn new(name: &'a str, &Request { ty, interrupt, names, .. }: &Request<'a>) -> Cells<'a> {
        Cells {
            name,
            ty,
            interrupt,
            names,
            texts: IndexMap::new(),
            bytes: vec![],
            count: 0,
            missing: None,
            rounded: None,
        }
    }

    pub fn text(&mut self, text: &[u8]) -> Cell {
        Cell::Text(self.number_of(text))
    }

    fn number_of(&mut self, text: &[u8]) -> usize {
        // One byte too many is enough for it to be refused.
        let text = &text[..text.len().min(LONGEST_NAME + 1)];
        self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into(), None).0)
    }

    /// A number stands for its digits and a null for the empty text, as they do in CSV.
    fn code(&mut self, cell: Cell, names: &Names) -> io::Result<Scalar> {
        let number = match cell {
            Cell::Text(number) => number,
            Cell::Missing => self.number_of(b""),
            _ => self.number_of(cell.to_string().as_bytes()),
        };
        if let Some(code) = self.texts[number] {
            return Ok(code);
        }
        let text = String::from_utf8_lossy(&self.texts.keys()[number]).into_owned();
        let code = names.code(&text, self.ty).or_else(|why| {
            invalid(format!("row {} has {} in column {}, {why}", self.count, quoted(&text), quoted(self.name)))
        })?;
        Ok(*self.texts[number].insert(code))
    }

    pub fn unless_interrupted(&self) -> io::Result<()> {
        unless_interrupted(self.interrupt)
    }

    pub fn extend(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.unless_interrupted()?;
        self.bytes.try_reserve(cells.len() * self.ty.bytes() + size_of::<u64>())?;
        for cell in cells {
            self.count += 1;
            let loaded = match self.names {
                Some(names) => self.code(*cell, names)?,
                None => self.converted(*cell).map_or_else(|| self.refuse(*cell), Ok)?,
            };
            // Eight bytes and a truncation are much quicker than a copy whose length is not a constant.
            let end = self.bytes.len() + self.ty.bytes();
            self.bytes.extend_from_slice(&loaded.bits.to_le_bytes());
            self.bytes.truncate(end);
        }
        Ok(())
    }

    /// Returns `None` if the type cannot hold the cell.
    fn converted(&mut self, cell: Cell) -> Option<Scalar> {
        let ty = self.ty;
        let mut is_long_decimal = false;
        let (value, loaded) = match cell {
            Cell::Number(number) if number.ty == ty => return Some(number),
            _ if !ty.is_float() => {
                let whole = cell.whole().filter(|whole| ty.holds(*whole))?;
                return Some(Scalar::integer(ty, whole as i64));
            }
            Cell::Missing => {
                self.missing.get_or_insert((self.count, 0)).1 += 1;
                return Some(Scalar::float(ty, f64::NAN));
            }
            // This is the quickest conversion. It rounds only once if the `f64` is exact, as it is for such a number.
            Cell::Number(number) if number.to_f64().abs() < 9e15 => {
                (number.to_f64(), Scalar::float(ty, number.to_f64()))
            }
            Cell::Number(number) => (number.to_f64(), number.convert(ty)),
            Cell::Text(_) => return None,
            Cell::Decimal { .. } => {
                let short = cell.as_short_decimal();
                is_long_decimal = short.is_none();
                let value = short.or_else(|| cell.to_string().parse().ok())?;
                (value, Scalar::float(ty, value))
            }
        };
        let is_rounded = || match cell {
            _ if is_long_decimal
                && significant_digits(&cell.to_string()) != significant_digits(&format!("{value:e}")) =>
            {
                true
            }
            Cell::Number(number) if number.ty.is_integer() => loses_digits(value, Some(number.to_i128()), loaded),
            _ => loses_digits(value, None, loaded),
        };
        if self.rounded.is_none() && is_rounded() {
            self.rounded = Some((self.count, cell));
        }
        let overflows = value.is_finite() && loaded.to_f64().is_infinite();
        (!overflows).then_some(loaded)
    }

    fn refuse(&self, cell: Cell) -> io::Result<Scalar> {
        let (row, name, ty) = (self.count, quoted(self.name), self.ty);
        invalid(match cell {
            Cell::Missing => {
                format!("row {row} has no value in column {name}, and `{ty}` has no NaN; load it as floats")
            }
            _ => {
                let why = beyond_type(ty, cell.to_string().parse().unwrap_or(f64::NAN));
                format!("row {row} has `{cell}` in column {name}, {why}")
            }
        })
    }
}
