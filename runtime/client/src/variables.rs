//! Keeps a running cell's variables and Sarek's names in step. The kernel adds the calls of this module to the cell.
//!
//! A watch knows a variable's address. So a change is found just before Sarek could see it, however it was made and
//! whichever function calls Sarek. A change that Sarek makes is written to that address, or else refused and undone.

use std::any::{Any, TypeId, type_name};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::ThreadId;

use crate::connection::{self, Client, client};
use crate::seat::Seat;
use crate::wire::{Datum, Request};
use crate::{Error, FromSarek, Kernel, Result, Value, Vector, bf16, f16};

/// A number or a record: a type that crosses as a copy.
#[derive(Clone, Copy)]
pub(crate) struct Copied {
    name: &'static str,
    id: TypeId,
    read: unsafe fn(*const ()) -> Datum,
    write: unsafe fn(*mut (), Value) -> Result<()>,
}

impl Copied {
    fn of<T: Copy + FromSarek + Into<Value> + 'static>() -> Copied {
        Copied {
            name: type_name::<T>(),
            id: TypeId::of::<T>(),
            // SAFETY: the caller passes the address of a `T`.
            read: |address| unsafe { address.cast::<T>().read_volatile() }.into().datum,
            // SAFETY: the caller passes the address of a `T` that may be written.
            write: |address, value| T::from_sarek(value).map(|new| unsafe { address.cast::<T>().write_volatile(new) }),
        }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Copied(Copied),
    /// A vector or a kernel.
    Seated,
}

impl Kind {
    /// # Safety
    /// `address` is that of a variable of this kind, which may have been moved.
    unsafe fn read(&self, address: *const ()) -> Datum {
        // SAFETY: that is this function's condition, and a `Vector` or a `Kernel` is a transparent `Seat`.
        unsafe {
            match self {
                Kind::Copied(copied) => (copied.read)(address),
                Kind::Seated => Datum::Held(Seat::number_at(address.cast())),
            }
        }
    }
}

/// What the running statement does with the watched variables. Each field has a bit for each of them.
struct Statement {
    /// It or a later statement uses them.
    needed: AtomicU64,
    /// It or an earlier one may move them.
    moved: AtomicU64,
    /// A reference or a closure may hold them, so the compiler assumes that they do not change.
    borrowed: AtomicU64,
    /// A `&mut` may hold them, so their memory may be out of date.
    borrowed_mutably: AtomicU64,
}

/// Only the cell's own thread writes it.
static RUNNING: Statement = Statement {
    needed: AtomicU64::new(0),
    moved: AtomicU64::new(0),
    borrowed: AtomicU64::new(0),
    borrowed_mutably: AtomicU64::new(0),
};

#[derive(Clone)]
struct Watch {
    name: &'static str,
    address: usize,
    kind: Kind,
    is_mutable: bool,
    /// What it held when the two sides last agreed.
    agreed: Datum,
    bit: u64,
    /// Each cell has its own `RUNNING`, and Sarek may be called by the code of an earlier one.
    running: &'static Statement,
    thread: ThreadId,
}

#[derive(Default)]
pub(crate) struct Variables {
    watches: Vec<Watch>,
    /// The numbers and records that Sarek has been told not to use.
    pub withheld: Vec<String>,
    copied_types: Vec<Copied>,
    /// Each `Vector<T>` that has been made.
    vector_types: Vec<TypeId>,
}

impl Variables {
    pub fn learn_numbers(&mut self) {
        macro_rules! learn {
            ($($ty:ty),*) => { self.copied_types.extend([$(Copied::of::<$ty>()),*]) };
        }
        learn!(bool, u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, f16, bf16, f32, f64);
    }

    pub fn learn_vector(&mut self, ty: TypeId) {
        self.vector_types.extend((!self.vector_types.contains(&ty)).then_some(ty));
    }

    /// A type's name needs no `'static`, as its id would.
    fn kind_named(&self, ty: &str) -> Option<Kind> {
        let is_seated =
            ty == type_name::<Kernel>() || ty.starts_with(type_name::<Vector<u8>>().trim_end_matches("u8>"));
        let copied = || self.copied_types.iter().rfind(|own| own.name == ty).copied().map(Kind::Copied);
        is_seated.then_some(Kind::Seated).or_else(copied)
    }

