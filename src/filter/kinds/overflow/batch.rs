//! The hot loops: a group of items against the table.
//!
//! Each step asks for what the next one reads: the nodes, then the bitmaps, then the slots.

use arrayvec::ArrayVec;

use super::Overflow;
use super::leaf::{self, CROWDED, Gap, Run};
use super::rates::key_of;
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, GROUP, Mask, members};
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::{Job, Kernel, dispatch};
use crate::filter::base::storage::prefetch;

/// The bits of a key after those that chose its leaf.
#[inline(always)]
pub fn rest_of(key: u128, depth: u32) -> u64 {
    (key << depth >> 64) as u64
}

/// What a search found out about an item.
#[derive(Clone, Copy)]
struct Sighting {
    is_held: bool,
    gap: Gap,
    /// The depth and the length of its leaf. While those stay, so does the gap.
    leaf: (u8, u16),
}

impl Overflow {
    /// The `wanted` items that the table holds.
    #[inline]
    pub fn find(&self, hashes: &[Hash], wanted: Mask) -> Mask {
        dispatch(Find { table: self, hashes, wanted })
    }

    /// Adds the `wanted` items, until one is refused. `ask` gets the table's bytes and the most that it needs more.
    #[inline]
    pub fn add(
        &mut self,
        hashes: &[Hash],
        wanted: Mask,
        ask: &dyn Fn(u64, u64) -> Result<()>,
    ) -> Added {
        dispatch(Add { table: self, hashes, wanted, ask })
    }

    /// Tells `take` of each `wanted` item. `WHOLE` fetches all that an insert would move.
    #[inline(always)]
    fn search<const WHOLE: bool>(
        &self,
        kernel: impl Kernel,
        hashes: &[Hash],
        wanted: Mask,
        mut take: impl FnMut(usize, Sighting),
    ) {
        let (codec, directory) = (self.tuning.codec, &self.directory);
        let mut nodes = ArrayVec::<_, GROUP>::new();
        nodes.extend(members(wanted).map(move |index| {
            let key = key_of(hashes[index]);
            let (number, depth) = directory.number_of(key);
            let node = directory.node(number);
            prefetch(node);
            (node, key, depth)
        }));
        let mut leaves = ArrayVec::<_, GROUP>::new();
        leaves.extend(nodes.iter().map(|&(node, key, depth)| {
            let (leaf, depth) = node.descend(key, depth);
            prefetch(&leaf[0]);
            prefetch(&leaf[(leaf.len() - 1).min(64)]);
            (leaf, rest_of(key, depth), depth as u8, Run::default())
        }));
        for (leaf, rest, _, run) in &mut leaves {
            *run = leaf::locate(kernel, leaf, *rest);
            codec.prefetch(leaf, *run, if WHOLE { &[0, 64, 128, 192, 256, 320] } else { &[0, 7] });
        }
        for (index, &(leaf, rest, depth, run)) in members(wanted).zip(&leaves) {
            let (is_held, gap) = codec.search(leaf, run, rest);
            take(index, Sighting { is_held, gap, leaf: (depth, leaf::len(leaf) as u16) });
        }
    }
}

struct Find<'a> {
    table: &'a Overflow,
    hashes: &'a [Hash],
    wanted: Mask,
}

impl Job for Find<'_> {
    type Output = Mask;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> Mask {
        let mut found = 0;
        let take = |index, sighting: Sighting| found |= Mask::from(sighting.is_held) << index;
        self.table.search::<false>(kernel, self.hashes, self.wanted, take);
        found
    }
}

struct Add<'a> {
    table: &'a mut Overflow,
    hashes: &'a [Hash],
    wanted: Mask,
    ask: &'a dyn Fn(u64, u64) -> Result<()>,
}

impl Job for Add<'_> {
    type Output = Added;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> Added {
        let Self { table, hashes, wanted, ask } = self;
        let mut sightings = ArrayVec::<_, GROUP>::new();
        table.search::<true>(kernel, hashes, wanted, |_, sighting| sightings.push(sighting));
        let (codec, mut new) = (table.tuning.codec, 0);
        for (index, sighting) in members(wanted).zip(&sightings) {
            let (key, must_split) = (key_of(hashes[index]), table.items >= table.room());
            let (number, depth) = table.directory.number_of(key);
            let (leaf, depth) = table.directory.node_mut(number).leaf_mut(key, depth);
            let (rest, len, bytes) = (rest_of(key, depth), leaf::len(leaf), leaf.len());
            let (is_held, gap) = if sighting.leaf == (depth as u8, len as u16) {
                (sighting.is_held, sighting.gap)
            } else {
                codec.search(leaf, leaf::locate(kernel, leaf, rest), rest)
            };
            if is_held {
                continue;
            }
            if must_split || len >= CROWDED || codec.bytes_for(len + 1) > bytes {
                let granted = ask(table.footprint(), table.most_bytes_for(len, bytes));
                if let Err(refusal) = granted.and_then(|()| table.grow_for(key)) {
                    return Added::all(&hashes[..index], new).refused(refusal);
                }
            } else {
                codec.insert(kernel, leaf, gap, rest);
                table.entries += 1;
                table.count_in(key, depth);
            }
            new |= 1 << index;
        }
        Added::all(hashes, new)
    }
}
