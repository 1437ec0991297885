//! Lending Python's arrays to the guest. `_arrays.py` knows each library; this keeps track of the loans, and has a
//! short cut for PyTorch's tensors.

use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::{ffi, intern};
use sarek::limits::AXES;
use sarek::{ScalarType, Sizes};
use spoc_magics::guest::{Array, Datum, ElementType, Lease, Stream};
use spoc_runtime::{Address, Side};

use crate::dlpack::{self, Exchange};
use crate::{bridge, convert, queued};

/// CUDA's handle for the default stream, which PyTorch and CuPy call 0.
const DEFAULT_STREAM: u64 = 1;

/// PyTorch's class of tensors and its functions in C, once a tensor has been seen.
static TORCH: OnceLock<(Py<PyAny>, &'static Exchange)> = OnceLock::new();
/// Digests of the address and size of tensors that `_arrays.py` has found sound.
static SOUND: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
/// The leases that have outlived their requests.
static KEPT: Mutex<Vec<Weak<Lease>>> = Mutex::new(vec![]);
/// What leases have let go of. Freeing an object may run any code, so that waits until the guest is unlocked.
static LET_GO: Mutex<Vec<Py<PyAny>>> = Mutex::new(vec![]);
static HAS_SHARED_A_GPU: AtomicBool = AtomicBool::new(false);

/// What a lease keeps alive.
struct Keeper {
    /// A tensor, or else a `Borrowed`.
    object: ManuallyDrop<Py<PyAny>>,
    /// Is there for a tensor.
    digest: Option<u64>,
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        LET_GO.lock().push(unsafe { ManuallyDrop::take(&mut self.object) });
    }
}

fn keeper(lease: &Lease) -> &Keeper {
    lease.keeper.downcast_ref().expect("every lease is made here")
}

fn let_go(py: Python) {
    while let Some(object) = { LET_GO.lock().pop() } {
        object.drop_ref(py);
    }
}

/// For a thread that may not have the GIL.
pub fn let_go_soon() {
    extern "C" fn now(_: *mut c_void) -> c_int {
        Python::attach(let_go);
        0
    }
    if !LET_GO.lock().is_empty() {
        // SAFETY: this needs no GIL. If Python's queue is full, the next request lets go instead.
        unsafe { ffi::Py_AddPendingCall(Some(now), std::ptr::null_mut()) };
    }
}

pub fn gpu_of(side: Side) -> Option<usize> {
    if let Side::Cuda(index) = side { Some(index) } else { None }
}

pub fn note_shared(side: Side) {
    if side != Side::Host {
        HAS_SHARED_A_GPU.store(true, Relaxed);
    }
}

/// What one request has been given.
#[derive(Default)]
pub struct Context {
    leases: Vec<Arc<Lease>>,
    /// The leases after this many are from earlier requests.
    own_leases: Option<usize>,
    handles: Vec<Py<PyAny>>,
    /// The first array, and where it is.
    pub first: Option<(Py<PyAny>, Side)>,
    stream: Option<Stream>,
    /// Some array is in use on another stream, or its library has no stream that work can join.
    has_other_streams: bool,
    unordered: Vec<Py<PyAny>>,
    pub are_leases_checked: bool,
    is_read_only: bool,
    sink: Option<Py<PyAny>>,
}

struct DenseTensor {
    address: Address,
    ty: ScalarType,
    sizes: Sizes,
    stream: Option<Stream>,
}

impl DenseTensor {
    /// `None` unless the object is a dense tensor of real numbers, on a device that Sarek has.
    fn of(object: &Bound<PyAny>) -> Option<DenseTensor> {
        let (class, exchange) = TORCH.get()?;
        let mut tensor = MaybeUninit::uninit();
        // SAFETY: the object is of the class that these functions are for, and they fill the result unless they fail.
        let tensor = unsafe {
            (ffi::PyObject_TypeCheck(object.as_ptr(), class.as_ptr().cast()) != 0).then_some(())?;
            if exchange.describe?(object.as_ptr(), tensor.as_mut_ptr()) != 0 {
                return PyErr::take(object.py()).and(None);
            }
            tensor.assume_init()
        };
        let (mut axes, shape) = ([0; AXES], tensor.shape());
        axes.iter_mut().zip(shape).for_each(|(axis, size)| *axis = *size as u64);
        let sizes = Sizes::new(axes.get(..shape.len()).filter(|own| !own.is_empty() && tensor.is_dense())?).ok()?;
        let (device, mut handle) = (tensor.device_id as usize, 0);
        let (side, stream) = match tensor.device_type {
            dlpack::HOST => (Side::Host, None),
            // SAFETY: as above.
            dlpack::CUDA if unsafe { (exchange.current_stream)(dlpack::CUDA, tensor.device_id, &mut handle) } == 0 => {
                (Side::Cuda(device), Some(Stream { device, handle: handle.max(DEFAULT_STREAM), lasts: true }))
            }
            _ => return PyErr::take(object.py()).and(None),
        };
        Some(DenseTensor {
            address: Address { side, start: tensor.address(), is_writable: true },
            ty: tensor.scalar_type()?,
            sizes,
            stream,
        })
    }

