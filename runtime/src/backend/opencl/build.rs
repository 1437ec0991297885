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
use crate::protocol::{Failure, Headers, OpenClSource};

impl OpenCl {
    fn options(&self, source: &OpenClSource) -> Outcome<String> {
        let can_round = self.device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let floats = match source.floats {
            FloatMode::Fast => Some("-cl-unsafe-math-optimizations"),
            FloatMode::Standard | FloatMode::Strict => can_round.then_some("-cl-fp32-correctly-rounded-divide-sqrt"),
        };
        let standard = source.has_device_fence.then(|| abilities::option_for_device_fence(&self.device)).flatten();
        let given = source.headers.iter().flat_map(|Headers { folders, defines, .. }| {
            let more = folders.iter().skip(1).map(|folder| ("-I", folder.display().to_string()));
            [("-I", ".".into())].into_iter().chain(more).chain(defines.iter().map(|own| ("-D", own.clone())))
        });
        let option =
            |(flag, value): (&str, String)| match value.contains(|c: char| c.is_whitespace() || "\"'\\".contains(c)) {
                true => Err(Failure::Rejected(format!(
                    "OpenCL's drivers cannot take a space or a quote in `{flag} {value}`"
                ))),
                false => Ok(format!("{flag} {value}")),
            };
        let given = given.map(option).collect::<Outcome<Vec<_>>>()?.join(" ");
        Ok([Some("-w"), floats, standard, Some(&given)].into_iter().flatten().collect::<Vec<_>>().join(" "))
    }

    pub(super) fn build(&mut self, source: OpenClSource) -> Outcome<Kernel> {
        let folder = source.headers.as_ref().and_then(|headers| headers.folders.first());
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
        let (context, faults) = (self.context.clone(), abilities::assembler_faults(&self.device));
        let (kernel, warning) = self.abandonably(move || {
            let compile = |options: &str| {
                Program::create_and_build_from_source(&context, &text, options).map_err(Failure::Rejected)
            };
            let mut program = compile(&options)?;
            // NVIDIA's driver gives PTX as a program's binary.
            let ptx = if faults.is_empty() { vec![] } else { program.get_binaries()?.concat() };
            let threat = faults.iter().find(|fault| fault.threatens(&ptx));
            if threat.is_some() {
                program = compile(&(options + " -cl-nv-opt-level=0"))?;
            }
            let missing = |error| Failure::Rejected(format!("it has no kernel `{entry}` ({error})"));
            Ok((Kernel::create(&program, &entry).map_err(missing)?, threat.map(|fault| fault.warning())))
        })?;
        self.warnings.extend(warning);
        Ok(kernel)
    }

    /// OpenCL cannot cancel a build, so after a stop it is left to finish on its thread. A driver may put off a part of the
    /// build until the kernel is made.
    fn abandonably<T: Send + 'static>(&mut self, build: impl FnOnce() -> Outcome<T> + Send + 'static) -> Outcome<T> {
        let (sender, built) = mpsc::channel();
        std::thread::Builder::new().stack_size(256 << 20).spawn(move || drop(sender.send(build())))?;
        while !self.stop.is_raised() {
            match built.recv_timeout(Duration::from_millis(10)) {
                Ok(outcome) => return outcome,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(Failure::Fatal(error.to_string())),
            }
        }
        self.has_abandoned_work = true;
        Err(Failure::Abandoned)
    }
}
