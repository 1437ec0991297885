//! The plot of where a cell's time went on one device.

use sarek::Diagnostic;
use sarek::diagnostic::counted;
use sarek::format::one_line;
use spoc_plots::{Bar, Figure, Work, time_bars};
use spoc_runtime::{Timings, Traffic, Transfer, WholeCopy, bytes_text};

const MOST_KERNELS: usize = 12;

fn bars(timings: &Timings) -> Vec<Bar> {
    let transfer = |name: &str, moved: &Transfer| {
        let label = if moved.bytes == 0 { name.into() } else { format!("{name} {}", bytes_text(moved.bytes)) };
        Bar::new(label, moved.milliseconds, Some(moved.bytes), Work::Transfer)
    };
    let mut bars =
        vec![Bar::new("compile".into(), timings.compile, None, Work::Compiling), transfer("upload", &timings.upload)];
    let (shown, others) = timings.kernels.split_at(timings.kernels.len().min(MOST_KERNELS));
    bars.extend(shown.iter().map(|kernel| {
        let times = if kernel.launches > 1 { format!(" × {}", kernel.launches) } else { String::new() };
        Bar::new(one_line(&kernel.name, 44) + &times, kernel.milliseconds, kernel.bytes, Work::Kernel)
    }));
    if !others.is_empty() {
        bars.push(Bar::new(
            format!("{} more", others.len()),
            others.iter().map(|kernel| kernel.milliseconds).sum(),
            None,
            Work::Kernel,
        ));
    }
    bars.extend(timings.traffic.iter().flat_map(communication));
    bars.push(transfer("download", &timings.download));
    bars
}

/// A whole copy's time is a part of the communication's.
fn communication(traffic: &Traffic) -> Vec<Bar> {
    let Some([_, milliseconds]) = traffic.times.get(traffic.slowest()).filter(|_| traffic.times.len() > 1) else {
        return vec![];
    };
    let label = format!("communication {} in {}", bytes_text(traffic.bytes), counted(traffic.messages, "message"));
    let copy = |WholeCopy { name, kernel, bytes, times, milliseconds, .. }: &WholeCopy| {
        let times = if *times > 1 { format!(" × {times}") } else { String::new() };
        let label =
            format!("whole copy of {} for {}, {}{times}", one_line(name, 16), one_line(kernel, 20), bytes_text(*bytes));
        Bar::new(label, *milliseconds, None, Work::Communication)
    };
    [Bar::new(label, *milliseconds, None, Work::Communication)]
        .into_iter()
        .chain(traffic.copies.iter().map(copy))
        .collect()
}

fn slowest_rank(traffic: &Traffic) -> Option<String> {
    let (rank, all) = (traffic.slowest(), traffic.times.iter().map(|[work, _]| work).sum::<f64>());
    let share =
        (traffic.times.len() > 1 && all > 0.0).then(|| traffic.times[rank][0] * traffic.times.len() as f64 / all)?;
    Some(format!("; slowest rank {rank}, at {share:.2}× the mean"))
}

pub fn figure(timings: &Timings, wants_picture: bool) -> Result<Figure, Diagnostic> {
    let made = match timings.vectors_made {
        0 => String::new(),
        count => format!("; made {}, {}", counted(count, "vector"), bytes_text(timings.bytes_made)),
    };
    let replayed = match timings.replayed {
        0 => String::new(),
        count => {
            format!("; replayed {count} of {} launches", timings.kernels.iter().map(|own| own.launches).sum::<u64>())
        }
    };
    let slowest = timings.traffic.as_ref().and_then(slowest_rank).unwrap_or_default();
    time_bars(&timings.device, &(slowest + &made + &replayed), &bars(timings), wants_picture)
}
