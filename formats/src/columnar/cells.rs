//! One column's cells, as numbers of the type that the program wants.

use std::sync::atomic::AtomicBool;
use std::{fmt, io};

use sarek::{Scalar, ScalarType};

use crate::digits::{EXACT_POWERS_OF_TEN, beyond_type, loses_digits, significant_digits};
use crate::error::{invalid, quoted, unless_interrupted};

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
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Cell::Missing => f.write_str("null"),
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

impl Cell {
    /// Makes a decimal from its digits in two's complement, with the most significant byte first.
    pub fn decimal<'a>(mut bytes: impl Iterator<Item = &'a u8>, scale: i32) -> Cell {
        let first = bytes.next().map_or(0, |first| i128::from(*first as i8));
        Cell::Decimal { digits: bytes.fold(first, |digits, byte| digits << 8 | i128::from(*byte)), scale }
    }

    /// The nearest `f64` to a decimal that has so few digits that it keeps them all. One exact division gives it.
    fn as_short_decimal(self) -> Option<f64> {
        let Cell::Decimal { digits, scale } = self else { return None };
        let is_short = digits.unsigned_abs() < 10_u128.pow(f64::DIGITS) && (scale as usize) < EXACT_POWERS_OF_TEN;
        is_short.then(|| digits as i64 as f64 / 10_u128.pow(scale as u32) as f64)
    }

    /// The cell's value, if that is a whole number.
    fn whole(self) -> Option<i128> {
        match self {
            Cell::Missing => None,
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
    /// This grows as cells are decoded, so a file that lies about its rows costs little memory.
    pub bytes: Vec<u8>,
    pub count: u64,
    /// The first row with a missing value, and how many there are. Rows are counted from 1.
    pub missing: Option<(u64, u64)>,
    /// The first cell that lost digits, with its row.
    pub rounded: Option<(u64, Cell)>,
}

impl<'a> Cells<'a> {
    pub fn new(name: &'a str, ty: ScalarType, interrupt: &'a AtomicBool) -> Cells<'a> {
        Cells { name, ty, interrupt, bytes: vec![], count: 0, missing: None, rounded: None }
    }

    pub fn unless_interrupted(&self) -> io::Result<()> {
        unless_interrupted(self.interrupt)
    }

    pub fn extend(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.unless_interrupted()?;
        self.bytes.try_reserve(cells.len() * self.ty.bytes() + size_of::<u64>())?;
        for cell in cells {
            self.count += 1;
            let Some(loaded) = self.converted(*cell) else { return self.refuse(*cell) };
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

    fn refuse(&self, cell: Cell) -> io::Result<()> {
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
