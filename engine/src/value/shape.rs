//! The blocks and threads of a launch.

use sarek::ir::GridForm;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub block: [u32; 3],
    pub grid: [u32; 3],
    pub coverage: Coverage,
    /// `~tile` has put several matrices along z.
    pub is_batch: bool,
}

/// How the threads of a launch cover a vector. A kernel that counts on more axes would miss some of its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    /// Along the axes that the user gave, or that the vector has.
    AsGiven,
    /// No label was given, so they cover the first vector along x alone.
    Flat,
    /// `~over` was given a vector of more than two axes, whose leading ones all lie along y.
    FoldedRows,
    /// Only the blocks were given, by `~grid` or `~tile`. So the kernel may be one on tiles.
    Blocks,
    /// The kernel is on tiles, and each block counts as one thread.
    Tiles,
}

impl Shape {
    pub fn threads_along(&self, axis: usize) -> u64 {
        u64::from(self.block[axis]) * u64::from(self.grid[axis])
    }

    pub fn threads(&self) -> u64 {
        (0..3).fold(1, |product, axis| product.saturating_mul(self.threads_along(axis)))
    }

    /// Gives a thread's block in the grid, and its position in that block.
    pub fn locate(&self, thread: u64) -> ([u32; 3], [u32; 3]) {
        let mut rest = thread;
        let mut digit = |size: u32| {
            let digit = rest % u64::from(size);
            rest /= u64::from(size);
            digit as u32
        };
        let within = self.block.map(&mut digit);
        (self.grid.map(digit), within)
    }

    /// Names a thread for a message, as in "thread 5 of block 2".
    pub fn name_thread(&self, thread: u64) -> String {
        let ((block, thread), rank) = (self.locate(thread), self.rank());
        let place = |along: [u32; 3]| match along[..rank].iter().map(u32::to_string).collect::<Vec<_>>().join(", ") {
            single if rank == 1 => single,
            several => format!("({several})"),
        };
        match self.coverage {
            Coverage::Tiles => format!("block {}", place(block)),
            _ => format!("thread {} of block {}", place(thread), place(block)),
        }
    }

    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|size| u64::from(*size)).product()
    }

    /// Whether it has more blocks along y or z than CUDA allows.
    pub(crate) fn is_tall(&self) -> bool {
        self.grid[1..].iter().any(|size| *size > u16::MAX.into())
    }

    /// What the generated code may assume about the grid.
    pub(crate) fn form(&self) -> GridForm {
        match self.grid {
            [_, 1, 1] if self.threads() <= 1 << 31 => GridForm::Row,
            _ if self.threads_along(0) > 1 << 31 => GridForm::Wide,
            _ if self.is_tall() => GridForm::Tall,
            _ => GridForm::Box,
        }
    }

    /// Returns how many axes the launch uses.
    pub fn rank(&self) -> usize {
        (1..3).rfind(|axis| self.threads_along(*axis) > 1).map_or(1, |axis| axis + 1)
    }
}
