//! Every pass over the IR, and their order. Nothing else runs a pass.
//!
//! There are three stages, because each one's result is kept and used many times:
//!
//! 1. `simplify` runs once for each instance of a kernel, at the end of lowering.
//! 2. `specialise` runs for each launch of which something new can be proved. The built-in CPU interprets its result.
//! 3. `compile` runs for each target, and ends with the printer.
//!
//! The IR is validated at the end of each stage.

use serde::{Deserialize, Serialize};

use crate::Diagnostic;
use crate::ScalarType;
use crate::ir::{BufferId, Kernel, ParamId, Stmt, validate};
use crate::passes::{self, KnownLaunch};
use crate::print::{Dialect, Source, print};
use crate::tiles::{self, Schedule, TileTarget};

macro_rules! passes {
    ($($(#[$doc:meta])* $pass:ident,)*) => {
        /// A rewrite of the IR. The snapshot tests require each one to change some kernel.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass {
            $($(#[$doc])* $pass,)*
        }

        impl Pass {
            pub const ALL: &[Pass] = &[$(Pass::$pass),*];
        }
    };
}

passes! {
    /// Tells the library's code whether the whole block is certain to be at each point.
    DecideTogether,
    /// Removes the checks that hold in every launch, folds constants, and bounds the trips of loops.
    ProveRanges,
    /// Removes the variables, branches, parameters and buffers that nothing uses.
    Prune,
    /// Removes the copies of tiles that mutables do not need.
    CoalesceTiles,
    /// Removes the checks that hold in one launch. Its sizes do not enter the code.
    ProveForLaunch,
    /// Removes the variables and branches that the pass before it has left unused.
    RemoveDead,
    /// Gives an innermost loop a second version with no checks.
    VersionLoops,
    /// For one rank of a cluster: adds its first block to each position, and takes its first element from each index.
    AddOffsets,
    /// Gives a kernel on tiles its threads. For CUDA this includes the work of the next three passes.
    ExpandTiles,
    /// Makes each loop that may run long poll the stop flag.
    AddPolls,
    /// Spells out faults, polls and skipping, where a thread can simply end.
    Harden,
    /// Does the same where threads wait for one another, so that all of them reach each barrier and warp operation.
    Converge,
    /// Builds votes and warp operations from shared memory, since OpenCL 1.2 has neither.
    EmulateCollectives,
    /// Turns the kernel into a state machine with one barrier.
    OneBarrier,
}

/// What C is generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub dialect: Dialect,
    pub barriers: Barriers,
    pub tiles: TileTarget,
}

/// Where an OpenCL compiler can be trusted with barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Barriers {
    AsWritten,
    /// Only at the top level, or at the head of one loop. This is for OpenCL on a processor.
    JustOne,
}

impl Target {
    pub const CUDA: Target =
        Target { dialect: Dialect::Cuda, barriers: Barriers::AsWritten, tiles: TileTarget::HOPPER };

    pub const fn opencl(barriers: Barriers) -> Target {
        Target { dialect: Dialect::OpenCl, barriers, tiles: TileTarget::OPENCL_GPU }
    }
}

/// Generates the C for a kernel that `Instance::code` gave.
pub fn compile(kernel: &Kernel, target: Target) -> Result<Source, Diagnostic> {
    Pipeline::default().compile(kernel, target)
}

type Observer<'a> = &'a mut dyn FnMut(Pass, &Kernel, &Kernel);

/// Runs the passes, and lets an observer see what each one did.
#[derive(Default)]
pub struct Pipeline<'a> {
    observer: Option<Observer<'a>>,
}

