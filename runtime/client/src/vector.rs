//! Vectors, and slices of their host copies.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::connection::{self, Handle, client, unexpected};
use crate::seat::{Occupant, Seat};
use crate::system::Mapping;
use crate::wire::{Datum, Reply, Request};
use crate::{Element, Error, FromSarek, Result, Value, sarek_with};

/// A Sarek vector. It moves to a device when a kernel needs it. Making one panics if there is no room.
#[repr(transparent)]
pub struct Vector<T: Element>(Seat, PhantomData<T>);

struct Loan {
    _handle: Handle,
    mapping: Arc<Mapping>,
    start_byte: usize,
    length: usize,
}

/// The host's copy of a vector. While it lives, nothing can change the vector or launch on it.
pub struct Reading<'a, T: Element>(Loan, PhantomData<&'a Vector<T>>);

/// As `Reading`, and nothing else can read the vector either.
pub struct Writing<'a, T: Element>(Reading<'a, T>);

impl Drop for Loan {
    fn drop(&mut self) {
        client().loans -= 1;
    }
}

#[track_caller]
fn or_panic<T>(made: Result<T>) -> T {
    match made {
        Ok(made) => made,
        Err(error) => panic!("{}", error.0.trim_start_matches("error: ")),
    }
}

impl<T: Element> Vector<T> {
    fn seated(occupant: Occupant) -> Vector<T> {
        client().variables.learn_vector(TypeId::of::<Self>());
        Vector(Seat::new(occupant), PhantomData)
    }

    fn allocate(length: usize, on_host: bool) -> Result<Vector<T>> {
        let handle = match connection::value(&Request::NewVector(T::describe(), length as u64, on_host))? {
            Datum::Held(handle) => Arc::new(Handle(handle)),
            other => return Err(unexpected(&other)),
        };
        Ok(Vector::seated(Occupant { handle, element: Some(T::describe), sizes: vec![length as u64], mapping: None }))
    }

    fn borrow(&self, writes: bool) -> Result<Reading<'_, T>> {
        let mut occupant = self.0.occupant();
        let answer = client().call(&Request::Borrow(occupant.handle.0, T::describe(), writes))?;
        let (Reply::Lent(loan, file, start), Some(descriptor)) = answer else { return Err(unexpected(&answer.0)) };
        let (_handle, start_byte, length) = (Handle(loan), start as usize, occupant.length() as usize);
        let mapping = client().mappings.of(file, descriptor, start_byte + length * size_of::<T>());
        let mapping = occupant.mapping.insert(mapping.map_err(Error::new)?).clone();
        client().loans += 1;
        Ok(Reading(Loan { _handle, mapping, start_byte, length }, PhantomData))
    }

    #[track_caller]
    fn assert_present(&self) {
        assert!(self.0.number() != 0, "this vector is gone: Sarek has redefined its name");
    }

    /// It is made on the selected device.
    pub fn try_zeros(length: usize) -> Result<Vector<T>> {
        Vector::allocate(length, false)
    }

    #[track_caller]
    pub fn zeros(length: usize) -> Vector<T> {
        or_panic(Vector::try_zeros(length))
    }

    #[track_caller]
    fn filled(length: usize, fill: impl FnOnce(&mut [T])) -> Vector<T> {
        let vector = or_panic(Vector::allocate(length, true));
        let mut slice = or_panic(vector.write());
        let Loan { mapping, start_byte, .. } = &slice.0.0;
        mapping.populate(*start_byte, length * size_of::<T>());
        fill(&mut slice);
        drop(slice);
        vector
    }

    /// Element `i` is `element(i)`, written in place with no copy.
    #[track_caller]
    pub fn from_fn(length: usize, mut element: impl FnMut(usize) -> T) -> Vector<T> {
        Vector::filled(length, |slice| slice.iter_mut().enumerate().for_each(|(index, own)| *own = element(index)))
    }

    #[track_caller]
    pub fn len(&self) -> usize {
        self.assert_present();
        self.0.length() as usize
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size along each axis. The last axis runs fastest.
    #[track_caller]
    pub fn sizes(&self) -> Vec<usize> {
        self.assert_present();
        self.0.occupant().sizes.iter().map(|size| *size as usize).collect()
    }

    /// The number of axes.
    #[track_caller]
    pub fn rank(&self) -> usize {
        self.sizes().len()
    }

    /// Rows and columns, if there are several axes. All the axes but the last fold into the rows.
    #[track_caller]
    pub fn shape(&self) -> Option<(usize, usize)> {
        match &self.sizes()[..] {
            [] | [_] => None,
            [leading @ .., cols] => Some((leading.iter().product(), *cols)),
        }
    }

    /// The same memory, with these sizes along its axes.
    pub fn view(&self, sizes: &[usize]) -> Result<Vector<T>> {
        let sizes = match sizes {
            [length] => Value::from(*length),
            _ => Value::tuple(sizes.iter().map(|size| Value::from(*size)).collect()),
        };
        sarek_with("Std.view sizes vector", &[("vector", self.into()), ("sizes", sizes)])
    }

    /// The same memory, as a matrix.
    pub fn reshape(&self, rows: usize, cols: usize) -> Result<Vector<T>> {
        self.view(&[rows, cols])
    }

    /// The same memory, at one index of the first axis. It has the other axes.
    pub fn part(&self, index: usize) -> Result<Vector<T>> {
        sarek_with("Std.part index vector", &[("vector", self.into()), ("index", index.into())])
    }

    /// The same memory, from `start` and for `length` elements. It has one axis.
    pub fn sub(&self, start: usize, length: usize) -> Result<Vector<T>> {
        let locals = [("vector", self.into()), ("start", start.into()), ("count", length.into())];
        sarek_with("Std.sub vector start count", &locals)
    }

    /// Waits for queued launches.
    pub fn read(&self) -> Result<Reading<'_, T>> {
        self.borrow(false)
    }

    /// As with a `RefCell`, it is an error while another slice of the vector lives.
    pub fn write(&self) -> Result<Writing<'_, T>> {
        self.borrow(true).map(Writing)
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.read()?.to_vec())
    }

    #[doc(hidden)]
    pub fn evcxr_display(&self) {
        Value::from(self).evcxr_display();
    }
}

