//! Kernels, and their launches.

use std::any::type_name;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::connection::{self, client};
use crate::seat::{Occupant, Seat};
use crate::wire::{Datum, Field, Reply, Request};
use crate::{Element, FromSarek, Result, Value, Vector};

const MOST_LAUNCHES_REMEMBERED: usize = 64;

/// A kernel in Sarek, CUDA C or OpenCL C. It follows the current definitions of the names that it uses.
#[repr(transparent)]
pub struct Kernel(Seat);

impl Clone for Kernel {
    fn clone(&self) -> Kernel {
        Kernel(Seat::new(self.0.occupant().clone()))
    }
}

/// A kernel with the sizes for a launch, which are as the labels of Sarek's `run`.
#[derive(Clone, Debug)]
pub struct Launch {
    kernel: Kernel,
    labels: Vec<(&'static str, Value)>,
}

/// A tuple of numbers, records, and references to vectors; or one such thing alone.
pub trait Arguments {
    fn into_values(self) -> Vec<Value>;
}

/// A size, or a tuple of two or three.
pub trait Extent: Into<Value> {}

macro_rules! extents {
    ($($ty:ty),*) => { $(impl Extent for $ty {})* };
}
extents!(i32, i64, u32, u64, usize);
impl<X: Extent, Y: Extent> Extent for (X, Y) {}
impl<X: Extent, Y: Extent, Z: Extent> Extent for (X, Y, Z) {}

macro_rules! arguments {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Value>, $($rest: Into<Value>),*> Arguments for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn into_values(self) -> Vec<Value> {
                let ($first, $($rest),*) = self;
                vec![$first.into(), $($rest.into()),*]
            }
        }
        arguments!($($rest)*);
    };
}
arguments!(A B C D E F G H I J K L M N O P);

impl Arguments for () {
    fn into_values(self) -> Vec<Value> {
        vec![self.into()]
    }
}

impl<T: Element> Arguments for &Vector<T> {
    fn into_values(self) -> Vec<Value> {
        vec![self.into()]
    }
}

impl Arguments for Vec<Value> {
    fn into_values(self) -> Vec<Value> {
        self
    }
}

macro_rules! labels {
    ($($(#[$about:meta])* $name:ident: $ty:ty;)*) => {
        impl Kernel {$(
            $(#[$about])*
            pub fn $name(&self, $name: $ty) -> Launch {
                Launch { kernel: self.clone(), labels: vec![] }.$name($name)
            }
        )*}

        impl Launch {$(
            $(#[$about])*
            pub fn $name(mut self, $name: $ty) -> Launch {
                self.labels.retain(|(own, _)| *own != stringify!($name));
                self.labels.push((stringify!($name), $name.into()));
                self
            }
        )*}
    };
}

labels! {
    /// So many threads, rounded up to whole blocks. The default is the first vector's length.
    threads: impl Extent;
    /// So many blocks.
    grid: impl Extent;
    /// So many threads in a block.
    block: impl Extent;
    /// A matrix's columns along x, and its rows along y.
    over: &Vector<impl Element>;
    /// With `over`, a block for each tile of so many rows and columns.
    tile: (i32, i32);
    /// For a kernel on tiles, so many warps in a block.
    warps: i32;
    /// For a kernel on tiles, so many trips' loads in shared memory.
    stages: i32;
    /// So many bytes for CUDA C's `extern __shared__`.
    shared: usize;
}

impl Kernel {
    /// Queues a launch. Types are checked at once; a fault is told by a later call.
    pub fn run<A: Arguments>(&self, arguments: A) -> Result<()> {
        self.launch(&[], &arguments.into_values(), type_name::<A>())
    }

    fn launch(&self, labels: &[(&'static str, Value)], arguments: &[Value], types: &str) -> Result<()> {
        let labels: Vec<_> = labels.iter().map(|(name, value)| (name.to_string(), value.datum.clone())).collect();
        let (kernel, mut hasher, mut sizes) = (self.0.number(), DefaultHasher::new(), vec![]);
        labels.put(&mut sizes);
        (kernel, types, sizes).hash(&mut hasher);
        let (mut client, signature) = (client(), hasher.finish());
        let accepted = client.accepted.iter().find(|(own, _)| *own == signature).copied();
        if accepted.is_none_or(|(_, uses_variables)| uses_variables) {
            client.share_changes()?;
        }
        // A `Value` may hold another type each time.
        let is_known = accepted.is_some() && !types.contains(type_name::<Value>());
        let waits = client.loans > 0 || client.has_failed() || !client.variables.withheld.is_empty() || !is_known;
        let arguments: Vec<Datum> = arguments.iter().map(|value| value.datum.clone()).collect();
        let request = Request::Launch(kernel, arguments, labels, waits);
        if !waits {
            return client.queue(&request);
        }
        let uses_variables = client.call(&request)?.0 != Reply::Value(Datum::Bool(false));
        client.accepted.truncate(MOST_LAUNCHES_REMEMBERED);
        client.accepted.insert(0, (signature, uses_variables));
        Ok(())
    }
}

impl Launch {
    /// As `Kernel::run`.
    pub fn run<A: Arguments>(&self, arguments: A) -> Result<()> {
        self.kernel.launch(&self.labels, &arguments.into_values(), type_name::<A>())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match connection::ask(&Request::Describe(self.0.number())) {
            Ok(Reply::Kernel(description)) => f.write_str(&description),
            _ => f.write_str("<kernel>"),
        }
    }
}

impl FromSarek for Kernel {
    fn from_sarek(value: Value) -> Result<Kernel> {
        Occupant::of(&value, None).map(Seat::new).map(Kernel)
    }
}

impl From<&Kernel> for Value {
    fn from(kernel: &Kernel) -> Value {
        Value::held(&kernel.0.occupant().handle)
    }
}
