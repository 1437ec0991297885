//! The latest batch of replayed launches, as a CUDA graph. A batch of the same programs only updates its nodes.

use std::ptr::{null, null_mut};

use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode, CUstream};

use super::arguments::Arguments;
use super::driver::{cu, fetch};
use super::function::Function;
use crate::backend::Outcome;
use crate::protocol::ProgramId;

struct Node {
    handle: CUgraphNode,
    grid: [u32; 3],
    arguments: Vec<u8>,
}

#[derive(Default)]
pub struct Graph {
    programs: Vec<ProgramId>,
    /// It must outlive `executable`, whose nodes are named by those of this.
    template: CUgraph,
    /// It is null until all the nodes have been added.
    executable: CUgraphExec,
    nodes: Vec<Node>,
}

impl Graph {
    /// Starts a batch. Each of its launches must then be `set`, in order.
    pub fn begin(&mut self, programs: impl Iterator<Item = ProgramId>) -> Outcome<()> {
        let programs: Vec<_> = programs.collect();
        if programs == self.programs && !self.executable.is_null() {
            return Ok(());
        }
        let Graph { template, executable, .. } = std::mem::take(self);
        if !executable.is_null() {
            cu!(cuGraphExecDestroy(executable))?;
        }
        if !template.is_null() {
            cu!(cuGraphDestroy(template))?;
        }
        (self.template, self.programs) = (fetch!(cuGraphCreate(_, 0))?, programs);
        Ok(())
    }

    /// A launch of the graph that is already queued is not affected.
    pub fn set(
        &mut self,
        position: usize,
        function: &Function,
        grid: [u32; 3],
        arguments: &mut Arguments,
    ) -> Outcome<()> {
        let grid = function.real_grid(grid);
        if self.nodes.get(position).is_some_and(|node| node.grid == grid && node.arguments == arguments.bytes()) {
            return Ok(());
        }
        let parameters = CUDA_KERNEL_NODE_PARAMS {
            func: function.handle,
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: function.block[0],
            blockDimY: function.block[1],
            blockDimZ: function.block[2],
            sharedMemBytes: function.dynamic_shared_bytes,
            kernelParams: arguments.pointers().as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        if let Some(node) = self.nodes.get_mut(position) {
            cu!(cuGraphExecKernelNodeSetParams_v2(self.executable, node.handle, &parameters))?;
            node.grid = grid;
            arguments.bytes().clone_into(&mut node.arguments);
        } else {
            let (before, count) = self.nodes.last().map_or((null(), 0), |node| (&raw const node.handle, 1));
            let handle = fetch!(cuGraphAddKernelNode_v2(_, self.template, before, count, &parameters))?;
            self.nodes.push(Node { handle, grid, arguments: arguments.bytes().into() });
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Outcome<()> {
        if self.executable.is_null() {
            self.executable = fetch!(cuGraphInstantiateWithFlags(_, self.template, 0))?;
        }
        Ok(())
    }

    pub fn launch(&self, stream: CUstream) -> Outcome<()> {
        cu!(cuGraphLaunch(self.executable, stream))
    }
}