impl<T: Element> Reading<'_, T> {
    fn slice(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.0.mapping.start.wrapping_add(self.0.start_byte).cast(), self.0.length)
    }
}

impl<T: Element> Deref for Reading<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: spoc has checked the type and the range, and changes nothing there while the loan lives.
        unsafe { &*self.slice() }
    }
}

impl<T: Element> Deref for Writing<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Element> DerefMut for Writing<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `Reading`, and spoc grants no other loan of this storage.
        unsafe { &mut *self.0.slice() }
    }
}

impl<T: Element + fmt::Debug> fmt::Debug for Reading<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Element> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "<{} vector of {:?}>", T::describe(), self.0.occupant().sizes)
    }
}

/// A copy, made on the selected device.
impl<T: Element> Clone for Vector<T> {
    #[track_caller]
    fn clone(&self) -> Vector<T> {
        or_panic(sarek_with("Std.copy vector", &[("vector", self.into())]))
    }
}

impl<T: Element> From<&[T]> for Vector<T> {
    #[track_caller]
    fn from(elements: &[T]) -> Vector<T> {
        Vector::filled(elements.len(), |slice| slice.copy_from_slice(elements))
    }
}

impl<T: Element> From<Vec<T>> for Vector<T> {
    #[track_caller]
    fn from(elements: Vec<T>) -> Vector<T> {
        Vector::from(&elements[..])
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Vector<T> {
    #[track_caller]
    fn from(elements: [T; N]) -> Vector<T> {
        Vector::from(&elements[..])
    }
}

impl<T: Element> FromIterator<T> for Vector<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Vector<T> {
        Vector::from(Vec::from_iter(elements))
    }
}

impl<T: Element> FromSarek for Vector<T> {
    fn from_sarek(value: Value) -> Result<Vector<T>> {
        Occupant::of(&value, Some(T::describe)).map(Vector::seated)
    }
}

impl<T: Element> From<&Vector<T>> for Value {
    fn from(vector: &Vector<T>) -> Value {
        Value::held(&vector.0.occupant().handle)
    }
}

impl<T: Element> From<&mut Vector<T>> for Value {
    fn from(vector: &mut Vector<T>) -> Value {
        Value::from(&*vector)
    }
}
