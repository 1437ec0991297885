//! Launches with frozen arguments, as a replayed graph would make them, on a real device.

use sarek::check::{self, Phrase};
use sarek::ir::FloatMode;
use sarek::ir::status::Numbering;
use sarek::lower::{self, Checks};
use sarek::pipeline::{self, Target};
use sarek::{Scalar, ScalarType, Sources, syntax};

use super::{Backend, Nvrtc, Outcome};
use crate::info::CodeFormat;
use crate::protocol::{Answer, Code, NvrtcJob, OpenClSource, ProgramId, QueuedLaunch, Report};
use crate::stop::Stop;
use crate::{Kind, StorageId};

/// Counts its runs, and fails on the second.
const KERNEL: &str = "let count = kern (runs : int32 vector) ->
  if global_thread_id = 0 then begin runs.(0) <- runs.(0) + 1; assert (runs.(0) <> 2) end";
const RUNS: StorageId = StorageId(1);

fn code(format: CodeFormat, numbering: Numbering) -> Code {
    let (items, _) = syntax::parse(Sources::default().add("kernel", KERNEL), KERNEL, 0);
    let checked = check::phrase(&items[0], &mut check::initial_globals().unwrap(), None).unwrap();
    let Phrase::Define(definition, _) = checked else { panic!("the text defines a kernel") };
    let instance = lower::default_instance(&definition, Checks::Needed, FloatMode::Standard).unwrap().unwrap();
    let kernel = instance.code(None).unwrap();
    let (block, floats) = (kernel.block, kernel.floats);
    let compile = |target| pipeline::compile(&kernel, Target { numbering, ..target }).unwrap();
    match format {
        CodeFormat::OpenClSource(barriers) => {
            let source = compile(Target::opencl(barriers));
            let (text, entry) = (source.text, source.entry);
            Code::OpenCl { source: OpenClSource { text, entry, floats, has_device_fence: false, headers: None }, block }
        }
        CodeFormat::Cubin(target) => {
            let source = compile(Target::CUDA);
            let image =
                Nvrtc::default().compile(&NvrtcJob::generated(source.text.clone(), target, floats)).unwrap().image;
            Code::Cubin(crate::protocol::Cubin::of(source, image))
        }
        CodeFormat::Ir => unreachable!("the built-in CPU is given each launch's number anew"),
    }
}

/// Makes the same launch, numbered 1, once after each base. Gives how often it ran, and which launch was blamed.
fn replay(device: &mut dyn Backend, program: ProgramId, bases: &[u32]) -> Outcome<(i32, Option<u32>)> {
    let launch = QueuedLaunch {
        program,
        number: 1,
        grid: [1; 3],
        threads: 256,
        is_timed: false,
        may_stray: false,
        vectors: vec![(RUNS, true)],
        scalars: vec![Scalar::integer(ScalarType::I32, 1)],
        foreign: None,
        watch: None,
    };
    let mut runs = [0; 4];
    device.write(RUNS, &runs)?;
    for base in bases {
        device.set_launch_base(*base)?;
        device.launch(&launch)?;
    }
    device.drain(&mut Report::default())?;
    device.read(RUNS, 0, &mut runs)?;
    Ok((i32::from_le_bytes(runs), device.take_fault()?.map(|fault| fault.launch)))
}

fn check_blame_and_skipping(kind: Kind) -> Outcome<()> {
    let Answer::Devices(devices) = super::list(kind)? else { panic!("there is no {} device", kind.name()) };
    let mut device = super::open(kind, 0, &Stop::default())?;
    device.allocate(RUNS, 4)?;
    device.load(0, code(devices[0].code, Numbering::FromBase))?;
    device.load(1, code(devices[0].code, Numbering::Argument))?;

    // The second replay is blamed, and the third skips itself.
    assert_eq!(replay(&mut *device, 0, &[10, 20, 30])?, (2, Some(21)));
    // Ordinary code ignores the base, so it cannot tell the three apart.
    assert_eq!(replay(&mut *device, 1, &[10, 20, 30])?, (3, Some(1)));
    Ok(())
}

#[test]
#[ignore = "it needs an OpenCL device"]
fn a_replayed_launch_is_blamed_and_skipped_on_opencl() -> Outcome<()> {
    check_blame_and_skipping(Kind::OpenCl)
}

#[test]
#[ignore = "it needs a CUDA device"]
fn a_replayed_launch_is_blamed_and_skipped_on_cuda() -> Outcome<()> {
    check_blame_and_skipping(Kind::Cuda)
}
