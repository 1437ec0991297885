//! The order in which a launch's blocks run, and whether one real block runs many.

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::ir::{Effects, GridForm};

/// How the host launches an expanded kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Schedule {
    #[default]
    AsLaunched,
    /// The real grid is one row, and the launch's own grid comes as three more parameters.
    Renumbered,
    /// The same, but the row has only as many blocks as the device can hold at once, and each runs many. One's loads
    /// then start while the one before is still storing its result.
    Persistent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    Rows,
    /// Down bands of a few rows, so that the blocks that run together find each other's operands in the cache.
    Bands,
    /// Each row from its end. Where a block's work depends on its place, it usually grows, and long blocks should not
    /// be the last to start.
    RowsBackward,
}

pub(super) fn choose(plan: &Plan) -> (Schedule, Order) {
    let axes_of_loads = plan.feeds.keys().filter_map(|tile| {
        let window = plan.survey.maker(*tile).op.window()?;
        Some(plan.scalars.of_all(window.origin.iter().chain([&window.matrix])).axes)
    });
    let axes_of_loads: Vec<_> = axes_of_loads.map(|[x, y, _]| [x, y]).collect();
    let varies = plan.scalars.control.axes;
    let order = match () {
        _ if axes_of_loads.is_empty() => Order::Rows,
        _ if axes_of_loads.contains(&[true, false]) && axes_of_loads.contains(&[false, true]) => Order::Bands,
        _ if varies[0] => Order::RowsBackward,
        _ => Order::Rows,
    };
    // Blocks are dealt out in turn, which is fair only if they all have the same work.
    let is_even = varies == [false; 3] && !Effects::of(&plan.source.body).contains(Effects::RETURNS);
    let schedule = match order {
        _ if plan.has_producer() && is_even => Schedule::Persistent,
        // CUDA's grids are long only along x.
        Order::Rows if matches!(plan.source.grid, GridForm::Row | GridForm::Box) || !plan.target.is_cuda() => {
            Schedule::AsLaunched
        }
        Order::Rows | Order::Bands | Order::RowsBackward => Schedule::Renumbered,
    };
    (schedule, order)
}