    fn digest(&self) -> u64 {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        (self.address.start.wrapping_mul(ODD) ^ self.sizes.length())
            .wrapping_mul(ODD)
            .wrapping_add(self.ty.bytes() as u64)
    }

    fn record(&self) -> &'static AtomicU64 {
        &SOUND[(self.digest() >> 40) as usize % SOUND.len()]
    }
}

/// The short cut, for a tensor like one that has gone the long way.
pub fn known_tensor(object: &Bound<PyAny>, context: &mut Context) -> PyResult<Option<Datum>> {
    let is_sound = |own: &DenseTensor| own.record().load(Relaxed) == own.digest() && context.can_join(own.stream);
    let Some(tensor) = DenseTensor::of(object).filter(is_sound) else { return Ok(None) };
    context.stream = context.stream.or(tensor.stream);
    let keeper = Keeper { object: ManuallyDrop::new(object.clone().unbind()), digest: Some(tensor.digest()) };
    Ok(Some(context.lend(object, keeper, tensor.address, ElementType::Scalar(tensor.ty), tensor.sizes)))
}

fn learn_torch(class: Bound<PyAny>) {
    let Ok(capsule) = class.getattr("__dlpack_c_exchange_api__") else { return };
    // SAFETY: a capsule of this name holds a table that lasts as long as the process, and starts with its version.
    match unsafe {
        ffi::PyCapsule_GetPointer(capsule.as_ptr(), c"dlpack_exchange_api".as_ptr()).cast::<Exchange>().as_ref()
    } {
        Some(exchange) if exchange.version[0] == 1 => _ = TORCH.set((class.unbind(), exchange)),
        _ => drop(PyErr::take(class.py())),
    }
}

/// The long way, for an array that `_arrays.py` has made a `Borrowed` of.
pub fn borrowed(object: &Bound<PyAny>, context: &mut Context) -> PyResult<Datum> {
    let py = object.py();
    let (source, start, gpu, shape, element, is_writable, torch): (
        Bound<PyAny>,
        _,
        Option<_>,
        Vec<u64>,
        Bound<PyAny>,
        _,
        Option<_>,
    ) = object.call_method0(intern!(py, "describe"))?.extract()?;
    let (element, sizes) =
        (convert::element_type(&element)?, Sizes::new(&shape).map_err(|why| convert::refusal(py, why))?);
    let address = Address { side: gpu.map_or(Side::Host, Side::Cuda), start, is_writable };
    note_shared(address.side);
    torch.filter(|_| TORCH.get().is_none()).into_iter().for_each(learn_torch);
    if let Some(tensor) = DenseTensor::of(&source).filter(|own| own.address == address && sizes.length() > 0) {
        tensor.record().store(tensor.digest(), Relaxed);
        if let Some(datum) = known_tensor(&source, context)? {
            return Ok(datum);
        }
    }
    context.join(object)?;
    Ok(context.lend(
        &source,
        Keeper { object: ManuallyDrop::new(object.clone().unbind()), digest: None },
        address,
        element,
        sizes,
    ))
}

impl Context {
    pub fn read_only() -> Context {
        let mut context = Context::default();
        context.is_read_only = true;
        context
    }

    pub fn showing_in(sink: Py<PyAny>) -> Context {
        let mut context = Context::default();
        context.sink = Some(sink);
        context
    }

