//! How near a kernel comes to its device's peaks.

use sarek::Sources;
use spoc_engine::front_end::{Line, Profile};

pub(super) struct Standing {
    /// The kernel's rates, in GB/s and GFLOP/s.
    pub memory: f64,
    pub arithmetic: f64,
    /// The roof that it is nearest to.
    pub roof: &'static str,
    /// The kernel's share of that.
    pub share_of_roof: f64,
}

/// What the roof of a kernel's products is called.
pub(super) fn product_roof(profile: &Profile) -> &'static str {
    if profile.device.is_gpu { "the tensor cores" } else { "matrix products" }
}

impl Standing {
    pub fn of(profile: &Profile, sources: &Sources) -> Standing {
        let Profile { watched, peaks, .. } = profile;
        // Each sector counts once, which is what a perfect cache would move.
        let moved =
            watched.observed.footprints.iter().map(|(seen, all)| (*seen as f64 * watched.scale()).min(*all as f64));
        let rate = |amount: f64| amount / profile.milliseconds.max(1e-6) / 1e6;
        let (memory, arithmetic) = (rate(moved.sum()), rate(watched.flops(sources).iter().sum()));

        let product_peak = profile.tiles.as_ref().and_then(|tiles| tiles.product_peak);
        let is_under_it =
            |line: &Line| product_peak.is_some() && (!profile.device.is_gpu || line.usage.is_on_tensor_cores());
        let products = profile.lines(sources).into_iter().filter(is_under_it).map(|line| line.product_flops as f64);
        let in_products = rate(products.sum::<f64>() * watched.scale());
        let shares = [
            (product_roof(profile), product_peak.map_or(0.0, |peak| in_products / peak)),
            ("arithmetic", (arithmetic - in_products) / peaks.arithmetic),
            ("memory bandwidth", memory / peaks.memory),
        ];
        let (roof, share_of_roof) = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are three");
        Standing { memory, arithmetic, roof, share_of_roof }
    }
}
