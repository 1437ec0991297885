//! How near a kernel comes to its device's peaks.

use sarek::Sources;
use spoc_engine::front_end::Profile;

pub(super) struct Standing {
    /// The kernel's rates, in GB/s and GFLOP/s.
    pub memory: f64,
    pub arithmetic: f64,
    pub is_bound_by_memory: bool,
    /// The kernel's share of whichever peak it is nearer to.
    pub share_of_roof: f64,
}

impl Standing {
    pub fn of(profile: &Profile, sources: &Sources) -> Standing {
        let Profile { watched, peaks, .. } = profile;
        // Each sector counts once, which is what a perfect cache would move.
        let moved =
            watched.observed.footprints.iter().map(|(seen, all)| (*seen as f64 * watched.scale()).min(*all as f64));
        let rate = |amount: f64| amount / profile.milliseconds.max(1e-6) / 1e6;
        let (memory, arithmetic) = (rate(moved.sum()), rate(watched.flops(sources).iter().sum()));
        let shares = [memory / peaks.memory, arithmetic / peaks.arithmetic];
        Standing {
            memory,
            arithmetic,
            is_bound_by_memory: shares[0] >= shares[1],
            share_of_roof: shares[0].max(shares[1]),
        }
    }
}
