//! A value for each lane of a block, kept in short form where it can be; and the masks that pick lanes.

use std::ops::Range;

use sarek::scalar::Lane;
use sarek::{Scalar, ScalarType};

use super::form::{Form, Linear, Shape};
use super::lanes;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine([u8; 64]);

/// Runs code with `$lane` as an integer type of the same width as `$ty`.
macro_rules! by_width {
    ($ty:expr, $lane:ident => $code:expr) => {
        match $ty.width() {
            sarek::scalar::Width::W8 => {
                type $lane = u8;
                $code
            }
            sarek::scalar::Width::W16 => {
                type $lane = u16;
                $code
            }
            sarek::scalar::Width::W32 => {
                type $lane = i32;
                $code
            }
            sarek::scalar::Width::W64 => {
                type $lane = i64;
                $code
            }
        }
    };
}
pub(super) use by_width;

#[derive(Clone)]
pub struct Register {
    pub ty: ScalarType,
    pub form: Form,
    /// Whether `lines` holds the value, as it always does for `Scattered`.
    is_materialised: bool,
    pub lines: Vec<CacheLine>,
    /// For a mutable: how many lanes were active when it was declared.
    pub declared_for: usize,
}

impl Register {
    pub fn new(value: Scalar) -> Register {
        Register {
            ty: value.ty,
            form: Form::Uniform(value.bits),
            is_materialised: false,
            lines: vec![],
            declared_for: 0,
        }
    }

    #[inline(always)]
    pub fn set(&mut self, ty: ScalarType, form: Form) {
        self.is_materialised = form == Form::Scattered || self.is_materialised && (self.ty, self.form) == (ty, form);
        (self.ty, self.form) = (ty, form);
    }

    /// For when the lanes are arranged in other rows.
    pub fn forget_shape(&mut self) {
        self.is_materialised &= !matches!(self.form, Form::Linear(_));
    }

    /// A linear value must have been materialised.
    pub fn get(&self, lane: usize) -> Scalar {
        match self.form {
            Form::Uniform(bits) => Scalar { ty: self.ty, bits },
            _ => Scalar { ty: self.ty, bits: by_width!(self.ty, L => self.lanes::<L>()[lane].to_raw()) },
        }
    }

    pub fn lanes<L: Lane>(&self) -> &[L] {
        bytemuck::cast_slice(&self.lines)
    }

    /// Takes the memory for `width` lanes out, to be filled and handed to `scatter`. It has room for a multiple of 16.
    #[inline(always)]
    pub fn lend(&mut self, width: usize) -> Vec<CacheLine> {
        if self.lines.is_empty() {
            self.make_room(width);
        }
        std::mem::take(&mut self.lines)
    }

    #[cold]
    fn make_room(&mut self, width: usize) {
        // Every scalar fits the `u64` in which `Scalar` keeps its bits.
        let bytes = width.next_multiple_of(16) * size_of::<u64>();
        self.lines = vec![CacheLine([0; 64]); bytes / size_of::<CacheLine>()];
    }

    #[inline(always)]
    pub fn scatter(&mut self, ty: ScalarType, lines: Vec<CacheLine>) {
        // What `lend` left owns no memory.
        std::mem::forget(std::mem::replace(&mut self.lines, lines));
        (self.ty, self.form, self.is_materialised) = (ty, Form::Scattered, true);
    }

    /// Writes a uniform or linear value out for each lane, which makes `lanes` valid.
    #[inline]
    pub fn materialise(&mut self, shape: Shape) {
        if !self.is_materialised {
            self.fill_lanes(shape);
        }
    }

    fn fill_lanes(&mut self, shape: Shape) {
        self.lines = self.lend(shape.lanes());
        by_width!(self.ty, L => {
          let out = &mut bytemuck::cast_slice_mut::<_, L>(&mut self.lines)[..shape.lanes()];
          match self.form {
              Form::Uniform(bits) => lanes::fill(out, L::from_raw(bits)),
              Form::Linear(linear) => lanes::count(out, linear, shape.columns),
              Form::Scattered => {}
          }
        });
        self.is_materialised = true;
    }

    /// Takes another's value, and its memory too if that one `is_spent`.
    pub fn take_from(&mut self, other: &mut Register, is_spent: bool, width: usize) {
        match &other.form {
            Form::Uniform(bits) => self.set(other.ty, Form::Uniform(*bits)),
            Form::Linear(Linear { first, across, down }) => {
                self.set(other.ty, Form::Linear(Linear { first: *first, across: *across, down: *down }))
            }
            Form::Scattered => {
                let mut lines = self.lend(width);
                let used = (width * other.ty.bytes()).div_ceil(size_of::<CacheLine>());
                if is_spent {
                    std::mem::swap(&mut lines, &mut other.lines)
                } else {
                    lines[..used].copy_from_slice(&other.lines[..used])
                }
                self.scatter(other.ty, lines);
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Mask {
    /// 0 or 1 for each lane. Only those in `span` mean anything.
    pub lanes: Vec<u8>,
    /// From the first active lane to the last.
    pub span: Range<usize>,
    pub count: usize,
}

impl Mask {
    pub fn active(&self) -> impl Iterator<Item = usize> + Clone {
        self.span.clone().filter(|lane| self.lanes[*lane] != 0)
    }

    /// Makes the first `count` lanes active.
    pub fn fill(&mut self, count: usize, width: usize) {
        self.lanes.clear();
        self.lanes.resize(width, 1);
        (self.span, self.count) = (0..count, count);
    }

    pub fn copy_from(&mut self, other: &Mask) {
        self.lanes.clone_from(&other.lanes);
        (self.span, self.count) = (other.span.clone(), other.count);
    }

    /// Keeps the lanes whose entry in `flags` is `wanted`.
    pub fn keep(&mut self, flags: &[u8], wanted: bool) {
        let lanes = &mut self.lanes[self.span.clone()];
        let count = lanes::narrow(lanes, &flags[self.span.clone()], u8::from(!wanted));
        if std::mem::replace(&mut self.count, count) != count {
            let first = lanes.iter().position(|lane| *lane != 0).unwrap_or(0);
            let end = lanes.iter().rposition(|lane| *lane != 0).map_or(0, |last| last + 1);
            self.span = self.span.start + first..self.span.start + end;
        }
    }
}
