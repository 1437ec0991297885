//! The engine, which lasts for as long as a notebook does.

use sarek::{Diagnostic, Span};
use spoc_runtime::Interrupt;

use super::cell::Session;
use crate::front_end::FrontEnd;
use crate::launch::{KernelCache, Launcher};
use crate::options::{Config, Options};
use crate::state::State;

/// Runs cells of Sarek, and keeps their definitions. Its thread needs a stack of `sarek::limits::STACK_BYTES`, or a
/// program could overflow the stack.
pub struct Engine {
    pub state: State,
    kernels: KernelCache,
}

impl Engine {
    /// Makes an engine without starting any device. This fails only if the library does not compile.
    pub fn new(config: Config, interrupt: &Interrupt) -> Result<Engine, Diagnostic> {
        Ok(Engine { state: State::new(config, interrupt)?, kernels: KernelCache::default() })
    }

    /// Runs Sarek code as one cell. Errors refer to the cell as `name`, and are rendered with `state.sources`.
    pub fn run(
        &mut self,
        name: &str,
        code: &str,
        front_end: &dyn FrontEnd,
        options: &Options,
    ) -> Result<(), Vec<Diagnostic>> {
        let code = Span::new(self.state.sources.add(name, code), 0..code.len());
        self.session(front_end, options).run(code)
    }

    pub fn session<'a>(&'a mut self, front_end: &'a dyn FrontEnd, options: &'a Options) -> Session<'a> {
        // Code is reported when it is loaded, so the cache is emptied to make every kernel load again.
        if options.emit.is_some() {
            self.kernels = KernelCache::default();
        }
        Session::new(Launcher::new(&mut self.state, &mut self.kernels, front_end, options))
    }

    /// Frees the code of kernels that are no longer defined, and the vectors that they use.
    pub fn forget_old_kernels(&mut self) {
        self.kernels.trim(&self.state.globals);
    }

    /// Forgets every name, and frees the vectors.
    pub fn reset(&mut self) -> Result<(), Diagnostic> {
        self.state.globals = sarek::check::globals_with(&self.state.config.library)?;
        (self.state.unseeded_draws, self.kernels) = (State::no_draws(), KernelCache::default());
        self.state.runtime.end_cell();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sarek::Sources;
    use spoc_runtime::Hosting;

    use super::*;
    use crate::front_end::Event;

    struct Silent;

    impl FrontEnd for Silent {
        fn report(&self, _: Event, _: &Sources) {}
    }

    /// Runs the cells, and returns the names of the kernels that are in the cache after each.
    fn kept_after<const N: usize>(cells: [&str; N]) -> [String; N] {
        let config = Config { hosting: Hosting::InProcess, ..Config::default() };
        let options = Options { device: Some("cpu".into()), ..Options::default() };
        let mut engine = Engine::new(config, &Interrupt::default()).unwrap();
        cells.map(|cell| {
            engine.run("cell", cell, &Silent, &options).unwrap();
            engine.kernels.lowered_names().join(", ")
        })
    }

    #[test]
    fn a_kernel_is_lowered_once_for_as_long_as_it_is_defined() {
        let cells = [
            "let v, by = [| 1; 2 |], 3\nlet add = kern v -> v.(0) <- v.(0) + by\nrun add v ~threads:1 ~block:1",
            "let other = 1\nrun add v ~threads:1 ~block:1",
            "let by = 4",
        ];
        assert_eq!(kept_after(cells), ["add", "add", ""]);
    }

    #[test]
    fn code_for_unequal_lengths_is_not_kept_for_equal_ones() {
        let cells = [
            "let add = kern a b -> let i = global_thread_id in if i < length a then a.(i) <- a.(i) + b.(i)",
            "run add [| 1 |] [| 1; 2 |]",
            "run add [| 1; 2 |] [| 1; 2; 3 |]",
            "run add [| 1; 2 |] [| 1; 2 |]",
        ];
        assert_eq!(kept_after(cells), ["", "add", "add", "add, add"]);
    }

    #[test]
    fn the_library_s_kernels_are_kept_but_not_with_a_function_that_is_gone() {
        let cells = [
            "let v = [| 1.; 2. |]\nprint (sum v)",
            "let v = [| 3.; 4.; 5. |]\nprint (sum v)",
            "print (sum (map (fun x -> x *. x) v))",
        ];
        assert_eq!(kept_after(cells), ["sum", "sum", "sum"]);
    }
}
