//! How near a kernel comes to its device's peaks.

use sarek::Sources;
use spoc_engine::front_end::Profile;

pub(super) struct Standing {
    /// The kernel's rates, in GB/s and GFLOP/s.
    pub memory: f64,
    pub arithmetic: f64,
    /// The roof that it is nearest to.
    pub roof: &'static str,
    /// The kernel's share of that.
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

        let tensor_peak = profile.tiles.as_ref().and_then(|tiles| tiles.tensor_peak);
        let on_tensor_cores = profile.lines(sources).into_iter().filter(|line| tensor_peak.is_some() && line.usage.is_on_tensor_cores());
        let on_tensor_cores = rate(on_tensor_cores.map(|line| line.product_flops as f64).sum::<f64>() * watched.scale());
        let shares = [
            ("the tensor cores", tensor_peak.map_or(0.0, |peak| on_tensor_cores / peak)),
            ("arithmetic", (arithmetic - on_tensor_cores) / peaks.arithmetic),
            ("memory bandwidth", memory / peaks.memory),
        ];
        let (roof, share_of_roof) = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are three");
        Standing { memory, arithmetic, roof, share_of_roof }
    }
}
