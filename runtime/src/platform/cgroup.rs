//! The memory limits of Linux's control groups, which containers, systemd and Slurm set at any level above a process.

use std::fs::read_to_string;
use std::path::Path;

/// The names that one version of control groups gives its files and counters.
struct Version {
    folder: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// Cached files, which Linux drops before it kills anything. Shared memory is not among them.
    reclaimable: [&'static str; 2],
}

const FIRST: Version = Version {
    folder: "memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
};
const SECOND: Version =
    Version { folder: "", limit: "memory.max", usage: "memory.current", reclaimable: ["active_file", "inactive_file"] };

/// Each limit that holds for this process, with the bytes that are left under it.
pub(super) fn memory_limits() -> Vec<(u64, u64)> {
    limits_in(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").unwrap_or_default())
}

fn limits_in(root: &Path, memberships: &str) -> Vec<(u64, u64)> {
    let groups = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let version = match controllers {
            "" => &SECOND,
            _ if controllers.split(',').any(|own| own == "memory") => &FIRST,
            _ => return None,
        };
        Some((version, Path::new(group.trim_start_matches('/'))))
    });
    // A container may see only its own group, as the root. The folders that it lacks give nothing.
    let levels = groups.flat_map(|(version, group)| group.ancestors().map(move |level| (version, level)));
    levels.filter_map(|(version, level)| limit_of(&root.join(version.folder).join(level), version)).collect()
}

fn limit_of(group: &Path, version: &Version) -> Option<(u64, u64)> {
    let number = |file| read_to_string(group.join(file)).ok()?.trim().parse::<u64>().ok();
    let (limit, usage) = (number(version.limit)?, number(version.usage).unwrap_or(0));
    let statistics = read_to_string(group.join("memory.stat")).unwrap_or_default();
    let counters = statistics.lines().filter_map(|line| line.split_once(' '));
    let reclaimable = counters.filter(|(name, _)| version.reclaimable.contains(name));
    let reclaimable: u64 = reclaimable.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum();
    Some((limit, limit.saturating_sub(usage.saturating_sub(reclaimable))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(memberships: &str, files: &[(&str, &str)]) -> Vec<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files.iter().map(|(name, text)| (root.path().join(name), text)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        limits_in(root.path(), memberships)
    }

    #[test]
    fn a_limit_on_a_job_holds_for_its_steps() {
        let files = [
            ("slurm/job_7/memory.max", "1000\n"),
            ("slurm/job_7/memory.current", "900\n"),
            ("slurm/job_7/memory.stat", "file 700\nshmem 400\ninactive_file 200\nactive_file 100\n"),
            ("slurm/job_7/step_0/memory.max", "max\n"),
            ("slurm/job_8/memory.max", "5\n"),
        ];
        assert_eq!(limits("0::/slurm/job_7/step_0\n", &files), [(1000, 400)]);
    }

    #[test]
    fn a_container_finds_its_group_at_the_root() {
        let files = [
            ("memory/memory.limit_in_bytes", "1000\n"),
            ("memory/memory.usage_in_bytes", "600\n"),
            ("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n"),
        ];
        assert_eq!(limits("5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/\n", &files), [(1000, 450)]);
    }
}