    pub fn sink<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.sink.as_ref().map_or_else(|| bridge(py, "Outputs")?.call0(), |own| Ok(own.bind(py).clone()))
    }

    /// Keeps a handle from being dropped by another thread during the request.
    pub fn hold(&mut self, object: &Bound<PyAny>, handle: u64) -> Datum {
        self.handles.push(object.clone().unbind());
        Datum::Held(handle)
    }

    fn lend(
        &mut self,
        source: &Bound<PyAny>,
        keeper: Keeper,
        mut address: Address,
        element: ElementType,
        sizes: Sizes,
    ) -> Datum {
        address.is_writable &= !self.is_read_only;
        self.first.get_or_insert_with(|| (source.clone().unbind(), address.side));
        let lease = Lease { keeper: Box::new(keeper), is_revoked: false.into(), is_written: false.into() };
        let lease = self.leases.push_mut(Arc::new(lease)).clone();
        // SAFETY: the keeper holds the array, and `check_leases` revokes the lease if that no longer has this memory.
        Datum::Array(Box::new(unsafe { Array::new(address, element, sizes, lease) }))
    }

    fn can_join(&self, stream: Option<Stream>) -> bool {
        self.stream.zip(stream).is_none_or(|(own, other)| own == other)
    }

    /// Takes a `Borrowed`'s stream as the request's, or else waits for it.
    fn join(&mut self, borrowed: &Bound<PyAny>) -> PyResult<()> {
        let py = borrowed.py();
        let Some((stream, is_ordered)) = stream_in(&borrowed.call_method0(intern!(py, "stream"))?)? else {
            return Ok(());
        };
        self.unordered.extend((!is_ordered).then(|| borrowed.clone().unbind()));
        if self.can_join(Some(stream)) {
            self.stream = Some(stream);
            return Ok(());
        }
        self.has_other_streams = true;
        borrowed.call_method0("synchronise").map(drop)
    }

    /// With no array on a GPU, it is the stream on which Python may be using vectors that it has been given.
    pub fn stream(&mut self, py: Python) -> PyResult<Option<Stream>> {
        if self.stream.is_none() && HAS_SHARED_A_GPU.load(Relaxed) && !crate::gate::is_a_child() {
            return Ok(stream_in(&bridge(py, "current_stream")?.call0()?)?.map(|(stream, _)| stream));
        }
        Ok(self.stream)
    }

    /// Whether the request must wait for its work, or must not. With `None`, it waits if the work could fail.
    pub fn waits(&mut self, is_queued: bool) -> Option<bool> {
        if self.has_other_streams || !is_queued && !self.unordered.is_empty() {
            return Some(true);
        }
        is_queued.then(|| queued::keep(self.unordered.drain(..))).map(|()| false)
    }

    /// Looks at each array that Sarek has kept, which Python may have changed, resized or freed.
    pub fn check_leases(&mut self, py: Python) -> PyResult<()> {
        let kept: Vec<_> = {
            let mut kept = KEPT.lock();
            kept.retain(|lease| lease.strong_count() > 0);
            kept.iter().filter_map(Weak::upgrade).filter(|lease| !lease.is_revoked.load(Relaxed)).collect()
        };
        (self.are_leases_checked, self.own_leases) = (true, self.own_leases.or(Some(self.leases.len())));
        for lease in kept {
            let Keeper { object, digest } = keeper(&lease);
            let object = object.bind(py);
            let is_sound = match digest.map(|digest| DenseTensor::of(object).filter(|own| own.digest() == digest)) {
                Some(Some(tensor)) if self.can_join(tensor.stream) => {
                    self.stream = self.stream.or(tensor.stream);
                    true
                }
                Some(Some(_)) => self.join(&bridge(py, "plain")?.call1((object,))?).map(|()| true)?,
                Some(None) => false,
                None => object.call_method0(intern!(py, "refresh"))?.extract()? && self.join(object).map(|()| true)?,
            };
            lease.is_revoked.store(!is_sound, Relaxed);
            self.leases.push(lease);
        }
        Ok(())
    }

    /// Once the guest has done its work: writes strided arrays back.
    pub fn settle(&mut self, py: Python) -> PyResult<()> {
        for lease in self.leases.iter().filter(|lease| lease.is_written.swap(false, Relaxed)) {
            if let Keeper { object, digest: None } = keeper(lease) {
                object.call_method0(py, intern!(py, "write_back"))?;
            }
        }
        Ok(())
    }
}

/// Notes the arrays that Sarek has kept. The data that were made with it should be dropped first.
impl Drop for Context {
    fn drop(&mut self) {
        let own = self.leases.iter().take(self.own_leases.unwrap_or(usize::MAX));
        own.filter(|lease| Arc::strong_count(lease) > 1).for_each(|lease| KEPT.lock().push(Arc::downgrade(lease)));
        self.leases.clear();
        Python::attach(let_go);
    }
}

/// Reads a `Stream` of `_streams.py`. Also gives whether its library orders all its work on it.
fn stream_in(object: &Bound<PyAny>) -> PyResult<Option<(Stream, bool)>> {
    let parts: Option<(usize, u64, bool, bool)> = object.extract()?;
    Ok(parts.map(|(device, handle, lasts, is_ordered)| {
        (Stream { device, handle: handle.max(DEFAULT_STREAM), lasts }, is_ordered)
    }))
}
