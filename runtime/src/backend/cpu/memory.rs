//! Loads and stores. No index reaches outside its region here, whatever the compiler proved.
//!
//! Cores share vectors as a GPU's multiprocessors do: a kernel with a race gets unspecified values.

use std::ops::Range;

use bytemuck::Zeroable;
use sarek::Scalar;
use sarek::scalar::Lane;

use super::form::{Form, Linear, Shape};
use super::lanes::{self, CHUNK, view_mut};
use super::machine::Machine;
use super::program::{Access, Reg};
use super::register::{CacheLine, Mask, Register, by_width};

#[derive(Clone, Copy)]
pub struct Region {
    /// Aligned for any scalar.
    start: *mut u8,
    elements: usize,
    /// Of one element.
    bytes: usize,
    /// For a local array, in which the lanes' copies of an element lie side by side.
    copies: usize,
    /// Other cores can reach it.
    pub(super) is_vector: bool,
}

// SAFETY: a region is plain memory, which outlives the launch that shares it between cores.
unsafe impl Sync for Region {}

impl Region {
    /// Of a vector's mapped memory.
    pub fn of(start: *mut u8, length: usize, bytes: usize) -> Region {
        Region { start, elements: length.checked_div(bytes).unwrap_or(0), bytes, copies: 1, is_vector: true }
    }

    pub fn bytes(&self) -> usize {
        self.elements * self.bytes
    }

    /// All of an array. The caller keeps the view for one step, and no other view of it meanwhile.
    pub fn values<'a, T: bytemuck::Pod>(&self) -> &'a mut [T] {
        // SAFETY: the region is aligned, and has this many bytes.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.bytes() / size_of::<T>()) }
    }

    pub fn has(&self, index: u64) -> bool {
        index < self.elements as u64
    }

    /// One lane's store. Gives whether the value was another before.
    pub fn replace(&self, access: &Access, index: u64, lane: usize, value: Scalar) -> bool {
        by_width!(access.ty, L => self.field::<L>(access).is_some_and(|mut field| {
            let new = L::from_raw(value.bits);
            field.get(index, lane).is_some_and(|place| std::mem::replace(place, new) != new)
        }))
    }

    /// A new array, whose memory `owner` keeps.
    pub fn array(owner: &mut Vec<Vec<CacheLine>>, elements: u32, bytes: usize, copies: usize) -> Region {
        let elements = elements as usize;
        let mut memory = vec![CacheLine::zeroed(); (elements * bytes * copies).div_ceil(size_of::<CacheLine>())];
        let region = Region { start: memory.as_mut_ptr().cast(), elements, bytes, copies, is_vector: false };
        owner.push(memory);
        region
    }

    /// `None` if it has no elements. The caller keeps the view for one step, and no other view meanwhile.
    pub(super) fn field<'a, L: Lane>(&self, access: &Access) -> Option<Field<'a, L>> {
        let (per_element, last) = (self.bytes / size_of::<L>(), self.elements.checked_sub(1)?);
        // SAFETY: the region is aligned, and has this many values.
        let all =
            unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.elements * self.copies * per_element) };
        let between_lanes = if self.copies > 1 { per_element } else { 0 };
        let values = &mut all[access.offset / size_of::<L>()..];
        Some(Field { values, last, apart: per_element * self.copies, between_lanes })
    }
}

/// One field of each element of a region.
pub(super) struct Field<'a, L> {
    values: &'a mut [L],
    /// The greatest index.
    last: usize,
    apart: usize,
    between_lanes: usize,
}

/// A rectangle of lanes, whose places in a field are linear and all within it.
struct Patch {
    lanes: Range<usize>,
    columns: usize,
    first: usize,
    /// Across and down.
    steps: [isize; 2],
}

