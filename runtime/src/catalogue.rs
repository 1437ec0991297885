//! Finding devices, and picking one by name.

use std::rc::Rc;

use crate::link::{Broken, Link};
use crate::protocol::{Answer, Command, Failure};
use crate::{DeviceInfo, Error, Hosting, Interrupt, Kind};

/// A back end's devices, or why it has none and how to get it.
type Found = Result<Vec<Rc<DeviceInfo>>, String>;

#[derive(Default)]
struct Search {
    /// The worker that was asked. It has the driver loaded, so it goes on to serve the first device opened.
    worker: Option<Link>,
    found: Option<Found>,
    /// It has a driver, which failed.
    is_broken: bool,
}

pub struct Catalogue {
    hosting: Hosting,
    interrupt: Interrupt,
    searches: [Search; 3],
    isolated: Vec<Rc<DeviceInfo>>,
    /// With its worker, until that is needed.
    cluster: Option<(Rc<DeviceInfo>, Option<Link>)>,
}

fn no_cluster() -> Error {
    Error::Refused("no cluster is running; start one with `%cluster start -n 4`, or run `spoc` under `mpirun`".into())
}

impl Catalogue {
    pub(crate) fn new(hosting: Hosting, interrupt: &Interrupt) -> Catalogue {
        Catalogue {
            hosting,
            interrupt: interrupt.clone(),
            searches: Default::default(),
            isolated: vec![],
            cluster: None,
        }
    }

    /// Starts an executor that has loaded no driver yet. With no kind, it is for work that may have to be killed.
    pub(crate) fn new_link(&self, kind: Option<Kind>) -> Result<Link, Error> {
        Ok(Link::open(self.hosting.is_in_process(kind), &self.interrupt)?)
    }

    pub(crate) fn is_in_process(&self, device: &DeviceInfo) -> bool {
        self.hosting.is_in_process(Some(device.kind).filter(|_| !device.is_isolated))
    }

    /// The device on which to run code that nothing checks. A fault there would spoil every use of CUDA in its process,
    /// so for a GPU that the caller shares, this is a worker with a context and copies of its own.
    pub fn isolated(&mut self, device: &Rc<DeviceInfo>) -> Rc<DeviceInfo> {
        if self.hosting != Hosting::Embedded || device.kind != Kind::Cuda {
            return device.clone();
        }
        let known = self.isolated.iter().find(|own| own.index == device.index).cloned();
        known.unwrap_or_else(|| {
            self.isolated.push_mut(Rc::new(DeviceInfo { is_isolated: true, ..(**device).clone() })).clone()
        })
    }

    pub fn cluster(&self) -> Option<&Rc<DeviceInfo>> {
        self.cluster.as_ref().map(|(device, _)| device)
    }

    pub(crate) fn add_cluster(&mut self, device: Rc<DeviceInfo>, worker: Link) {
        self.cluster = Some((device, Some(worker)));
    }

    pub(crate) fn remove_cluster(&mut self) {
        self.cluster = None;
    }

    pub(crate) fn forget_links(&mut self) {
        self.remove_cluster();
        self.searches.iter_mut().for_each(|search| std::mem::forget(search.worker.take()));
    }

    /// Starts looking in the background.
    pub fn start(&mut self, kind: Kind) -> Result<(), Error> {
        if let Search { worker: None, found: None, .. } = self.searches[kind as usize] {
            let link = self.new_link(Some(kind))?;
            // A worker that cannot be reached is reported when its answer is read.
            let _ = self.searches[kind as usize].worker.insert(link).send(Command::List(kind), None);
        }
        Ok(())
    }