impl<'a> Pipeline<'a> {
    /// The observer is given each pass that runs, with the kernel before it and after it.
    pub fn observed(observer: Observer<'a>) -> Pipeline<'a> {
        Pipeline { observer: Some(observer) }
    }

    /// Makes freshly lowered IR valid and small, and gives the old number of each parameter and buffer that is left.
    /// `pinned` has the parameters on whose values the code is specialised.
    pub(crate) fn simplify(
        &mut self,
        kernel: &mut Kernel,
        pinned: &[(ParamId, i128)],
        keeps_checks: bool,
    ) -> Result<(Vec<ParamId>, Vec<BufferId>), Diagnostic> {
        self.run(Pass::DecideTogether, kernel, passes::decide_together);
        if !keeps_checks {
            self.run(Pass::ProveRanges, kernel, |kernel| passes::prove_ranges(kernel, pinned, None));
        }
        let kept = self.run(Pass::Prune, kernel, passes::prune);
        if kernel.has_tiles() {
            self.run(Pass::CoalesceTiles, kernel, passes::coalesce_tiles);
        }
        validate(kernel).map(|()| kept)
    }

    /// Takes checks out of the code for one launch, or with `None` for any.
    pub(crate) fn specialise(
        &mut self,
        kernel: &mut Kernel,
        launch: Option<&KnownLaunch>,
        keeps_checks: bool,
    ) -> Result<(), Diagnostic> {
        if let Some(KnownLaunch { grid, values }) = launch {
            self.run(Pass::ProveForLaunch, kernel, |kernel| passes::prove_ranges(kernel, values, Some(*grid)));
            self.run(Pass::RemoveDead, kernel, passes::remove_dead);
        }
        if !keeps_checks {
            self.run(Pass::VersionLoops, kernel, passes::version_loops);
        }
        validate(kernel)
    }

    /// Makes the code that `specialise` gave fit for some of a launch's blocks. Gives the parameters that it has added.
    pub fn for_one_rank(&mut self, kernel: &mut Kernel) -> Result<Vec<(passes::Offset, ScalarType)>, Diagnostic> {
        let added = self.run(Pass::AddOffsets, kernel, passes::add_offsets);
        validate(kernel).map(|()| added)
    }

    /// Rewrites whatever the target's C cannot say, and prints the result.
    pub fn compile(&mut self, kernel: &Kernel, target: Target) -> Result<Source, Diagnostic> {
        let (kernel, mut schedule) = (&mut kernel.clone(), Schedule::AsLaunched);
        if kernel.has_tiles() {
            let expansion = tiles::expand(kernel, target.tiles)
                .map_err(|misfit| Diagnostic::unplaced(misfit.problem).note(misfit.advice))?;
            schedule = expansion.schedule;
            self.run(Pass::ExpandTiles, kernel, |kernel| *kernel = expansion.kernel);
        }
        if !kernel.has_tiles() || target.dialect != Dialect::Cuda {
            self.make_stoppable(kernel, target);
        }
        self.run(Pass::RemoveDead, kernel, passes::remove_dead);
        if target.dialect == Dialect::OpenCl {
            self.run(Pass::EmulateCollectives, kernel, passes::emulate_collectives);
            if target.barriers == Barriers::JustOne {
                self.run(Pass::OneBarrier, kernel, passes::to_one_barrier);
            }
        }
        validate(kernel)?;
        Ok(print(kernel, target.dialect, schedule))
    }

    fn make_stoppable(&mut self, kernel: &mut Kernel, target: Target) {
        let is_slow = self.run(Pass::AddPolls, kernel, passes::add_polls);
        if kernel.body.iter().any(Stmt::holds_collective) {
            let entry = passes::Entry {
                is_slow,
                can_leave_barriers: target.dialect == Dialect::Cuda,
                may_load_first: target.barriers == Barriers::AsWritten,
            };
            self.run(Pass::Converge, kernel, |kernel| passes::harden_cooperating(kernel, entry));
        } else {
            self.run(Pass::Harden, kernel, |kernel| passes::harden(kernel, is_slow));
        }
    }

    fn run<T>(&mut self, pass: Pass, kernel: &mut Kernel, rewrite: impl FnOnce(&mut Kernel) -> T) -> T {
        let Some(observer) = &mut self.observer else { return rewrite(kernel) };
        let before = kernel.clone();
        let result = rewrite(kernel);
        observer(pass, &before, kernel);
        result
    }
}
