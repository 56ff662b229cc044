//! A filter of a few dozen items' capacity that has passed it, in one allocation.
//!
//! As a chain, its records would take three times what its items do, and one filter for each user is
//! where that counts. It answers as that chain would, and becomes it when its table first splits.
//!
//! ```text
//! blocks, probes, cells, slot width: u8 │ mean load: u16 │ 0, 0 │ the full layer │ the table's leaf
//! ```

use xxhash_rust::xxh3::xxh3_64;

use super::{note_steps, overflow_of, planned};
use crate::filter::base::budget::{Allowance, Demand};
use crate::filter::base::error::{Error, Result, validate};
use crate::filter::base::group::Effect;
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::{Block, Kernel, Portable, bits_set};
use crate::filter::base::spec::{Kind, Spec, Version};
use crate::filter::base::storage::{Mover, relocate_slice, size_class};
use crate::filter::base::wire::{Reader, Writer};
use crate::filter::kinds::bloom::Blocks;
use crate::filter::kinds::chain::{Chain, FILTER_BYTES, Write};
use crate::filter::kinds::overflow::{LoneLeaf, Tuning};

const HEAD_BYTES: usize = 8;
/// No capacity that the small form can hold in full has a larger layer.
const MOST_BLOCKS: u64 = 16;

#[derive(Clone)]
pub struct Tiny(Box<[u8]>);

impl Tiny {
    /// This form of a chain that has just taken over from the small form, if that left it full.
    pub fn of(chain: &Chain<Blocks>, spec: &Spec) -> Option<Self> {
        let layer = Some(chain.newest())
            .filter(|layer| layer.room() == 0 && layer.shape.count <= MOST_BLOCKS)?;
        Some(Self::join(
            layer.shape,
            layer.pages.whole(),
            LoneLeaf::empty(overflow_of(chain, spec)?),
        ))
    }

    fn join(blocks: Blocks, bits: &[u8], leaf: LoneLeaf) -> Self {
        let len = size_class((HEAD_BYTES + bits.len() + leaf.in_use().len()) as u64) as usize;
        let mut bytes = Vec::with_capacity(len);
        bytes.put(blocks.count as u8).put(blocks.probes).put(blocks.cells_per_block);
        leaf.tuning.write_to(&mut bytes);
        bytes.resize(HEAD_BYTES, 0);
        bytes.extend_from_slice(bits);
        bytes.extend_from_slice(leaf.in_use());
        bytes.resize(len, 0);
        Self(bytes.into())
    }

    #[inline]
    fn parts(&self) -> (Blocks, &[Block], LoneLeaf<'_>) {
        let head = &self.0[..HEAD_BYTES];
        let blocks = Blocks { count: head[0].into(), probes: head[1], cells_per_block: head[2] };
        let (bits, bytes) =
            self.0[HEAD_BYTES..].split_at(usize::from(head[0]) * size_of::<Block>());
        let tuning = Tuning::of(head[3], u16::from_le_bytes([head[4], head[5]]));
        (blocks, bits.as_chunks().0, LoneLeaf { tuning, bytes })
    }

    pub fn holds(&self, hash: Hash) -> bool {
        let (blocks, bits, leaf) = self.parts();
        let mut targets = (0..blocks.probes).map(|probe| blocks.probe(hash, probe));
        targets.all(|it| Portable.holds(&bits[it.block as usize], it.cells, blocks.cells_per_block))
            || leaf.holds(hash)
    }

    /// Adds an item, or changes nothing and gives `None` if that takes a chain.
    pub fn add(&mut self, hash: Hash, write: &Write) -> Result<Option<Effect>> {
        let (blocks, bits, leaf) = self.parts();
        if self.holds(hash) {
            return Ok(Some(Effect::Unchanged));
        } else if leaf.is_full() {
            return Ok(None);
        }
        let grown =
            Self::join(blocks, bits.as_flattened(), LoneLeaf { bytes: &leaf.with(hash), ..leaf });
        if grown.footprint() > self.footprint() {
            Demand::on_top_of(self.footprint(), grown.footprint() - self.footprint())
                .submit(write.budget)?;
        }
        *self = grown;
        note_steps(write.spec.capacity + self.overflow_items(), 1, write);
        Ok(Some(Effect::Added))
    }

    /// The items beyond the capacity.
    pub fn overflow_items(&self) -> u64 {
        self.parts().2.items()
    }

    /// The memory of the whole filter.
    pub fn footprint(&self) -> u64 {
        FILTER_BYTES + self.0.len() as u64
    }

    pub fn to_chain(&self, spec: &Spec, budget: &dyn Allowance) -> Result<Chain<Blocks>> {
        let ((_, bits, leaf), mut chain) = (self.parts(), planned(spec, Version::V2)?);
        let layer = chain.newest_mut();
        layer.overflow = (leaf.items() > 0).then(|| Box::new(leaf.to_table()));
        layer.count_in(spec.capacity + leaf.items(), bits_set(bits.as_flattened()));
        chain.allocate(budget)?;
        chain.newest_mut().pages.load(0, bits.as_flattened())?;
        chain.state.note_change(xxh3_64(bits.as_flattened()) ^ xxh3_64(leaf.in_use()));
        Ok(chain)
    }

    pub fn relocate(&mut self, mover: &mut dyn Mover) {
        relocate_slice(&mut self.0, mover);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let (_, bits, leaf) = self.parts();
        leaf.tuning.write_to(out);
        out.extend_from_slice(bits.as_flattened());
        out.extend_from_slice(leaf.in_use());
    }

    pub fn decode(spec: &Spec, version: Version, reader: &mut Reader) -> Result<Self> {
        const IMPOSSIBLE: &str = "a filter of this kind is never tiny";
        validate(version >= Version::V2 && spec.kind == Kind::Bloom && spec.scales(), IMPOSSIBLE)?;
        let blocks = planned(spec, version)?.newest().shape;
        validate(blocks.count <= MOST_BLOCKS, IMPOSSIBLE)?;
        let tuning = Tuning::read_from(reader)?.ok_or(Error::Damaged(IMPOSSIBLE))?;
        let bits = reader.0.split_off(..blocks.count as usize * size_of::<Block>());
        let bits = bits.ok_or(Error::Damaged("the header is cut short"))?;
        Ok(Self::join(blocks, bits, LoneLeaf::read(tuning, &mut reader.0)?))
    }
}
