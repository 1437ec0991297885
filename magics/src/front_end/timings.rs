//! The plot of where a cell's time went on one device.

use sarek::Diagnostic;
use sarek::diagnostic::counted;
use sarek::format::one_line;
use spoc_plots::{Bar, Figure, Work, time_bars};
use spoc_runtime::{Timings, Transfer, bytes_text};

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
    bars.push(transfer("download", &timings.download));
    bars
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
    time_bars(&timings.device, &(made + &replayed), &bars(timings), wants_picture)
}
