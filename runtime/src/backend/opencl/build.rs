//! Compiling OpenCL C.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io};

use opencl3::device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use sarek::ir::FloatMode;

use super::{OpenCl, abilities};
use crate::backend::Outcome;
use crate::protocol::{Failure, OpenClSource};

impl OpenCl {
    fn options(&self, source: &OpenClSource) -> Outcome<String> {
        let can_round = self.device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let floats = match source.floats {
            FloatMode::Fast => Some("-cl-unsafe-math-optimizations"),
            FloatMode::Standard | FloatMode::Strict => can_round.then_some("-cl-fp32-correctly-rounded-divide-sqrt"),
        };
        let standard = source.has_device_fence.then(|| abilities::option_for_device_fence(&self.device)).flatten();
        let headers = source.headers.as_ref().map(|_| "-I .");
        Ok([Some("-w"), floats, standard, headers].into_iter().flatten().collect::<Vec<_>>().join(" "))
    }

    pub(super) fn build(&mut self, source: OpenClSource) -> Outcome<Kernel> {
        let folder = source.headers.as_ref().map(|headers| &headers.folder);
        let Some(folder) = folder.filter(|folder| *folder != Path::new(".")) else { return self.build_here(source) };
        // Drivers split their options at spaces, so the folder cannot be named in them.
        let refused = |error: io::Error| Failure::Refused(error.to_string());
        let home = env::current_dir().map_err(refused)?;
        env::set_current_dir(folder).map_err(refused)?;
        let built = self.build_here(source);
        env::set_current_dir(home).map_err(refused).and(built)
    }

    fn build_here(&mut self, source: OpenClSource) -> Outcome<Kernel> {
        let options = self.options(&source)?;
        let OpenClSource { text, entry, .. } = source;
        let mut program = self.compile(text.clone(), options.clone())?;
        // NVIDIA's driver gives PTX as a program's binary.
        let faults = abilities::assembler_faults(&self.device);
        let ptx = if faults.is_empty() { vec![] } else { program.get_binaries()?.concat() };
        if let Some(fault) = faults.iter().find(|fault| fault.threatens(&ptx)) {
            program = self.compile(text, options + " -cl-nv-opt-level=0")?;
            self.warnings.push(fault.warning());
        }
        Kernel::create(&program, &entry)
            .map_err(|error| Failure::Rejected(format!("it has no kernel `{entry}` ({error})")))
    }

    /// OpenCL cannot cancel a build, so after a stop it is left to finish on its thread.
    fn compile(&mut self, text: String, options: String) -> Outcome<Program> {
        let (context, (sender, built)) = (self.context.clone(), mpsc::channel());
        let compile = move || sender.send(Program::create_and_build_from_source(&context, &text, &options));
        std::thread::Builder::new().stack_size(256 << 20).spawn(compile)?;
        while !self.stop.is_raised() {
            match built.recv_timeout(Duration::from_millis(10)) {
                Ok(program) => return program.map_err(Failure::Rejected),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(Failure::Fatal(error.to_string())),
            }
        }
        self.has_abandoned_work = true;
        Err(Failure::Abandoned)
    }
}