    pub fn of_kind(&mut self, kind: Kind) -> Result<Found, Error> {
        self.start(kind)?;
        let search = &mut self.searches[kind as usize];
        if let Some(mut worker) = search.worker.take_if(|_| search.found.is_none()) {
            let reply = worker.receive();
            search.is_broken = !matches!(reply, Ok(Ok(_)));
            search.found = Some(match reply {
                Ok(Ok(Answer::Devices(devices))) => {
                    search.worker = Some(worker).filter(|worker| worker.stops == 0);
                    Ok(devices.into_iter().map(Rc::new).collect())
                }
                Ok(Ok(Answer::NoDevices(why)) | Err(Failure::Refused(why) | Failure::Fatal(why))) => Err(why),
                Ok(other) => Err(format!("its driver gave no list of devices: {other:?}")),
                Err(Broken::Ended(cause)) => Err(format!("its driver failed while listing devices: {cause}")),
                Err(Broken::Unresponsive) => return Err(Error::interrupted()),
            });
        }
        Ok(search.found.clone().unwrap_or(Ok(vec![])))
    }

    /// A device's number is its place in this list.
    pub fn all(&mut self) -> Result<Vec<Rc<DeviceInfo>>, Error> {
        Kind::ALL.into_iter().try_for_each(|kind| self.start(kind))?;
        let mut devices = vec![];
        for kind in Kind::ALL {
            devices.extend(self.of_kind(kind)?.unwrap_or_default());
        }
        Ok(devices.into_iter().chain(self.cluster().cloned()).collect())
    }

    /// The first CUDA device, else the first OpenCL GPU, else the built-in CPU. With it comes a warning for each driver
    /// that failed, since its GPU is probably the one that the user expects.
    pub fn best(&mut self) -> Result<(Rc<DeviceInfo>, Vec<String>), Error> {
        let mut failures = vec![];
        for kind in Kind::ALL {
            match self.of_kind(kind)? {
                Err(why) => failures.extend(self.searches[kind as usize].is_broken.then_some((kind.name(), why))),
                Ok(devices) => {
                    let Some(best) = devices.into_iter().find(|own| own.is_gpu || kind == Kind::Cpu) else { continue };
                    let warning = |(kind, why)| format!("using {}, since there is no {kind} device: {why}", best.name);
                    return Ok((best.clone(), failures.into_iter().map(warning).collect()));
                }
            }
        }
        self.find(Kind::Cpu.name()).map(|cpu| (cpu, vec![]))
    }

    /// By number, by kind, as `cuda:1`, or by part of a name.
    pub fn find(&mut self, selector: &str) -> Result<Rc<DeviceInfo>, Error> {
        if Kind::is_a_cluster(selector) {
            return self.cluster().cloned().ok_or_else(no_cluster);
        }
        let wanted = selector.trim().to_lowercase();
        let (stem, index) = wanted.split_once(':').unwrap_or((&wanted, "0"));
        let found = if let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.name() == stem) {
            let devices =
                self.of_kind(kind)?.map_err(|why| Error::Refused(format!("there is no {stem} device: {why}")))?;
            index.parse().ok().and_then(|index: usize| devices.get(index).cloned())
        } else {
            let all = self.all()?;
            let by_name = || all.iter().find(|device| device.name.to_lowercase().contains(&wanted));
            // One digit is a number; more may be a model, such as 4090.
            let by_number = wanted.parse().ok().and_then(|number: usize| all.get(number));
            by_number.or_else(|| by_name().filter(|_| wanted.len() > 1)).cloned()
        };
        let Some(device) = found else {
            let all = self.all()?;
            let listed =
                all.iter().enumerate().map(|(n, device)| format!("{n} or {} ({})", device.selector(), device.name));
            let listed = listed.collect::<Vec<_>>().join(", ");
            return Err(Error::Refused(format!("no device matches `{selector}`; the devices are {listed}")));
        };
        Ok(device)
    }

    pub(crate) fn worker_for(&mut self, device: &DeviceInfo) -> Result<Link, Error> {
        if device.kind == Kind::Mpi {
            return self.cluster.as_mut().and_then(|(_, worker)| worker.take()).ok_or_else(no_cluster);
        }
        let kind = Some(device.kind).filter(|_| !device.is_isolated);
        let ready = kind.and_then(|kind| self.searches[kind as usize].worker.take()?.if_alive());
        ready.map_or_else(|| self.new_link(kind), Ok)
    }
}
