//! The overflow table: a set of hash prefixes that grows a little at a time.
//!
//! A full Bloom layer cannot be made larger, because its items are gone. A prefix of a hash can be
//! moved, though, so this table takes what comes after. The idea is that of expandable filters
//! (Dayan, Bercea and Pagh, "Aleph Filter", 2024).
//!
//! ```text
//! key   ├─── depth ───┼─ 8 ─┼─── width − 1 ───┼──── unused ────
//!         the leaf      run   stored remainder
//! ```
//!
//! For every `mean_load` items one leaf is split in two, which takes a bit from each of its
//! remainders. So an old item keeps the prefix that it came with, and a new one gets a longer
//! prefix. Each doubling of the table then adds the same amount to the false-positive rate, and the
//! width is chosen once, for all the doublings that there can be.

mod batch;
mod directory;
pub mod leaf;
mod prefixes;
mod rates;
mod sample;
mod stored;
mod union;

pub use prefixes::Prefix;
pub use rates::{Coverage, Tuning};
pub use stored::Partition;
pub use union::Union;

use std::ops::Range;

use crate::filter::error::{Error, Result};
use crate::filter::parts::budget::Account;
use crate::filter::parts::hash::Hash;
use crate::filter::parts::storage::{Mover, boxed, size_class};
use directory::{Directory, FORK_BYTES, Node, Place};
use leaf::{CROWDED, LeafCodec};
use rates::key_of;

/// A key has no bits beyond these.
const KEY_BITS: u32 = 112;
/// The most that forking a crowded leaf takes: at each of 64 levels, a fork and a leaf of 256 spent entries.
const MOST_FORKING_BYTES: u64 = 64 * (FORK_BYTES + 2048);

/// The bits of a key after the `depth` that chose its leaf.
#[inline(always)]
fn rest_of(key: u128, depth: u32) -> u64 {
    (key << depth >> 64) as u64
}

/// What the only leaf of a table that has never split is searched for.
pub fn rest_at_root(hash: Hash) -> u64 {
    rest_of(key_of(hash), 0)
}

pub struct OverflowTable {
    tuning: Tuning,
    directory: Directory,
    /// The items that went in.
    pub items: u64,
    /// Splits make these a few more than the items.
    entries: u64,
    /// The memory of the leaves and forks.
    node_bytes: u64,
    coverage: Coverage,
    /// Whether any leaf has ever been deeper than its node of the directory.
    has_forked: bool,
}

impl OverflowTable {
    /// A table with no nodes yet.
    fn planned(tuning: Tuning, nodes: u64, items: u64) -> Self {
        let directory = Directory::planned(nodes);
        let coverage = Coverage::default();
        Self { tuning, directory, items, entries: 0, node_bytes: 0, coverage, has_forked: false }
    }

    /// An empty table that already has the memory for one item, so that its first add cannot fail.
    pub fn empty(tuning: Tuning, account: &mut Account) -> Result<Box<Self>> {
        let mut table = Self::planned(tuning, 1, 0);
        table.put(1, Node::Leaf(leaf::room_for(tuning.codec.bytes_for(1))?))?;
        account.spend(table.footprint())?;
        boxed(table)
    }

    /// The table whose only leaf is a copy of this one.
    pub fn of_leaf(tuning: Tuning, leaf: &[u8]) -> Result<Box<Self>> {
        let entries = tuning.codec.entries(leaf)?;
        let mut table = Self::planned(tuning, 1, entries.len() as u64);
        table.coverage.include_all(Place::of(1), &entries);
        table.put(1, Node::Leaf(tuning.codec.build(&entries)?))?;
        boxed(table)
    }

    fn put(&mut self, number: u64, node: Node) -> Result<()> {
        let (bytes, entries) = node.size();
        self.has_forked |= matches!(node, Node::Fork(_));
        *self.directory.slot_for(number)? = node;
        self.node_bytes += bytes;
        self.entries += entries;
        Ok(())
    }

    pub fn tuning(&self) -> Tuning {
        self.tuning
    }

    pub fn footprint(&self) -> u64 {
        size_class(size_of::<Self>() as u64)
            + Directory::footprint(self.directory.len())
            + self.node_bytes
    }

    /// The chance that it holds an item that was not added.
    pub fn error(&self) -> f64 {
        self.coverage.rate()
    }