    pub fn as_vector<'a>(&self, variable: &'a dyn Any) -> Option<&'a Seat> {
        // SAFETY: every `Vector` is a transparent `Seat`.
        self.vector_types.contains(&variable.type_id()).then(|| unsafe { &*std::ptr::from_ref(variable).cast() })
    }

    /// What Sarek sees of a variable that has outlived its cell.
    pub fn stored_datum(&self, variable: &dyn Any) -> Option<Datum> {
        let kind = match self.copied_types.iter().find(|own| own.id == variable.type_id()) {
            Some(copied) => Kind::Copied(*copied),
            None if variable.is::<Kernel>() || self.as_vector(variable).is_some() => Kind::Seated,
            None => return None,
        };
        // SAFETY: the variable has the type of its id.
        Some(unsafe { kind.read(std::ptr::from_ref(variable).cast()) }).filter(|datum| *datum != Datum::Held(0))
    }
}

impl Watch {
    fn is_in(&self, set: &AtomicU64) -> bool {
        set.load(Relaxed) & self.bit != 0
    }

    fn is_withheld(&self) -> bool {
        matches!(self.kind, Kind::Copied(_)) && self.is_in(&self.running.borrowed_mutably)
    }

    fn read(&self) -> Datum {
        // SAFETY: a watch ends before its variable's scope does.
        unsafe { self.kind.read(self.address as *const ()) }
    }

    /// The request that tells Sarek of a change, if there has been one.
    fn news(&mut self) -> Option<Request> {
        let now = Some(self.read()).filter(|now| !now.is_same(&self.agreed))?;
        self.agreed = now.clone();
        Some(Request::Assign(self.name.into(), now))
    }

    /// Gives the variable the value that Sarek now has for its name, or says why that cannot be.
    fn follow(&self) -> std::result::Result<(), String> {
        let latest = || connection::value(&Request::Latest(self.name.into())).map(Value::adopt);
        match self.kind {
            _ if self.thread != std::thread::current().id() => Err("it belongs to another thread".into()),
            Kind::Seated if self.is_in(&self.running.moved) => Err("the cell may have moved it".into()),
            Kind::Seated => {
                // SAFETY: the variable is in scope and has not been moved, and a seat may change while it is borrowed.
                let seat = unsafe { &*(self.address as *const Seat) };
                latest().and_then(|value| seat.offer(&value)).unwrap_or_else(|_| seat.vacate());
                Ok(())
            }
            Kind::Copied(_) if !self.is_mutable => Err("Rust did not declare it with `let mut`".into()),
            Kind::Copied(_) if self.is_in(&self.running.borrowed) => Err("a closure or a reference holds it".into()),
            Kind::Copied(copied) => {
                // SAFETY: the address came from `&raw mut`, on this thread, and no reference to the variable is in use.
                let written = latest().and_then(|value| unsafe { (copied.write)(self.address as *mut (), value) });
                let ty = copied.name.rsplit("::").next().unwrap_or_default();
                written.map_err(|_| format!("the new value does not fit Rust's `{ty}`"))
            }
        }
    }
}

impl Client {
    /// Tells Sarek what has changed. It must come before each request that can read a top-level name.
    pub(crate) fn share_changes(&mut self) -> Result<()> {
        let Variables { watches, withheld, .. } = &mut self.variables;
        let mut news = vec![];
        for watch in watches.iter_mut().filter(|watch| !watch.is_withheld()) {
            news.extend(watch.news());
        }
        let now_withheld = || watches.iter().filter(|watch| watch.is_withheld()).map(|watch| watch.name);
        if !now_withheld().eq(withheld.iter().map(String::as_str)) {
            *withheld = now_withheld().map(String::from).collect();
            news.push(Request::Withhold(withheld.clone()));
        }
        news.iter().try_for_each(|request| self.queue(request))
    }
}

/// Brings up to date the variables whose names Sarek has changed. One that the cell has finished with is left for the
/// next cell to import.
pub(crate) fn follow_sarek(changed: &[String]) -> Result<()> {
    let mut outcome = Ok(());
    for name in changed {
        let is_due = |watch: &&Watch| watch.name == name && watch.is_in(&watch.running.needed);
        let Some(watch) = client().variables.watches.iter().find(is_due).cloned() else { continue };
        let (followed, mut client) = (watch.follow(), client());
        if let Err(why) = followed {
            client.queue(&Request::Revert(name.clone()))?;
            outcome = outcome.and(Err(Error::new(format_args!(
                "Sarek cannot change `{name}` while this Rust cell still uses it: {why}\n  \
                 = `{name}` keeps its value on both sides; use another name, or change it in a cell of its own"
            ))));
        } else if let Some(own) = client.variables.watches.iter_mut().find(|own| own.address == watch.address) {
            own.agreed = own.read();
            let request = Request::Followed(name.clone(), own.agreed.clone());
            client.queue(&request)?;
        }
    }
    outcome
}

/// Makes the variables of a record's type cross, as numbers do.
pub fn share_type<T: crate::Element>() {
    let known = &mut client().variables.copied_types;
    known.extend(known.iter().all(|own| own.id != TypeId::of::<T>()).then(Copied::of::<T>));
}

