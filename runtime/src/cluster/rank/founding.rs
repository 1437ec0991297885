//! Gives each rank a device, and describes them all as one.

use std::rc::Rc;

use super::alarm::Alarm;
use super::local::Local;
use super::team::Team;
use crate::cluster::mpi::Communicator;
use crate::cluster::orders::Greeting;
use crate::info::CodeFormat;
use crate::stop::Stop;
use crate::{DeviceInfo, Error, Hosting, Interrupt, Kind, Limits, Property, Runtime, platform};

/// Every rank gets the same error, if any has one.
pub fn found(world: Communicator, on: Option<&str>) -> Result<(Team, Greeting), String> {
    let seats = world.gather((platform::host_name(), platform::allowed_cores()));
    let own = &seats[world.rank];
    let neighbours = |seats: &[(String, String)]| seats.iter().filter(|seat| seat.0 == own.0).count();
    let (place, on_host) = (neighbours(&seats[..world.rank]), neighbours(&seats));

    let (interrupt, stop) = (Interrupt::default(), Stop::default());
    let runtime = || Runtime::new(Hosting::Embedded, &interrupt);
    let chosen = device_for(&mut runtime(), on, place).map(|device| {
        let mut device = (*device).clone();
        if !device.is_gpu {
            device.limits.memory_bytes /= on_host as u64;
            device.compute_units =
                (device.compute_units / seats.iter().filter(|seat| *seat == own).count() as u32).max(1);
        }
        device
    });
    let opened = chosen.and_then(|device| Local::open(device, runtime(), &stop, world.is_cuda_aware()));

    let described = opened.as_ref().map(|local| local.info.clone()).map_err(Error::to_string);
    let blame = |(rank, own): (usize, Result<DeviceInfo, String>)| own.map_err(|why| format!("on rank {rank}, {why}"));
    let devices: Vec<_> = world.gather(described).into_iter().enumerate().map(blame).collect::<Result<_, _>>()?;
    let is_alike = |own: &DeviceInfo| (own.kind, own.is_gpu) == (devices[0].kind, devices[0].is_gpu);
    if let Some(rank) = devices.iter().position(|own| !is_alike(own)) {
        let (first, other) = (&devices[0].name, &devices[rank].name);
        return Err(format!("rank 0 has {first} and rank {rank} has {other}; choose one kind of device with `--on`"));
    }

    let local = opened.map_err(|error| error.to_string())?;
    let (mut stopper, its_stop) = (local.backend.stopper(), stop.clone());
    let its_interrupt = interrupt.clone();
    let alarm = Alarm::install(
        world,
        stop,
        Box::new(move |launch| {
            stopper(launch);
            if its_stop.is_raised() {
                its_interrupt.raise();
            }
        }),
    );
    let device = together(&devices, world, local.shows_addresses);
    let team = Team::new(world, local, alarm, interrupt);
    let members = team.census();
    Ok((team, Greeting { device, members }))
}

/// `place` is the rank's among those on its host. They take the GPUs of a kind in turn, unless the selector names one.
fn device_for(runtime: &mut Runtime, on: Option<&str>, place: usize) -> Result<Rc<DeviceInfo>, Error> {
    let default = std::env::var("SPOC_DEVICE").ok().filter(|own| !own.is_empty() && !Kind::is_a_cluster(own));
    let selector = on.or(default.as_deref());
    let device = match selector {
        Some(own) if Kind::is_a_cluster(own) => {
            return Err(Error::Refused("a rank's device cannot be a cluster".into()));
        }
        Some(own) => runtime.catalogue.find(own)?,
        None => runtime.catalogue.best()?.0,
    };
    if !device.is_gpu || selector.is_some_and(|own| !own.trim().eq_ignore_ascii_case(device.kind.name())) {
        return Ok(device);
    }
    let mut alike = runtime.catalogue.of_kind(device.kind)?.unwrap_or_default();
    alike.retain(|own| own.is_gpu);
    Ok(alike.swap_remove(place % alike.len()))
}

fn together(devices: &[DeviceInfo], world: Communicator, shows_addresses: bool) -> DeviceInfo {
    let least = |limit: fn(&Limits) -> u64| devices.iter().map(|own| limit(&own.limits)).min().unwrap_or(0);
    let all = |has: fn(&Limits) -> bool| devices.iter().all(|own| has(&own.limits));
    let (first, memory_bytes) = (&devices[0], devices.iter().map(|own| own.limits.memory_bytes).sum());
    let weakest = devices.iter().min_by_key(|own| own.limits.shared_bytes).unwrap_or(first);
    let limits = Limits {
        memory_bytes,
        largest_allocation_bytes: memory_bytes,
        local_bytes: least(|own| own.local_bytes),
        argument_bytes: least(|own| own.argument_bytes),
        threads_per_block: least(|own| own.threads_per_block.into()) as u32,
        float64: all(|own| own.float64),
        strict_floats: all(|own| own.strict_floats),
        wide_atomics: all(|own| own.wide_atomics),
        device_fence: all(|own| own.device_fence),
        has_watchdog: false,
        slab_granularity: None,
        has_result_slots: false,
        shares_host_memory: false,
        uses_host_memory: false,
        // What each rank needs is worked out from the checks.
        always_checked: true,
        ranks: Some(world.size as u32),
        ..weakest.limits.clone()
    };
    let name = format!("{} × {}", world.size, first.name);
    let path = if first.is_gpu && !shows_addresses { "through the host's memory" } else { "straight from the devices" };
    let properties = vec![
        Property::new("name", &name),
        Property::new("ranks", world.size),
        Property::new("MPI", world.version()),
        Property::new("messages go", path),
        Property::bytes("global memory", memory_bytes),
        Property::bytes("shared memory per block", limits.shared_bytes),
        Property::new("max threads per block", limits.threads_per_block),
    ];
    let compute_units = devices.iter().map(|own| own.compute_units).sum();
    let (is_gpu, code) = (first.is_gpu, CodeFormat::Ir);
    DeviceInfo { kind: Kind::Mpi, index: 0, name, is_gpu, compute_units, limits, code, properties, is_isolated: false }
}
