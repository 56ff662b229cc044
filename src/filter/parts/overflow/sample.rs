//! Reading a part of a table. Hashes are uniform, so the items of any range of keys are a random sample.

use super::directory::{Directory, Node, Place};
use super::leaf::{self, CROWDED};
use super::prefixes::Prefix;
use super::rates::key_of;
use super::{OverflowTable, rest_of};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::kernel::Portable;
use crate::filter::parts::storage::prefetch;

impl OverflowTable {
    /// Its first prefixes, and those of `other`'s nodes that they meet, until these come to `enough`.
    /// So a small table is read whole, and costs only a few nodes of a large one.
    pub fn sample_beside(&self, other: &Self, enough: usize) -> [Vec<Prefix>; 2] {
        let room =
            |table: &Self| Vec::with_capacity((enough + CROWDED).min(table.entries as usize));
        let (mut own, mut others, mut unread) = (room(self), room(other), Some(0));
        // Nodes count too, since an empty one also takes time.
        let (mut nodes, mut is_enough) = (0, false);
        for number in Directory::numbers(self.directory.len()) {
            self.prefixes_under(number, |prefix| {
                while let Some(key) = unread.filter(|&key| key <= prefix.end()) {
                    is_enough = others.len() + nodes >= enough;
                    if is_enough {
                        return;
                    }
                    let (number, _) = other.directory.number_of(key.max(prefix.start()));
                    other.prefixes_under(number, |prefix| prefix.join_onto(&mut others));
                    (unread, nodes) = (Place::of(number).end().checked_add(1), nodes + 1);
                }
                prefix.join_onto(&mut own);
            });
            if is_enough {
                break;
            }
        }
        [own, others]
    }

    /// Given ascending values of a hash's `low`, it says how many entries lie before each. It reads
    /// only the length of the leaves that it passes.
    pub fn ranks(&self) -> impl FnMut(u64) -> u64 {
        let mut numbers = Directory::numbers(self.directory.len()).peekable();
        let (mut ahead, mut passed) = (Directory::numbers(self.directory.len()).skip(16), 0);
        move |low| {
            let key = key_of(Hash { low, high: 0 });
            let (number, mut depth) = self.directory.number_of(key);
            while let Some(before) = numbers.next_if(|&next| next != number) {
                // Leaves are scattered in memory.
                if let Some(Node::Leaf(leaf)) = ahead.next().map(|it| self.directory.node(it)) {
                    leaf.iter().step_by(64).take(2).for_each(prefetch);
                }
                passed += self.directory.node(before).size().1;
            }
            let (mut node, mut rank) = (self.directory.node(number), passed);
            while let Node::Fork(halves) = node {
                let side = (key << depth >> 127) as usize;
                rank += halves[..side].iter().map(|half| half.size().1).sum::<u64>();
                (node, depth) = (&halves[side], depth + 1);
            }
            let ((leaf, _), rest) = (node.descend(key, depth), rest_of(key, depth));
            let (_, gap) = self.tuning.codec.search(leaf, leaf::locate(Portable, leaf, rest), rest);
            rank + u64::from(gap.index)
        }
    }

    /// The nodes of its directory.
    pub fn nodes(&self) -> u64 {
        self.directory.len()
    }
}
