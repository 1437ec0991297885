//! A value for each lane of a block, kept in short form where it can be; and the masks that pick lanes.

use std::ops::Range;

use sarek::scalar::Lane;
use sarek::{Scalar, ScalarType};

use super::form::{Form, Linear, Shape};
use super::lanes::{self, CHUNK, Operand};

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

/// Where a register's lanes can be read.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    /// Only its form says what they are.
    Nowhere,
    /// `lines` has one chunk of a uniform value.
    AsAChunk,
    InLines,
    /// They are these bytes of a vector that the launch does not change.
    InAVector(*const u8, usize),
}

#[derive(Clone)]
pub struct Register {
    pub ty: ScalarType,
    pub form: Form,
    kept: Kept,
    pub lines: Vec<CacheLine>,
    /// For a mutable: how many lanes were active when it was declared.
    pub declared_for: usize,
}

impl Register {
    pub fn new(value: Scalar) -> Register {
        Register { ty: value.ty, form: Form::Uniform(value.bits), kept: Kept::Nowhere, lines: vec![], declared_for: 0 }
    }

    #[inline(always)]
    pub fn set(&mut self, ty: ScalarType, form: Form) {
        if form == Form::Scattered {
            self.kept = Kept::InLines;
        } else if (self.ty, self.form) != (ty, form) {
            self.kept = Kept::Nowhere;
        }
        (self.ty, self.form) = (ty, form);
    }

    /// For when the lanes are arranged in other rows.
    pub fn forget_shape(&mut self) {
        if let Form::Linear(_) = self.form {
            self.kept = Kept::Nowhere;
        }
    }

    /// Makes these values the lanes, with no copy.
    ///
    /// # Safety
    /// They must stay as they are for as long as the register does.
    pub unsafe fn borrow<L: Lane>(&mut self, ty: ScalarType, values: &[L]) {
        (self.ty, self.form, self.kept) =
            (ty, Form::Scattered, Kept::InAVector(values.as_ptr().cast(), size_of_val(values)));
    }

    /// Makes `operand` valid, which takes less than `materialise`.
    #[inline(always)]
    pub fn prepare(&mut self, shape: Shape) {
        match (self.kept, self.form) {
            (Kept::Nowhere, Form::Uniform(bits)) => {
                self.lines = self.lend(shape.lanes());
                by_width!(self.ty, L => bytemuck::cast_slice_mut(&mut self.lines)[..CHUNK].fill(L::from_raw(bits)));
                self.kept = Kept::AsAChunk;
            }
            (Kept::Nowhere, _) => self.fill_lanes(shape),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn operand(&self) -> Operand<'_> {
        match (self.form, self.kept) {
            (Form::Uniform(_), _) => Operand::repeated(self.lanes()),
            (_, Kept::InAVector(..)) => Operand::in_a_vector(self.lanes()),
            _ => Operand::each(self.lanes()),
        }
    }

    /// A linear value must have been materialised.
    pub fn get(&self, lane: usize) -> Scalar {
        match self.form {
            Form::Uniform(bits) => Scalar { ty: self.ty, bits },
            _ => Scalar { ty: self.ty, bits: by_width!(self.ty, L => self.lanes::<L>()[lane].to_raw()) },
        }
    }

    pub fn lanes<L: Lane>(&self) -> &[L] {
        match self.kept {
            // SAFETY: the caller of `borrow` has promised it.
            Kept::InAVector(start, bytes) => bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(start, bytes) }),
            _ => bytemuck::cast_slice(&self.lines),
        }
    }

    /// Takes the memory for `width` lanes out, to be filled and handed to `scatter`. It has room for whole chunks.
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
        let bytes = width.next_multiple_of(CHUNK) * size_of::<u64>();
        self.lines = vec![CacheLine([0; 64]); bytes / size_of::<CacheLine>()];
    }

    #[inline(always)]
    pub fn scatter(&mut self, ty: ScalarType, lines: Vec<CacheLine>) {
        // What `lend` left owns no memory.
        std::mem::forget(std::mem::replace(&mut self.lines, lines));
        (self.ty, self.form, self.kept) = (ty, Form::Scattered, Kept::InLines);
    }

    /// Writes a uniform or linear value out for each lane, which makes `lanes` valid.
    #[inline]
    pub fn materialise(&mut self, shape: Shape) {
        if let Kept::Nowhere | Kept::AsAChunk = self.kept {
            self.fill_lanes(shape);
        }
    }

    /// As `materialise`, for a register whose `lines` are about to change.
    pub fn make_own(&mut self, shape: Shape) {
        self.materialise(shape);
        if let Kept::InAVector(_, bytes) = self.kept {
            let mut lines = self.lend(shape.lanes());
            bytemuck::cast_slice_mut::<_, u8>(&mut lines)[..bytes].copy_from_slice(self.lanes());
            self.scatter(self.ty, lines);
        }
    }

    fn fill_lanes(&mut self, shape: Shape) {
        self.lines = self.lend(shape.lanes());
        by_width!(self.ty, L => {
          let out = &mut bytemuck::cast_slice_mut::<_, L>(&mut self.lines)[..shape.lanes().next_multiple_of(CHUNK)];
          match self.form {
              Form::Uniform(bits) => lanes::fill(out, L::from_raw(bits)),
              Form::Linear(linear) => lanes::count(&mut out[..shape.lanes()], linear, shape.columns),
              Form::Scattered => {}
          }
        });
        self.kept = Kept::InLines;
    }

    /// Takes another's value, and its memory too if that one `is_spent`.
    pub fn take_from(&mut self, other: &mut Register, is_spent: bool, width: usize) {
        match &other.form {
            Form::Uniform(bits) => self.set(other.ty, Form::Uniform(*bits)),
            Form::Linear(Linear { first, across, down }) => {
                self.set(other.ty, Form::Linear(Linear { first: *first, across: *across, down: *down }))
            }
            Form::Scattered if let Kept::InAVector(..) = other.kept => {
                (self.ty, self.form, self.kept) = (other.ty, Form::Scattered, other.kept);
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
            let first = memchr::memchr(1, lanes).unwrap_or(0);
            let end = memchr::memrchr(1, lanes).map_or(0, |last| last + 1);
            self.span = self.span.start + first..self.span.start + end;
        }
    }
}