    /// The same, exactly.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// Takes the nodes of the table that this one is the outline of.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        *self = Self { directory: source.directory.try_clone()?, items: self.items, ..*source };
        Ok(())
    }

    /// See [`Directory::relocate`].
    pub fn relocate(&mut self, start: u64, mover: &mut dyn Mover) -> Option<u64> {
        self.directory.relocate(start, mover)
    }

    /// Inserts a key that it does not hold, where that takes memory. A refusal changes nothing.
    #[inline(never)]
    fn grow_for(&mut self, key: u128, account: &mut Account) -> Result<()> {
        let (number, node_depth) = self.directory.number_of(key);
        let (leaf, leaf_depth) = self.directory.node(number).descend(key, node_depth);
        let (held, most) = (self.footprint(), self.most_bytes_for(leaf::len(leaf), leaf.len()));
        account.spend(most)?;
        let (grown, depth) = with_key(leaf, key, leaf_depth, self.tuning.codec)?;
        let old = self.replace(number, key, node_depth..leaf_depth, grown);
        if self.items >= self.room()
            && let Err(refusal) = self.split_next()
        {
            self.replace(number, key, node_depth..leaf_depth, old);
            return Err(refusal);
        }
        self.count_in(key, depth);
        account.resize(held + most, self.footprint().min(held + most))
    }

    /// Replaces the node that lies on the key's path at the end of `depths`, under node `number`.
    fn replace(&mut self, number: u64, key: u128, depths: Range<u32>, node: Node) -> Node {
        let after = node.size();
        self.has_forked |= matches!(node, Node::Fork(_));
        let old = std::mem::replace(self.directory.node_mut(number).below(key, depths), node);
        self.note_resized(old.size(), after);
        old
    }

    fn split_next(&mut self) -> Result<()> {
        let number = self.directory.len();
        self.directory.reserve_next()?;
        let halves = match self.directory.node_mut(number) {
            Node::Fork(halves) => halves.each_mut().map(std::mem::take),
            Node::Leaf(leaf) => self.tuning.codec.split(leaf)?.map(Node::Leaf),
        };
        match self.directory.node(number) {
            Node::Fork(_) => self.node_bytes -= FORK_BYTES,
            leaf @ Node::Leaf(_) => {
                self.note_resized(leaf.size(), halves[0].size());
                self.note_resized((0, 0), halves[1].size());
            }
        }
        self.directory.grow(halves);
        Ok(())
    }

    /// The items that the table takes before its next split.
    #[inline(always)]
    fn room(&self) -> u64 {
        self.directory.len() * u64::from(self.tuning.mean_load)
    }

    fn note_resized(&mut self, before: (u64, u64), after: (u64, u64)) {
        self.node_bytes = self.node_bytes + after.0 - before.0;
        self.entries = self.entries + after.1 - before.1;
    }

    #[inline(always)]
    fn count_in(&mut self, key: u128, depth: u32) {
        self.items += 1;
        self.coverage.include(key, self.tuning.codec.longest_prefix(depth));
    }

    /// The most memory that `more` items take, unless they were chosen to share a leaf.
    pub fn most_bytes_for_more(&self, more: u64) -> u64 {
        /// The step between the size classes of the largest ordinary leaves.
        const MOST_GROWTH_OF_A_LEAF: u64 = 512;
        let (nodes, splits) =
            (self.directory.len(), (self.items + more).saturating_sub(self.room()).min(more));
        let leaves = self.tuning.most_bytes(more) + MOST_GROWTH_OF_A_LEAF * (more + splits);
        leaves + Directory::footprint(nodes + splits).saturating_sub(Directory::footprint(nodes))
    }

    /// The most that an insert into a leaf of `len` entries in `held` bytes can take.
    #[cold]
    fn most_bytes_for(&self, len: usize, held: usize) -> u64 {
        let needed = size_class(self.tuning.codec.bytes_for(len + 1) as u64);
        let mut bytes = needed.saturating_sub(held as u64);
        if len >= CROWDED {
            bytes += MOST_FORKING_BYTES;
        }
        if self.items >= self.room() {
            let nodes = self.directory.len();
            bytes += Directory::footprint(nodes + 1) - Directory::footprint(nodes);
            // Spent entries double, and each half is rounded up.
            if let Node::Leaf(leaf) = self.directory.node(nodes) {
                bytes += 2 * leaf.len() as u64 + 128;
            }
        }
        bytes
    }
}

/// What takes the place of a leaf once it has the key too, and the depth of the key's leaf.
fn with_key(leaf: &[u8], key: u128, depth: u32, codec: LeafCodec) -> Result<(Node, u32)> {
    if leaf::len(leaf) < CROWDED {
        return Ok((Node::Leaf(codec.with(leaf, rest_of(key, depth))?), depth));
    }
    // Only a forged table is crowded where keys no longer differ.
    if depth >= KEY_BITS {
        return Err(Error::TooManyLayers);
    }
    let (halves, side) = (codec.split(leaf)?, (key << depth >> 127) as usize);
    let (grown, depth) = with_key(&halves[side], key, depth + 1, codec)?;
    let mut halves = halves.map(Node::Leaf);
    halves[side] = grown;
    Ok((Node::Fork(boxed(halves)?), depth))
}