/// After a `let`: Sarek's name now stands for this variable, or for nothing if its type does not cross.
pub fn publish<T>(name: &str, variable: &T) {
    // SAFETY: the pointer is to a `T`.
    unsafe { publish_at(name, type_name::<T>(), std::ptr::from_ref(variable).cast()) }
}

unsafe fn publish_at(name: &str, ty: &str, address: *const ()) {
    let Some(kind) = client().variables.kind_named(ty) else { return unbind(name) };
    // SAFETY: the variable has the type named.
    let datum = unsafe { kind.read(address) };
    bind(name, &Request::Publish(name.into(), datum));
}

/// After a `let` that gives Sarek no value.
pub fn unbind(name: &str) {
    bind(name, &Request::Unbind(name.into()));
}

fn bind(name: &str, request: &Request) {
    let mut client = client();
    client.variables.watches.retain(|shadowed| shadowed.name != name);
    // With spoc gone, the next call that matters says so.
    let _ = client.queue(request);
}

/// Ends a watch when it is dropped.
pub struct Watching(Option<usize>);

/// # Safety
/// The result is dropped before the variable's scope ends. If `is_mutable`, the pointer came from `&raw mut`.
pub unsafe fn watch<T>(name: &'static str, variable: *const T, is_mutable: bool, bit: u64) -> Watching {
    // SAFETY: the conditions are the same.
    unsafe { watch_at(name, type_name::<T>(), variable.cast(), is_mutable, bit) }
}

unsafe fn watch_at(name: &'static str, ty: &str, address: *const (), is_mutable: bool, bit: u64) -> Watching {
    let variables = &mut client().variables;
    let Some(kind) = variables.kind_named(ty) else { return Watching(None) };
    // SAFETY: the variable has the type named.
    let (agreed, address, thread) = (unsafe { kind.read(address) }, address as usize, std::thread::current().id());
    variables.watches.push(Watch { name, address, kind, is_mutable, agreed, bit, running: &RUNNING, thread });
    Watching(Some(address))
}

impl Drop for Watching {
    /// A cell that fails loses its new variables, so Sarek is told their last values here.
    fn drop(&mut self) {
        let mut client = client();
        let watches = &mut client.variables.watches;
        let place = watches.iter().position(|watch| Some(watch.address) == self.0);
        if let Some(request) = place.and_then(|place| watches.remove(place).news()) {
            let _ = client.queue(&request);
        }
    }
}

/// Watches a variable until the cell ends. It is a macro because evcxr would store the variable of a plain `let`.
#[doc(hidden)]
#[macro_export]
macro_rules! watch {
    (mut $name:ident, $bit:literal) => {
        // SAFETY: `_watching` is declared after the variable, so it is dropped first.
        let _watching = unsafe { $crate::variables::watch(stringify!($name), &raw mut $name, true, $bit) };
    };
    ($name:ident, $bit:literal) => {
        // SAFETY: `_watching` is declared after the variable, so it is dropped first.
        let _watching = unsafe { $crate::variables::watch(stringify!($name), &raw const $name, false, $bit) };
    };
}

/// Before a statement at the top of the cell. The arguments are the fields of `Statement`.
pub fn begin_statement(needed: u64, moved: u64, borrowed: u64, borrowed_mutably: u64) {
    RUNNING.needed.store(needed, Relaxed);
    RUNNING.moved.store(moved, Relaxed);
    RUNNING.borrowed.store(borrowed, Relaxed);
    RUNNING.borrowed_mutably.store(borrowed_mutably, Relaxed);
}

/// Lives for as long as an inner statement that borrows variables, and holds the sets from before it.
pub struct Borrowing([u64; 2]);

impl Borrowing {
    #[inline]
    pub fn begin(borrowed: u64, borrowed_mutably: u64) -> Borrowing {
        let before = [RUNNING.borrowed.load(Relaxed), RUNNING.borrowed_mutably.load(Relaxed)];
        RUNNING.borrowed.store(before[0] | borrowed, Relaxed);
        RUNNING.borrowed_mutably.store(before[1] | borrowed_mutably, Relaxed);
        Borrowing(before)
    }

    #[inline]
    pub fn end(self) {}
}

impl Drop for Borrowing {
    #[inline]
    fn drop(&mut self) {
        RUNNING.borrowed.store(self.0[0], Relaxed);
        RUNNING.borrowed_mutably.store(self.0[1], Relaxed);
    }
}

/// After an assignment in a closure, which could otherwise keep the new value in a register.
#[inline]
pub fn write_back<T: ?Sized>(variable: *const T) {
    std::hint::black_box(variable);
}
