//! What the kernel and the code that it adds to a cell use.
//!
//! Each cell is a library with its own copy of this crate and its statics. They all find one `Slot`, which the process
//! that loads them owns.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::c_void;
use std::io::Write;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};

use crate::connection::{self, Client, client};
use crate::wire::Request;
use crate::{Error, FromSarek, Value};

/// Holds the process's id, the address of its `Slot`, and the name of the kernel's socket.
pub const VARIABLE: &str = "SPOC_NOTEBOOK";

/// Kinds of content, beside the MIME types of evcxr's protocol.
pub const OUTPUT: &str = "spoc/output";
pub const DISPLAY: &str = "spoc/display";
pub const UPDATE: &str = "spoc/update";
pub const CLEAR: &str = "spoc/clear";
/// The line and column in evcxr's source, then the message.
pub const PANIC: &str = "spoc/panic";
pub const FAILURE: &str = "spoc/failure";
/// The cell's own code has ended.
pub const RAN: &str = "spoc/ran";
pub const INPUT: &str = "EVCXR_INPUT_REQUEST:";
pub const PASSWORD: &str = "EVCXR_INPUT_REQUEST_PASSWORD:";

#[repr(C)]
#[derive(Clone, Copy)]
pub enum Moment {
    CellBegins,
    CellEnds,
    /// This process is the copy that was made before a cell, and that cell has died.
    Resumed,
    /// Sarek has redefined the vectors named.
    Redefined,
    /// evcxr has forgotten the variables named.
    Lost,
    /// The next cell changes a type that the variables named are made of.
    Outdated,
}

/// Takes evcxr's variables, and names with spaces between them.
pub type Hook = unsafe extern "C" fn(Moment, *mut c_void, *const u8, usize);

#[repr(C)]
#[derive(Default)]
pub struct Slot {
    /// A `Hook`, once `attach` has run.
    pub hook: AtomicPtr<c_void>,
    client: AtomicPtr<Mutex<Client>>,
}

static HOST: LazyLock<Option<(&Slot, String)>> = LazyLock::new(|| {
    let value = std::env::var(VARIABLE).ok()?;
    let [process, slot, socket] = value.split(' ').collect::<Vec<_>>()[..] else { return None };
    let slot = slot.parse::<usize>().ok().filter(|_| process == std::process::id().to_string())?;
    // SAFETY: this very process put the address there, and never frees the slot.
    Some((unsafe { &*(slot as *const Slot) }, socket.into()))
});

pub(crate) fn address() -> Option<&'static str> {
    HOST.as_ref().map(|(_, socket)| &socket[..])
}

pub(crate) fn shared_client() -> Option<&'static Mutex<Client>> {
    // SAFETY: it is null, or the client that `attach` leaked.
    unsafe { HOST.as_ref()?.0.client.load(SeqCst).as_ref() }
}

pub(crate) fn send(kind: &str, content: &str) {
    println!("EVCXR_BEGIN_CONTENT {kind}\n{content}\nEVCXR_END_CONTENT");
}

pub(crate) fn fail(error: &Error) {
    send(FAILURE, &error.0);
}

/// The first thing that a notebook runs.
pub fn attach() {
    let Some((slot, _)) = HOST.as_ref().filter(|_| shared_client().is_none()) else { return };
    slot.client.store(Box::into_raw(Box::default()), SeqCst);
    client().variables.learn_numbers();
    slot.hook.store(hook as Hook as *mut c_void, SeqCst);
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().filter(|place| place.file() == "src/lib.rs");
        let (line, column) = place.map_or((0, 0), |place| (place.line(), place.column()));
        send(PANIC, &format!("{line} {column}\n{}", panic.payload_as_str().unwrap_or("a value that is not text")));
    }));
}

/// The value that Sarek has for a name.
pub fn import<T: FromSarek>(name: &str) -> T {
    let imported = connection::value(&Request::Import(name.into())).map(Value::adopt).and_then(T::from_sarek);
    imported.unwrap_or_else(|error| {
        fail(&error);
        std::panic::resume_unwind(Box::new(()))
    })
}

/// What a Rust variable becomes when Sarek gives its name to something that Rust cannot hold.
#[derive(Debug)]
pub struct RedefinedInSarek;

/// The name under which evcxr stores the runtime for `.await`.
const ASYNC_RUNTIME: &str = "evcxr_tokio_runtime";

/// evcxr's `VariableStore` is a struct of just this.
type Variables = HashMap<String, Box<dyn Any>>;

unsafe extern "C" fn hook(moment: Moment, variables: *mut c_void, names: *const u8, length: usize) {
    let mut none = Variables::new();
    // SAFETY: the runner passes evcxr's store or null, and the bytes of a string, while no cell runs.
    let (variables, names) = unsafe {
        (variables.cast::<Variables>().as_mut().unwrap_or(&mut none), std::slice::from_raw_parts(names, length))
    };
    let is_named = |name: &str| names.split(|byte| *byte == b' ').any(|own| own == name.as_bytes());
    // The user's own `Drop` may panic.
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        act(moment, variables, &is_named).unwrap_or_else(|error| fail(&error));
        let _ = std::io::stdout().flush();
    }));
}

fn act(moment: Moment, variables: &mut Variables, is_named: &dyn Fn(&str) -> bool) -> crate::Result<()> {
    match moment {
        Moment::CellBegins => {
            let mut client = client();
            client.variables.withheld.clear();
            client.queue(&Request::CellBegins)?;
        }
        Moment::Resumed => {
            // Its threads were not copied, and dropping it would wait for them. evcxr makes another.
            std::mem::forget(variables.remove(ASYNC_RUNTIME));
            client().connect(true)?;
        }
        Moment::Lost => variables.retain(|name, _| !is_named(name)),
        Moment::Outdated => {
            // evcxr sees that the type has changed, and tells the user.
            variables.iter_mut().filter(|(name, _)| is_named(name)).for_each(|(_, own)| *own = Box::new(()));
        }
        Moment::Redefined => {
            for (_, variable) in variables.iter().filter(|(name, _)| is_named(name)) {
                let seat = client().variables.as_vector(&**variable);
                seat.inspect(|seat| seat.vacate());
            }
        }
        Moment::CellEnds => {
            send(RAN, "");
            let mut client = client();
            let shared =
                |(name, own): (&String, &Box<dyn Any>)| Some((name.clone(), client.variables.stored_datum(&**own)?));
            let request = Request::CellEnds(variables.iter().filter_map(shared).collect());
            client.call(&request)?;
        }
    }
    Ok(())
}
