//! What limits a kernel, and what to change.

use sarek::Sources;
use sarek::diagnostic::counted;
use sarek::format::general;
use spoc_engine::front_end::{Line, Profile, Waste};

use super::standing::Standing;

/// A kernel is at the limit once it reaches `NEAR_THE_ROOF` of a peak. A waste is named once it takes `NOTABLE_WASTE`
/// of the kernel's cycles.
const NEAR_THE_ROOF: f64 = 0.7;
const NOTABLE_WASTE: f64 = 0.12;
const LOW_OCCUPANCY: f64 = 1.0 / 3.0;
/// A multiprocessor holds at most 32 blocks, and needs some hundreds of threads to hide its waits.
const FEW_THREADS_IN_A_BLOCK: u32 = 32;
const THREADS_TO_FILL_A_MULTIPROCESSOR: u64 = 256;

fn greatest(lines: &[Line], by: impl Fn(&Line) -> f64) -> &Line {
    lines.iter().rev().max_by(|a, b| by(a).total_cmp(&by(b))).unwrap_or(&lines[0])
}

fn ratio(part: u64, whole: u64) -> String {
    general(part as f64 / whole.max(1) as f64, 3)
}

/// `lines` must not be empty.
pub(super) fn verdict(profile: &Profile, lines: &[Line], standing: &Standing, sources: &Sources) -> String {
    let name = |line: &Line| match line.span.source == lines[0].span.source {
        true => format!("line {}", line.number),
        false => format!("{}, line {}", sources.excerpt(line.span).source_name, line.number),
    };
    let (busiest, percent) = (name(greatest(lines, Line::cycles)), format!("{:.0}%", 100.0 * standing.share_of_roof));
    let roof = standing.roof;
    let at_the_limit = (standing.share_of_roof >= NEAR_THE_ROOF).then(|| {
        format!("At the limit of {roof}: it reaches {percent} of the measured peak, and {busiest} does the most. Only less of that work can make it faster.")
    });
    if profile.watched.instance.has_tiles() {
        let advice = "`%%bench --sweep` can try other tiles, `~warps` and `~stages`";
        return at_the_limit
            .unwrap_or(format!("It reaches {percent} of the peak of {roof}, and {busiest} does the most; {advice}."));
    }
    let launch = sources.excerpt(profile.watched.span).line_number;
    let crowding = low_occupancy(profile).map(|why| format!("Low occupancy in the launch on line {launch}: {why}."));
    // Only a GPU's limit is reported first, since a CPU's says nothing of how the kernel would do on a GPU.
    let on_a_gpu = at_the_limit.clone().filter(|_| profile.device.is_gpu);
    on_a_gpu.or_else(|| worst_waste(lines, name)).or(crowding).or(at_the_limit).unwrap_or_else(|| {
            format!("Limited by its instructions and their waits: little is wasted, it reaches {percent} of the peak of {roof}, and {busiest} does the most. Try less work there, or more elements for each thread.")
        })
}

fn low_occupancy(profile: &Profile) -> Option<String> {
    let (block, threads) = (profile.watched.shape.block.iter().product::<u32>(), profile.watched.shape.threads());
    let units = profile.device.compute_units;
    if block <= FEW_THREADS_IN_A_BLOCK && threads > block.into() {
        Some(format!(
            "blocks of {} leave most of a GPU's lanes empty, where 128 or 256 would fill them",
            counted(block, "thread")
        ))
    } else if profile.device.is_gpu && threads < u64::from(units) * THREADS_TO_FILL_A_MULTIPROCESSOR {
        Some(format!("{} cannot keep {units} multiprocessors busy", counted(threads, "thread")))
    } else {
        let own = profile.occupancy.filter(|own| f64::from(own.warps) < LOW_OCCUPANCY * f64::from(own.most_warps))?;
        Some(format!(
            "its registers and shared memory let a multiprocessor hold {} of {} warps",
            own.warps, own.most_warps
        ))
    }
}

fn worst_waste(lines: &[Line], name: impl Fn(&Line) -> String) -> Option<String> {
    let total = |of: &dyn Fn(&Line) -> f64| lines.iter().map(of).sum::<f64>();
    let wastes = [Waste::Divergence, Waste::Collisions, Waste::BankConflicts, Waste::Uncoalesced];
    let (waste, cycles) =
        wastes.map(|own| (own, total(&|line| line.wasted(own)))).into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (cycles > NOTABLE_WASTE * total(&Line::cycles)).then_some(())?;
    let line =
        greatest(lines, |line| if waste == Waste::Divergence { line.divergent as f64 } else { line.wasted(waste) });
    Some(match waste {
        Waste::Uncoalesced => {
            let (what, own) =
                if line.stores.excess > line.loads.excess { ("store", line.stores) } else { ("load", line.loads) };
            let sectors = ratio(own.transactions, own.count);
            format!(
                "Uncoalesced access on {}: a warp's {what} touches {sectors} sectors, because neighbouring threads use distant elements. Let `thread_idx_x` run along the last index, or pass the data through a `shared` array.",
                name(line)
            )
        }
        Waste::BankConflicts => {
            let turns = ratio(line.shared.count + line.shared.excess, line.shared.count);
            format!(
                "Bank conflicts on {}: an access to shared memory takes {turns} times as long, because a warp's threads use the same banks. Pad each row of the array by one element, or let neighbouring threads use neighbouring elements.",
                name(line)
            )
        }
        Waste::Collisions => format!(
            "Colliding atomics on {}: a warp's threads update the same element, and must take turns. Add up within the warp or the block first, and let one thread do the atomic.",
            name(line)
        ),
        Waste::Divergence => {
            let percent = 100.0 * total(&|own| own.idle_steps) / total(&|own| own.steps);
            format!(
                "Divergence on {}: a warp's threads part ways there and wait for each other, so {percent:.0}% of the kernel's lanes are idle. Give the same work to neighbouring threads.",
                name(line)
            )
        }
    })
}
