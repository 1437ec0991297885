//! A launch's arguments, in one aligned block of bytes.

use std::ffi::c_void;

use bytemuck::{Pod, Zeroable};

/// The strictest alignment that a kernel's parameter has, which is that of a TMA descriptor.
const MOST_ALIGNMENT: usize = align_of::<Line>();

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// One block serves every launch, since the driver copies the arguments before `cuLaunchKernel` returns.
#[derive(Default)]
pub struct Arguments {
    block: Vec<Line>,
    /// The number of the block's bytes that are in use.
    end: usize,
    offsets: Vec<usize>,
    pointers: Vec<*mut c_void>,
}

impl Arguments {
    /// Forgets the arguments, but keeps their memory.
    pub fn clear(&mut self) {
        self.end = 0;
        self.block.clear();
        self.offsets.clear();
    }

    /// Adds a value of any size. A C type's alignment divides its size, so the size tells how to align it.
    pub fn push(&mut self, value: &[u8]) {
        let alignment = 1 << value.len().trailing_zeros().min(MOST_ALIGNMENT.ilog2());
        let start = self.end.next_multiple_of(alignment);
        self.end = start + value.len();
        self.block.resize(self.end.div_ceil(size_of::<Line>()), Line::zeroed());
        bytemuck::cast_slice_mut(&mut self.block)[start..self.end].copy_from_slice(value);
        self.offsets.push(start);
    }

    /// All the arguments, with zeros between them.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.block)[..self.end]
    }

    /// The address of each argument, as `cuLaunchKernel` takes them. They are valid until the next `push`.
    pub fn pointers(&mut self) -> &mut [*mut c_void] {
        let start = self.block.as_mut_ptr();
        self.pointers.clear();
        self.pointers.extend(self.offsets.iter().map(|offset| start.wrapping_byte_add(*offset).cast::<c_void>()));
        &mut self.pointers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `bool`, a pointer, an `int`, a TMA descriptor, a `half`, a `float3` and a `float4`.
    const SIZES: [usize; 7] = [1, 8, 4, 128, 2, 12, 16];

    fn fill(arguments: &mut Arguments, first_byte: u8) -> Vec<Vec<u8>> {
        let value = |size: usize| (first_byte..).take(size).map(|byte| byte ^ size as u8).collect::<Vec<_>>();
        let values = SIZES.map(value);
        arguments.clear();
        values.iter().for_each(|value| arguments.push(value));
        values.into()
    }

    fn read_back(arguments: &mut Arguments) -> Vec<Vec<u8>> {
        let read = |(pointer, size): (&*mut c_void, usize)| {
            // SAFETY: `fill` pushed a value of this size here, and nothing has been pushed since.
            unsafe { std::slice::from_raw_parts(pointer.cast::<u8>(), size) }.to_vec()
        };
        arguments.pointers().iter().zip(SIZES).map(read).collect()
    }

    #[test]
    fn each_argument_is_whole_and_aligned_as_its_type_may_need() {
        let mut arguments = Arguments::default();
        let values = fill(&mut arguments, 1);
        assert_eq!(read_back(&mut arguments), values);

        let addresses: Vec<_> = arguments.pointers().iter().map(|pointer| pointer.addr()).collect();
        assert_eq!(addresses[0] % 64, 0);
        let offsets: Vec<_> = addresses.iter().map(|address| address - addresses[0]).collect();
        assert_eq!(offsets, [0, 8, 16, 64, 192, 196, 208]);
    }

    #[test]
    fn a_later_launch_allocates_nothing() {
        let mut arguments = Arguments::default();
        let memory = |own: &mut Arguments| (own.pointers().as_ptr(), own.block.as_ptr(), own.offsets.as_ptr());
        fill(&mut arguments, 1);
        let first = memory(&mut arguments);
        let values = fill(&mut arguments, 50);
        assert_eq!(memory(&mut arguments), first);
        assert_eq!(read_back(&mut arguments), values);
    }
}
