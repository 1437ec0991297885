//! Lets the products in a `for` loop run on into its next trip, so that the tensor cores do not idle between trips.
//!
//! That is possible for a product that only adds to a mutable which nothing else in the loop uses.

use super::super::bits::int;
use super::super::feeds::Feed;
use super::super::products::Method;
use super::Expander;
use super::builder::pointer;
use crate::Scalar;
use crate::ScalarType::{F32, I32};
use crate::ir::tiles::{Product, TileOp, tile_ops};
use crate::ir::{Expr, Ptx, SiteId, Stmt, TileId, VarId};
use crate::scalar::Op;

/// What is left to do at the end of each trip, and after the loop.
#[derive(Default)]
pub(super) struct Overlap {
    in_place: Vec<(SiteId, Product)>,
    /// Each trip's `wgmma`s are waited for only in the next.
    pub leaves_groups_running: bool,
    /// The loads that those read, each with the slot that the trip before had, which is -1 at first.
    held: Vec<(TileId, VarId)>,
}

impl Expander<'_> {
    fn in_place_products(&self, stmt: &Stmt) -> Vec<(SiteId, Product)> {
        let Stmt::For(the_loop) = stmt else { return vec![] };
        let all = tile_ops(&the_loop.body);
        let in_place = |own: &Stmt| {
            let Stmt::Tile(site, op) = own else { return None };
            let TileOp::Product(product @ Product { out, add, .. }) = **op else { return None };
            let mentions = all.iter().filter(|op| op.outs().contains(&out) || op.ins().contains(&&out)).count();
            let is_at_home = self.plan.layouts[&out] == self.plan.products[site].total;
            (add == Some(out) && mentions == 1 && is_at_home).then_some((*site, product))
        };
        the_loop.body.iter().filter_map(in_place).collect()
    }

    /// It comes before a branch or a loop.
    pub(super) fn begin_overlap(&mut self, stmt: &Stmt) -> Overlap {
        let (plan, in_place) = (self.plan, self.in_place_products(stmt));
        let Stmt::For(the_loop) = stmt else { return Overlap::default() };
        let all = tile_ops(&the_loop.body);
        let feed_here = |tile: TileId| {
            let root = plan.survey.untransposed(tile).0;
            plan.feeds.get(&root).map(|feed| all.iter().any(|op| op.outs().contains(&root)).then_some(*feed))
        };

        // After a barrier, `mma.sync` would wait for its first operands. So it keeps the last step of the trip before.
        for (site, Product { left, right, .. }) in &in_place {
            let (arrangement, feeds) = (&plan.products[site], [*left, *right].map(feed_here));
            if matches!(arrangement.method, Method::Warp { .. })
                && !feeds.contains(&None)
                && feeds.contains(&Some(Some(Feed::Prefetched)))
            {
                let operands = arrangement
                    .operands
                    .clone()
                    .map(|layout| self.new_registers("carried", plan.source[*left].ty, layout));
                operands.iter().for_each(|held| self.set_each(held, |_, _| Scalar::zero(held.ty).into()));
                self.carried.insert(*site, operands);
            }
        }

        let loads: Vec<_> = the_loop.body.iter().filter_map(|own| self.bulk_load(own)).collect();
        let can_run_on = |(site, own): &(SiteId, Product)| {
            self.is_by_groups(*site)
                && [own.left, own.right]
                    .into_iter()
                    .all(|tile| matches!(feed_here(tile), Some(None | Some(Feed::Bulk))))
        };
        let products = all.iter().filter(|op| matches!(op, TileOp::Product(_))).count();
        let leaves_groups_running = products > 0
            && in_place.iter().filter(|own| can_run_on(own)).count() == products
            && loads.iter().all(|tile| self.ring_of(*tile).1.slots > 1);
        for (site, product) in in_place.iter().filter(|_| leaves_groups_running) {
            let (total, first) = (self.home(product.out), self.hidden_registers);
            self.hidden_registers += total.layout.count();
            self.hidden.insert(*site, first);
            self.ptx(
                Ptx::Hide { ty: total.ty, first, count: total.layout.count(), is_back: false },
                [pointer(total.at(int(0)))],
            );
        }
        let held = loads
            .into_iter()
            .filter(|_| leaves_groups_running)
            .map(|tile| (tile, self.mutable("held", Expr::integer(I32, -1))));
        Overlap { held: held.collect(), in_place, leaves_groups_running }
    }

    pub(super) fn end_trip(&mut self, overlap: &Overlap) {
        if overlap.leaves_groups_running {
            self.ptx(Ptx::GroupWait(overlap.in_place.len() as u32), []);
            self.release_held(overlap);
            overlap
                .held
                .iter()
                .for_each(|(tile, variable)| self.emit(Stmt::Assign(*variable, self.slots[tile].clone())));
        }
    }

    pub(super) fn end_overlap(&mut self, overlap: &Overlap) {
        if overlap.leaves_groups_running {
            self.ptx(Ptx::GroupWait(0), []);
        }
        for (site, product) in &overlap.in_place {
            let (total, arrangement) = (self.home(product.out), &self.plan.products[site]);
            self.site = *site;
            if let Some(first) = self.hidden.remove(site) {
                self.ptx(
                    Ptx::Hide { ty: total.ty, first, count: total.layout.count(), is_back: true },
                    [pointer(total.at(int(0)))],
                );
            } else if let Some([left, right]) = self.carried.remove(site) {
                self.warp_step(arrangement, &total, (&left, int(0)), &right);
            } else if arrangement.method == Method::Fma && total.ty == F32 && self.plan.target.is_cuda() {
                self.each(total.layout.count(), |this, number| this.ptx(Ptx::Unbind, [pointer(total.at(number))]));
            }
        }
        self.release_held(overlap);
    }

    fn release_held(&mut self, overlap: &Overlap) {
        let slots: Vec<_> = overlap.held.iter().map(|(tile, slot)| (*tile, self.kernel.read(*slot))).collect();
        if let Some((_, first)) = slots.first() {
            self.when(Expr::op(Op::Ge, [first.clone(), int(0)]), |this| this.release(slots));
        }
    }
}
