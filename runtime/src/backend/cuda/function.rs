//! A kernel that the driver has loaded, and the blocks in which it runs.

use std::ffi::CString;

use cudarc::driver::sys::CUdevice_attribute::{
    self, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};
use cudarc::driver::sys::CUfunction;
use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_NUM_REGS,
};
use sarek::ir::TensorMap;
use sarek::tiles::Schedule;

use super::driver::{self, cu, fetch};
use crate::backend::Outcome;
use crate::protocol::{Cubin, Failure};
use crate::{ForeignLaunch, Occupancy};

pub struct Function {
    pub handle: CUfunction,
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub schedule: Schedule,
    pub tensor_maps: Vec<TensorMap>,
    /// The most real blocks that a launch has, if the kernel numbers its blocks itself.
    most_blocks: u32,
}

fn of_the_device(attribute: CUdevice_attribute) -> Outcome<u32> {
    driver::attribute(fetch!(cuCtxGetDevice(_))?, attribute)
}

impl Function {
    pub fn load(
        Cubin { image, entry, block, dynamic_shared_bytes, schedule, tensor_maps }: Cubin,
    ) -> Outcome<Function> {
        let entry = CString::new(entry).map_err(|error| Failure::Fatal(error.to_string()))?;
        let module = fetch!(cuModuleLoadData(_, image.as_ptr().cast())).map_err(|failure| match failure {
            Failure::Fatal(why) => Failure::Refused(format!("the driver cannot load what NVRTC compiled: {why}")),
            other => other,
        })?;
        let handle = fetch!(cuModuleGetFunction(_, module, entry.as_ptr()))?;
        let mut function =
            Function { handle, block, dynamic_shared_bytes, schedule, tensor_maps, most_blocks: u32::MAX };
        if dynamic_shared_bytes > 0 {
            function.allow_shared_bytes(dynamic_shared_bytes)?;
        }
        if schedule == Schedule::Persistent {
            function.most_blocks =
                function.blocks_at_once()?.max(1) * of_the_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        }
        Ok(function)
    }

    fn allow_shared_bytes(&self, bytes: u32) -> Outcome<()> {
        cu!(cuFuncSetAttribute(self.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as i32))
    }

    /// On one multiprocessor.
    fn blocks_at_once(&self) -> Outcome<u32> {
        let (threads, shared) = (self.block.iter().product::<u32>() as i32, self.dynamic_shared_bytes as usize);
        fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, self.handle, threads, shared))
            .map(|blocks: i32| blocks as u32)
    }

    pub fn occupancy(&self) -> Outcome<Occupancy> {
        let registers: i32 = fetch!(cuFuncGetAttribute(_, CU_FUNC_ATTRIBUTE_NUM_REGS, self.handle))?;
        Ok(Occupancy {
            registers: registers as u32,
            warps: self.blocks_at_once()? * self.block.iter().product::<u32>().div_ceil(32),
            most_warps: of_the_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? / 32,
        })
    }

    /// The grid that the driver is given for a launch's own.
    pub fn real_grid(&self, grid: [u32; 3]) -> [u32; 3] {
        match self.schedule {
            Schedule::AsLaunched => grid,
            Schedule::Renumbered | Schedule::Persistent => [self.most_blocks.min(grid.iter().product()), 1, 1],
        }
    }

    /// Gives it a launch's sizes, if it can run with them.
    pub fn fit(&mut self, launch: &ForeignLaunch) -> Outcome<()> {
        if (self.block, self.dynamic_shared_bytes) == (launch.block, launch.shared_bytes) {
            return Ok(());
        }
        let most: i32 = fetch!(cuFuncGetAttribute(_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, self.handle))?;
        let threads: u32 = launch.block.iter().product();
        if threads > most as u32 {
            return Err(Failure::Refused(format!(
                "this launch has {threads} threads in a block, and its kernel allows {most}"
            )));
        }
        let too_much =
            |_| Failure::Refused("with its kernel's own arrays, this is more shared memory than a block has".into());
        self.allow_shared_bytes(launch.shared_bytes).map_err(too_much)?;
        (self.block, self.dynamic_shared_bytes) = (launch.block, launch.shared_bytes);
        Ok(())
    }
}
