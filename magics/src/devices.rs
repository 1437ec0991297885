//! The magics `%devices` and `%device`, which list and select devices.

use std::rc::Rc;

use serde_json::json;
use spoc_runtime::{DeviceInfo, Error, Kind, Runtime, bytes_text};

use crate::output::Display;

#[derive(Debug, clap::Parser)]
pub struct DevicesArguments {
    /// Show every property of this device
    #[arg(value_name = "SEL")]
    pub selector: Vec<String>,
    /// List one kind of device
    #[arg(long, value_parser = [Kind::Cuda, Kind::OpenCl, Kind::Cpu, Kind::Mpi].map(Kind::name), conflicts_with = "selector")]
    pub only: Option<String>,
    /// Give JSON instead of a table
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Parser)]
pub(crate) struct DeviceArguments {
    selector: Vec<String>,
}

impl DevicesArguments {
    /// Writes these arguments as a `%devices` magic.
    pub fn to_magic(&self) -> String {
        let only = self.only.iter().map(|kind| format!(" --only {kind}"));
        let selector = self.selector.iter().flat_map(|word| shlex::try_quote(word)).map(|word| format!(" {word}"));
        format!("%devices{}{}", if self.json { " --json" } else { "" }, only.chain(selector).collect::<String>())
    }
}

pub(crate) fn select(runtime: &mut Runtime, arguments: &DeviceArguments) -> Result<Display, Error> {
    if !arguments.selector.is_empty() {
        let device = runtime.catalogue.find(&arguments.selector.join(" "))?;
        runtime.select(device);
    }
    let device = runtime.selected()?;
    Ok(format!("{} is selected: {}", device.selector(), device.name).into())
}

pub(crate) fn list(runtime: &mut Runtime, arguments: &DevicesArguments) -> Result<Display, Error> {
    let all = runtime.catalogue.all()?;
    let chosen =
        (!arguments.selector.is_empty()).then(|| runtime.catalogue.find(&arguments.selector.join(" "))).transpose()?;
    // An error from a bad SPOC_DEVICE is kept for later, since the user needs the list to correct it.
    let selected = runtime.selected();
    let is_selected = |device: &Rc<DeviceInfo>| selected.as_ref().is_ok_and(|selected| Rc::ptr_eq(selected, device));
    let is_wanted = |kind: Kind| arguments.only.as_ref().is_none_or(|only| only == kind.name());
    let listed = all.iter().enumerate().filter(|(_, device)| {
        is_wanted(device.kind) && chosen.as_ref().is_none_or(|chosen| Rc::ptr_eq(chosen, device))
    });
    let mut absent = vec![];
    for kind in Kind::ALL.into_iter().filter(|kind| is_wanted(*kind)) {
        absent.extend(runtime.catalogue.of_kind(kind)?.err().map(|why| (kind.name(), why)));
    }

    if arguments.json {
        let devices: Vec<_> = listed.map(|(number, device)| as_json(number, device, is_selected(device))).collect();
        let absent: serde_json::Map<_, _> = absent.into_iter().map(|(kind, why)| (kind.into(), why.into())).collect();
        return Ok(format!("{:#}", json!({ "devices": devices, "absent": absent })).into());
    } else if let Some(device) = &chosen {
        let properties = device.properties.iter().map(|property| vec![property.name.clone(), property.value.clone()]);
        let heading = vec![device.selector(), device.name.clone()];
        return Ok(Display::table(&[heading].into_iter().chain(properties).collect::<Vec<_>>()));
    }
    let mut rows = vec![["", "#", "device", "name", "compute units", "memory", "float64"].map(String::from).to_vec()];
    rows.extend(listed.map(|(number, device)| {
        vec![
            if is_selected(device) { "*" } else { "" }.into(),
            number.to_string(),
            device.selector(),
            device.name.clone(),
            device.compute_units.to_string(),
            bytes_text(device.limits.memory_bytes),
            if device.limits.float64 { "yes" } else { "no" }.into(),
        ]
    }));
    let mut table = Display::table(&rows);
    table.add_paragraph(
        &selected.as_ref().map_or_else(Error::to_string, |device| format!("* selected: {}", device.selector())),
    );
    absent.iter().for_each(|(kind, why)| table.add_paragraph(&format!("No {kind} device: {why}.")));
    Ok(table)
}

fn as_json(number: usize, device: &DeviceInfo, selected: bool) -> serde_json::Value {
    let properties: serde_json::Map<_, _> =
        device.properties.iter().map(|p| (p.name.clone(), p.value.clone().into())).collect();
    json!({
        "number": number,
        "selector": device.selector(),
        "kind": device.kind,
        "name": device.name,
        "selected": selected,
        "gpu": device.is_gpu,
        "compute_units": device.compute_units,
        "memory_bytes": device.limits.memory_bytes,
        "shared_memory_bytes": device.limits.shared_bytes,
        "max_threads_per_block": device.limits.threads_per_block,
        "float64": device.limits.float64,
        "properties": properties,
    })
}
