//! Dividing memory among vectors. A slab is one allocation of the host's or of a GPU's, which a descriptor keeps alive.
//!
//! A large vector has a slab to itself, and small ones share. What counts as small grows with the number of slabs, so
//! a few hundred descriptors serve any number of vectors.

use std::collections::BTreeMap;

use range_alloc::RangeAllocator;
use serde::{Deserialize, Serialize};

const SMALLEST_SHARED_SLAB: u64 = 8 << 20;
/// A new shared slab is twice as large for every so many slabs that exist, up to 1 GiB.
const SLABS_FOR_A_DOUBLING: usize = 32;
const MOST_DOUBLINGS: usize = 7;
/// A vector shares a slab if more than this many like it would fit.
const FEWEST_TENANTS: u64 = 4;
/// What CUDA's own allocator promises, and kernels in C may rely on.
const ALIGNMENT: u64 = 256;

/// Never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlabId(pub(crate) u64);

/// Where one vector lies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub slab: SlabId,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tenancy {
    Alone,
    Shared,
}

#[derive(Debug)]
pub(crate) struct Slab<T> {
    pub backing: T,
    pub bytes: u64,
    pub tenancy: Tenancy,
    /// By extents, the retired ones included.
    pub used_bytes: u64,
    free: RangeAllocator<u64>,
}

#[derive(Debug)]
pub(crate) struct Slabs<T> {
    slabs: BTreeMap<SlabId, Slab<T>>,
    /// Extents that no vector has any more, but that queued work may still touch.
    retired: Vec<Extent>,
    retired_bytes: u64,
    ids_given: u64,
}

impl<T> Default for Slabs<T> {
    fn default() -> Self {
        Slabs { slabs: BTreeMap::new(), retired: vec![], retired_bytes: 0, ids_given: 0 }
    }
}

/// The room that a vector takes. Even an empty one has an address of its own.
pub(crate) fn padded(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(ALIGNMENT)
}

impl<T> Slabs<T> {
    pub fn shared_slab_bytes(&self) -> u64 {
        SMALLEST_SHARED_SLAB << (self.slabs.len() / SLABS_FOR_A_DOUBLING).min(MOST_DOUBLINGS)
    }

    pub fn tenancy_for(&self, bytes: u64) -> Tenancy {
        if bytes < self.shared_slab_bytes() / FEWEST_TENANTS { Tenancy::Shared } else { Tenancy::Alone }
    }

    pub fn next_id(&mut self) -> SlabId {
        self.ids_given += 1;
        SlabId(self.ids_given)
    }

    /// Adds a slab of `slab_bytes`, and gives its first extent.
    pub fn add(&mut self, id: SlabId, backing: T, slab_bytes: u64, tenancy: Tenancy, bytes: u64) -> Extent {
        let mut free = RangeAllocator::new(0..slab_bytes);
        let first = free.allocate_range(padded(bytes)).expect("a new slab is made large enough for its first vector");
        self.slabs.insert(id, Slab { backing, bytes: slab_bytes, tenancy, used_bytes: padded(bytes), free });
        Extent { slab: id, offset: first.start, bytes }
    }

    /// Room in the oldest shared slab that has some.
    pub fn claim_shared(&mut self, bytes: u64) -> Option<Extent> {
        self.claim(bytes, |slab| slab.tenancy == Tenancy::Shared)
    }

    /// An empty slab of `slab_bytes`, or not much more.
    pub fn claim_alone(&mut self, bytes: u64, slab_bytes: u64) -> Option<Extent> {
        let sizes = slab_bytes..=slab_bytes + slab_bytes / 8;
        self.claim(bytes, |slab| slab.tenancy == Tenancy::Alone && slab.used_bytes == 0 && sizes.contains(&slab.bytes))
    }

    fn claim(&mut self, bytes: u64, suits: impl Fn(&Slab<T>) -> bool) -> Option<Extent> {
        self.slabs.iter_mut().filter(|(_, slab)| suits(slab)).find_map(|(id, slab)| {
            let range = slab.free.allocate_range(padded(bytes)).ok()?;
            slab.used_bytes += padded(bytes);
            Some(Extent { slab: *id, offset: range.start, bytes })
        })
    }

