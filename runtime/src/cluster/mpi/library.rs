//! Finds `libmpi` at run time, and hides the difference between the ABIs of Open MPI and of MPICH.

use std::ffi::{OsString, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

/// A pointer in Open MPI, and an `int` in MPICH. Either is passed as one word.
pub type Handle = usize;

pub const HOW_TO_INSTALL: &str = "install Open MPI or MPICH, with `apt install openmpi-bin`, `dnf install openmpi`, \
    `conda install openmpi` or `pip install mpich`; on a cluster, `module load` usually gives one";

const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH: &[&str] = &["libmpich.so.12", "libmpi.so.12"];

/// Where MPICH's header puts these, which its ABI fixes.
const MPICH_CONSTANTS: [Handle; 4] = [0x4400_0000, 0x4c00_010d, 0x4c00_083e, 0x5800_0003];
const OPEN_MPI_CONSTANTS: [&str; 4] = ["ompi_mpi_comm_world", "ompi_mpi_byte", "ompi_mpi_uint64_t", "ompi_mpi_op_sum"];

/// Room for either's `MPI_Status`.
pub type Status = [c_int; 8];

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Functions {
            fn of(library: &Library) -> Result<Functions, libloading::Error> {
                // SAFETY: the standard fixes each signature.
                Ok(unsafe { Functions { $($name: *library.get(concat!("MPI_", stringify!($name)).as_bytes())?,)* } })
            }
        }
    };
}

functions! {
    Init_thread(*mut c_void, *mut c_void, c_int, *mut c_int);
    Finalize();
    Get_library_version(*mut u8, *mut c_int);
    Comm_rank(Handle, *mut c_int);
    Comm_size(Handle, *mut c_int);
    Comm_dup(Handle, *mut Handle);
    Isend(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    Irecv(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    Iprobe(c_int, c_int, Handle, *mut c_int, *mut Status);
    Test(*mut Handle, *mut c_int, *mut Status);
    Ibcast(*mut u8, c_int, Handle, c_int, Handle, *mut Handle);
    Iallreduce(*const u64, *mut u64, c_int, Handle, Handle, Handle, *mut Handle);
    Iallgatherv(*const u8, c_int, Handle, *mut u8, *const c_int, *const c_int, Handle, Handle, *mut Handle);
}

pub struct Mpi {
    pub call: Functions,
    pub world: Handle,
    pub byte: Handle,
    pub word: Handle,
    pub sum: Handle,
    pub any_source: c_int,
    /// Where the tag is in a `Status`.
    pub tag_place: usize,
    /// An extension of both, which says whether they take a GPU's addresses.
    pub query_cuda_support: Option<unsafe extern "C" fn() -> c_int>,
}

pub fn miscount(started: usize, found: usize) -> String {
    format!(
        "{started} ranks were asked for, and MPI found {found}; its library may not be the launcher's own, which `SPOC_MPI_LIBRARY` can name"
    )
}

/// The libraries that suit whatever launched this process, the likeliest first.
fn candidates(launcher: Option<&Path>) -> Vec<OsString> {
    if let Some(chosen) = std::env::var_os("SPOC_MPI_LIBRARY") {
        return vec![chosen];
    }
    let is_set = |name| std::env::var_os(name).is_some();
    let names = match () {
        _ if is_set("OMPI_COMM_WORLD_SIZE") => OPEN_MPI.to_vec(),
        _ if is_set("PMI_RANK") && !is_set("PMIX_RANK") => [MPICH, &["libmpi.so"]].concat(),
        _ => [&["libmpi.so"], OPEN_MPI, MPICH].concat(),
    };
    // conda and pip put it beside the launcher, where the loader does not look.
    let parent = rustix::process::getppid().and_then(|own| std::fs::read_link(format!("/proc/{own}/exe")).ok());
    let programs = parent.as_deref().into_iter().chain(launcher);
    let folders = programs.filter_map(|own| Some(own.parent()?.parent()?.join("lib")));
    let beside = folders.flat_map(|own| names.iter().map(move |name| own.join(name))).filter(|path| path.exists());
    beside.chain(names.iter().map(PathBuf::from)).map(OsString::from).collect()
}

impl Mpi {
    pub fn load(launcher: Option<&Path>) -> Result<Mpi, String> {
        let mut reasons = vec![];
        for name in candidates(launcher) {
            // SAFETY: loading runs only MPI's own initialisers. Open MPI's plug-ins need its symbols to be global.
            match unsafe { Library::open(Some(&name), RTLD_NOW | RTLD_GLOBAL) } {
                Ok(library) => return Mpi::of(Box::leak(Box::new(library))).map_err(|error| error.to_string()),
                Err(error) => reasons.push(error.to_string()),
            }
        }
        Err(format!(
            "MPI's library was not found ({}); {HOW_TO_INSTALL}. `SPOC_MPI_LIBRARY` can name its file",
            reasons.join("; ")
        ))
    }

    fn of(library: &'static Library) -> Result<Mpi, libloading::Error> {
        // SAFETY: only the symbols' addresses are taken.
        let address =
            |name: &str| unsafe { library.get::<*mut c_void>(name.as_bytes()) }.ok().map(|own| *own as Handle);
        let (constants, any_source, tag_place) = match OPEN_MPI_CONSTANTS.map(address) {
            [Some(world), Some(byte), Some(word), Some(sum)] => ([world, byte, word, sum], -1, 1),
            _ => (MPICH_CONSTANTS, -2, 3),
        };
        let [world, byte, word, sum] = constants;
        // SAFETY: both libraries declare it so.
        let query_cuda_support = unsafe { library.get(b"MPIX_Query_cuda_support") }.ok().map(|own| *own);
        Ok(Mpi { call: Functions::of(library)?, world, byte, word, sum, any_source, tag_place, query_cuda_support })
    }
}
