//! Keeping threads near their memory, on machines with several nodes of it.

use super::cores::Cores;
use super::{placement, runner};
use crate::core::abi::NumaStrategy;
use crate::core::report::log;
use std::fs;
use std::sync::OnceLock;

struct Numa {
    node_count: usize,
    /// Threads take these sets of cores in turn. With none, they stay where they are.
    homes: Vec<Cores>,
}

static NUMA: OnceLock<Numa> = OnceLock::new();

/// Only the first call counts.
pub fn init(strategy: NumaStrategy) {
    let read = |node| fs::read_to_string(format!("/sys/devices/system/node/node{node}/cpulist")).ok();
    let nodes: Vec<Cores> = (0..).map_while(read).map(|list| parse_cores(&list)).collect();
    let numa = Numa { node_count: nodes.len(), homes: homes(strategy, nodes, placement::current_core()) };
    if NUMA.set(numa).is_err() {
        return log!(Warn, "the NUMA strategy has been set already");
    }
    if is_numa() {
        // Workers are placed when they start.
        runner::release_idle();
        if fs::read_to_string("/proc/sys/kernel/numa_balancing").is_ok_and(|setting| setting.trim() != "0") {
            log!(Warn, "the kernel moves pages between NUMA nodes, which can be slow: see kernel.numa_balancing");
        }
    }
}

/// Reads the kernel's notation, such as `0-3,8`.
fn parse_cores(list: &str) -> Cores {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().take(Cores::LIMIT).collect()
}

fn homes(strategy: NumaStrategy, mut nodes: Vec<Cores>, current_core: Option<usize>) -> Vec<Cores> {
    match strategy {
        _ if nodes.len() < 2 => nodes.clear(),
        // A node may have memory and no cores.
        NumaStrategy::Distribute => nodes.retain(|cores| !cores.is_empty()),
        NumaStrategy::Isolate => nodes.retain(|cores| current_core.is_some_and(|core| cores.contains(core))),
        NumaStrategy::Numactl => nodes = vec![placement::affinity()],
        NumaStrategy::Disabled | NumaStrategy::Mirror => nodes.clear(),
    }
    nodes
}

pub fn is_numa() -> bool {
    NUMA.get().is_some_and(|numa| numa.node_count > 1)
}

pub(super) fn home(thread: usize) -> Option<&'static Cores> {
    let homes = &NUMA.get()?.homes;
    homes.get(thread.checked_rem(homes.len())?)
}

pub(super) fn place_worker(number: usize) {
    if let Some(cores) = home(number) {
        placement::set_affinity(cores);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strategies_pick_their_nodes() {
        let nodes = || ["0-1,4\n", "\n", "2-3\n"].map(parse_cores).to_vec();
        assert_eq!(
            homes(NumaStrategy::Distribute, nodes(), Some(3)),
            [Cores::from_iter([0, 1, 4]), Cores::from_iter([2, 3])]
        );
        assert_eq!(homes(NumaStrategy::Isolate, nodes(), Some(3)), [Cores::from_iter([2, 3])]);
        assert!(homes(NumaStrategy::Disabled, nodes(), Some(3)).is_empty());
        assert!(homes(NumaStrategy::Distribute, vec![Cores::from_iter([0, 1])], Some(0)).is_empty());
    }
}