    pub fn retire(&mut self, extent: Extent) {
        self.retired.push(extent);
        self.retired_bytes += padded(extent.bytes);
    }

    pub fn retired_bytes(&self) -> u64 {
        self.retired_bytes
    }

    /// Frees the retired extents, once no queued work can touch them.
    pub fn recycle(&mut self, mut clean: impl FnMut(&T, Extent)) {
        for extent in self.retired.drain(..) {
            if let Some(slab) = self.slabs.get_mut(&extent.slab) {
                clean(&slab.backing, extent);
                slab.free.free_range(extent.offset..extent.offset + padded(extent.bytes));
                slab.used_bytes -= padded(extent.bytes);
            }
        }
        self.retired_bytes = 0;
    }

    /// Drops empty slabs, but keeps the newest that fit in `kept_bytes`. Gives those that it dropped.
    pub fn drop_empty(&mut self, mut kept_bytes: u64) -> Vec<SlabId> {
        let mut dropped = vec![];
        for (id, slab) in self.slabs.iter().rev().filter(|(_, slab)| slab.used_bytes == 0) {
            match kept_bytes.checked_sub(slab.bytes) {
                Some(left) => kept_bytes = left,
                None => dropped.push(*id),
            }
        }
        dropped.iter().for_each(|id| self.remove(*id));
        dropped
    }

    pub fn remove(&mut self, id: SlabId) {
        self.slabs.remove(&id);
    }

    pub fn iter(&self) -> impl Iterator<Item = (SlabId, &Slab<T>)> {
        self.slabs.iter().map(|(id, slab)| (*id, slab))
    }
}

impl<T> std::ops::Index<SlabId> for Slabs<T> {
    type Output = Slab<T>;

    fn index(&self, id: SlabId) -> &Slab<T> {
        &self.slabs[&id]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocate(slabs: &mut Slabs<()>, bytes: u64) -> Extent {
        let tenancy = slabs.tenancy_for(bytes);
        let (found, slab_bytes) = match tenancy {
            Tenancy::Shared => (slabs.claim_shared(bytes), slabs.shared_slab_bytes()),
            Tenancy::Alone => (slabs.claim_alone(bytes, padded(bytes)), padded(bytes)),
        };
        found.unwrap_or_else(|| {
            let id = slabs.next_id();
            slabs.add(id, (), slab_bytes, tenancy, bytes)
        })
    }

    #[test]
    fn a_full_gpu_needs_fewer_descriptors_than_a_process_is_usually_given() {
        for bytes in [1 << 20, 2 << 20, 5 << 20, 30 << 20, 128 << 20] {
            let mut slabs = Slabs::default();
            (0..(80 << 30) / bytes).for_each(|_| _ = allocate(&mut slabs, bytes));
            assert!(slabs.iter().count() <= 640, "{} slabs for vectors of {bytes}", slabs.iter().count());
        }
    }

    #[test]
    fn an_extent_is_reused_only_once_it_is_recycled() {
        for bytes in [0, 1000, 3 << 20] {
            let mut slabs = Slabs::default();
            let first = allocate(&mut slabs, bytes);
            slabs.retire(first);
            assert_ne!(allocate(&mut slabs, bytes), first);
            slabs.recycle(|(), extent| assert_eq!(extent, first));
            assert_eq!(allocate(&mut slabs, bytes), first);
        }
    }

    #[test]
    fn only_empty_slabs_are_dropped() {
        let mut slabs = Slabs::default();
        let [old, used, new] = [(); 3].map(|()| allocate(&mut slabs, 4 << 20));
        slabs.retire(old);
        slabs.retire(new);
        assert_eq!(slabs.drop_empty(0), []);
        slabs.recycle(|(), _| {});
        assert_eq!(slabs.drop_empty(5 << 20), [old.slab]);
        assert_eq!(slabs.drop_empty(0), [new.slab]);
        assert_eq!(slabs.iter().map(|(id, _)| id).collect::<Vec<_>>(), [used.slab]);
    }
}