impl<L> Field<'_, L> {
    pub(super) fn get(&mut self, index: u64, lane: usize) -> Option<&mut L> {
        (index <= self.last as u64).then(|| &mut self.values[index as usize * self.apart + lane * self.between_lanes])
    }

    /// Calls `visit` with each lane's place and item, in order. A lane that is inactive or out of range gets a spare place,
    /// since a branch around it could not be predicted.
    #[inline(always)]
    pub(super) fn visit<I: Lane, T>(
        &mut self,
        indices: &[I],
        mask: &Mask,
        items: impl IntoIterator<Item = T>,
        visit: impl Fn(&mut L, T),
    ) where
        L: Lane,
    {
        let (span, mut spare) = (mask.span.clone(), L::zeroed());
        let (last, apart, between_lanes, spare) =
            (self.last as u64, self.apart, self.between_lanes, (&raw mut spare).expose_provenance());
        assert!(self.last * apart + span.end.saturating_sub(1) * between_lanes < self.values.len());
        if mask.count == span.len() && (apart, between_lanes) == (1, 0) {
            let values = &mut self.values[..=self.last];
            for (index, item) in indices[span].iter().zip(items) {
                if let Some(place) = values.get_mut(index.to_raw() as usize) {
                    visit(place, item);
                }
            }
            return;
        }
        let mut start = self.values.as_mut_ptr().wrapping_add(span.start * between_lanes);
        for ((index, active), item) in indices[span.clone()].iter().zip(&mask.lanes[span]).zip(items) {
            let own = start.wrapping_add((index.to_raw() as usize).wrapping_mul(apart));
            let is_wanted = usize::from(*active) & usize::from(index.to_raw() <= last);
            let distance = own.expose_provenance().wrapping_sub(spare).wrapping_mul(is_wanted);
            let place = std::ptr::with_exposed_provenance_mut(spare.wrapping_add(distance));
            // SAFETY: the greatest place was tested above.
            visit(unsafe { &mut *place }, item);
            start = start.wrapping_add(between_lanes);
        }
    }

    /// The least one that covers `span`.
    #[inline(always)]
    fn patch(&self, index: &Register, span: &Range<usize>, block: Shape) -> Option<Patch> {
        let linear = index.form.linear(index.ty)?;
        let (column, row, shape) = match block.rows {
            1 => (span.start, 0, Shape { columns: span.len(), rows: 1 }),
            _ if span.len() == block.lanes() => (0, 0, block),
            _ => {
                let top = span.start / block.columns;
                (0, top, Shape { rows: span.end.div_ceil(block.columns) - top, ..block })
            }
        };
        let linear = Linear { first: linear.at(column, row), ..linear };
        linear.extent(index.ty, shape).filter(|(low, high)| *low >= 0 && *high as usize <= self.last)?;
        let lane = row * block.columns + column;
        let step =
            |of_index: i32, lanes| of_index as isize * self.apart as isize + (lanes * self.between_lanes) as isize;
        let steps = [step(linear.across, 1), step(linear.down, block.columns)];
        let is_one_row = steps[1] == steps[0] * shape.columns as isize;
        Some(Patch {
            lanes: lane..lane + shape.lanes(),
            columns: if is_one_row { shape.lanes() } else { shape.columns },
            first: linear.first as usize * self.apart + lane * self.between_lanes,
            steps,
        })
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn load<L: Lane>(&mut self, out: Reg, access: &Access) {
        let Some(mut field) = self.regions[access.buffer].field::<L>(access) else {
            return self.registers[out].set(access.ty, Form::Uniform(0));
        };
        if let (Form::Uniform(index), 0) = (self.registers[access.index].form, field.between_lanes) {
            let value = field.get(index, 0).map_or(0, |value| value.to_raw());
            return self.registers[out].set(access.ty, Form::Uniform(value));
        }
        let span = self.mask().span.clone();
        let patch = field.patch(&self.registers[access.index], &span, self.shape);
        if let Some(Patch { columns, first, steps: [1, _], .. }) = patch
            && (access.can_borrow && columns == self.width && columns.is_multiple_of(CHUNK))
        {
            // SAFETY: the launch does not write to this vector, and its registers end with it.
            return unsafe { self.registers[out].borrow(access.ty, &field.values[first..][..columns]) };
        }
        let mut lines = self.registers[out].lend(self.width);
        if let Some(Patch { lanes, columns, first, steps }) = patch {
            lanes::read_rows(view_mut(&mut lines, &lanes), field.values, first, steps, columns);
        } else {
            self.materialise(access.index);
            let (index, source) = (&self.registers[access.index], &field.values[span.start * field.between_lanes..]);
            let (values, steps) = (view_mut(&mut lines, &span), [field.apart, field.between_lanes]);
            by_width!(index.ty, I => lanes::gather::<L, I>(values, source, &index.lanes()[span], field.last, steps));
        }
        self.registers[out].scatter(access.ty, lines);
    }

    #[inline(never)]
    pub(super) fn store<L: Lane>(&mut self, access: &Access, value: Reg) {
        let Some(mut field) = self.regions[access.buffer].field::<L>(access) else { return };
        self.materialise(value);
        let patch = field.patch(&self.registers[access.index], &self.mask().span, self.shape);
        match patch.filter(|patch| patch.steps[0] > 0 && patch.lanes.len() == self.mask().count) {
            Some(Patch { lanes, columns, first, steps }) => {
                lanes::write_rows(field.values, &self.registers[value].lanes()[lanes], first, steps, columns);
            }
            None => {
                self.materialise(access.index);
                let (values, index) = (self.registers[value].lanes::<L>(), &self.registers[access.index]);
                let values = &values[self.mask().span.clone()];
                by_width!(index.ty, I => field.visit(index.lanes::<I>(), self.mask(), values, |place, value| *place = *value));
            }
        }
    }
}
