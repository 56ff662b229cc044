//! Every kind of allocated filter, as one closed list. A new kind is a variant
//! here, and the compiler then asks for the rest.

use arrayvec::ArrayVec;

use super::base::budget::{Allowance, Demand, Unlimited};
use super::base::error::Result;
use super::base::group::GROUP;
use super::base::hash::Hash;
use super::base::spec::{Dialect, Kind, Spec, Version};
use super::base::storage::{Mover, relocate_box, relocate_vec};
use super::base::wire::Reader;
use super::foreign::java::{self, JavaBits};
use super::foreign::redisbloom;
use super::kinds::bloom::Blocks;
use super::kinds::chain::{Chain, Layer, MAX_LAYERS, Shape, State, Structure};
use super::kinds::counting::{self, Counters};
use super::kinds::cuckoo::{self, Table};
use super::kinds::plain;
use super::kinds::window::{self, Generation};

pub enum Dense {
    /// Textbook filters too.
    Plain(Chain<Blocks>),
    Counting(Chain<Counters>),
    Window(Chain<Generation>),
    Cuckoo(Chain<Table>),
    RedisBloom(Chain<redisbloom::Bits>),
    RedisCuckoo(Chain<redisbloom::Slots>),
    Java(Chain<JavaBits>),
}

/// Evaluates `$body` with `$chain` bound to the chain, whatever its shape.
macro_rules! with_chain {
    ($dense:expr, $chain:ident => $body:expr) => {
        match $dense {
            Dense::Plain($chain) => $body,
            Dense::Counting($chain) => $body,
            Dense::Window($chain) => $body,
            Dense::Cuckoo($chain) => $body,
            Dense::RedisBloom($chain) => $body,
            Dense::RedisCuckoo($chain) => $body,
            Dense::Java($chain) => $body,
        }
    };
}
pub(super) use with_chain;

pub type Group = ArrayVec<Hash, GROUP>;

/// How a kind hashes its items.
#[derive(Clone, Copy)]
pub enum Hashing {
    Short,
    Long,
    RedisBloom,
    RedisCuckoo,
    Java(Dialect),
}

impl Hashing {
    #[inline(always)]
    pub fn of(spec: &Spec) -> Self {
        match spec.kind {
            Kind::Bloom
            | Kind::Counting
            | Kind::Window { .. }
            | Kind::Textbook { .. }
            | Kind::Cuckoo(_) => {
                if spec.needs_long_hash() {
                    Self::Long
                } else {
                    Self::Short
                }
            }
            Kind::RedisBloom { .. } => Self::RedisBloom,
            Kind::RedisCuckoo(_) => Self::RedisCuckoo,
            Kind::Java { dialect, .. } => Self::Java(dialect),
        }
    }

    #[inline(always)]
    pub fn hash(self, item: &[u8], seed: u64) -> Hash {
        match self {
            Self::Short => Hash::short(item, seed),
            Self::Long => Hash::long(item, seed),
            Self::RedisBloom => redisbloom::bloom_hash(item),
            Self::RedisCuckoo => redisbloom::cuckoo_hash(item),
            Self::Java(Dialect::Guava) => java::guava::hash(item),
            Self::Java(Dialect::Redisson) => java::redisson::hash(item),
        }
    }

    /// Replaces `group` with the hashes of the next items; false once there are none.
    #[inline(always)]
    pub fn next_group<'a>(
        self,
        seed: u64,
        items: &mut impl Iterator<Item = &'a [u8]>,
        group: &mut Group,
    ) -> bool {
        group.clear();
        let items = items.take(GROUP);
        // The quick hashes get loops of their own, with no choice inside.
        match self {
            Self::Short => group.extend(items.map(|item| Hash::short(item, seed))),
            Self::Long => group.extend(items.map(|item| Hash::long(item, seed))),
            Self::RedisBloom => group.extend(items.map(redisbloom::bloom_hash)),
            Self::RedisCuckoo => group.extend(items.map(redisbloom::cuckoo_hash)),
            Self::Java(_) => group.extend(items.map(|item| self.hash(item, seed))),
        }
        !group.is_empty()
    }
}

impl Dense {
    /// What a filter starts with in `generation`, planned but not allocated.
    pub fn planned(spec: &Spec, version: Version, generation: u64) -> Result<Self> {
        Ok(match spec.kind {
            Kind::Bloom | Kind::Textbook { .. } => Self::Plain(plain::planned(spec, version)?),
            Kind::Java { .. } => Self::Java(java::planned(spec)?),
            Kind::Counting => Self::Counting(counting::planned(spec, version)?),
            Kind::Window { .. } => Self::Window(window::planned(spec, version, generation)?),
            Kind::Cuckoo(buckets) => Self::Cuckoo(cuckoo::planned(spec, version, buckets)?),
            Kind::RedisBloom { rounded, .. } => {
                Self::RedisBloom(redisbloom::bloom::planned(spec, rounded)?)
            }
            Kind::RedisCuckoo(buckets) => {
                Self::RedisCuckoo(redisbloom::cuckoo::planned(spec, buckets))
            }
        })
    }

    /// Reads what [`Structure::encode`] wrote, planned but not allocated.
    pub fn decode(spec: &Spec, version: Version, reader: &mut Reader) -> Result<Self> {
        Ok(match spec.kind {
            Kind::Bloom | Kind::Textbook { .. } => {
                Self::Plain(plain::decode(spec, version, reader)?)
            }
            Kind::Java { .. } => Self::Java(java::decode(spec, version, reader)?),
            Kind::Counting => Self::Counting(counting::decode(version, reader)?),
            Kind::Window { .. } => Self::Window(window::decode(version, reader)?),
            Kind::Cuckoo(buckets) => Self::Cuckoo(cuckoo::decode(version, buckets, reader)?),
            Kind::RedisBloom { .. } => Self::RedisBloom(redisbloom::agreeing(
                spec,
                redisbloom::bloom_codec::read_header(reader)?,
            )?),
            Kind::RedisCuckoo(_) => Self::RedisCuckoo(redisbloom::agreeing(
                spec,
                redisbloom::cuckoo_codec::read_header(reader)?,
            )?),
        })
    }

    #[inline(always)]
    pub fn structure(&self) -> &dyn Structure {
        with_chain!(self, chain => chain)
    }

    #[inline(always)]
    pub fn structure_mut(&mut self) -> &mut dyn Structure {
        with_chain!(self, chain => chain)
    }

    #[inline(always)]
    pub fn state(&self) -> &State {
        with_chain!(self, chain => &chain.state)
    }

    #[inline(always)]
    pub fn state_mut(&mut self) -> &mut State {
        with_chain!(self, chain => &mut chain.state)
    }

    pub fn as_plain(&self) -> Option<&Chain<Blocks>> {
        if let Self::Plain(chain) = self { Some(chain) } else { None }
    }

    pub fn depth(&self) -> usize {
        with_chain!(self, chain => chain.layers.len())
    }

    pub fn layer(&self, index: usize) -> &Layer<dyn Shape> {
        with_chain!(self, chain => &chain.layers[index])
    }

    pub fn layer_mut(&mut self, index: usize) -> &mut Layer<dyn Shape> {
        with_chain!(self, chain => &mut chain.layers[index])
    }

    /// Oldest first.
    pub fn layers(&self) -> impl Iterator<Item = &Layer<dyn Shape>> {
        (0..self.depth()).map(|index| self.layer(index))
    }

    pub fn bytes(&self) -> u64 {
        with_chain!(self, chain => chain.footprint())
    }

    /// Gives the planned layers their memory, if the budget allows.
    pub fn allocate(&mut self, budget: &dyn Allowance) -> Result<()> {
        with_chain!(self, chain => chain.allocate(budget))
    }

    /// The same layers and counts, planned but not allocated.
    pub fn outline(&self, spec: &Spec) -> Result<Self> {
        let mut encoded = Vec::new();
        self.structure().encode(spec, &mut encoded);
        Self::decode(spec, self.state().version, &mut Reader(&encoded))
    }

    /// A copy, if the budget allows one.
    pub fn try_clone(&self, spec: &Spec, budget: &dyn Allowance) -> Result<Self> {
        Demand::whole(self.bytes()).submit(budget)?;
        let mut copy = self.outline(spec)?;
        copy.allocate(&Unlimited)?;
        copy.state_mut().missing.clone_from(&self.state().missing);
        for (index, original) in self.layers().enumerate() {
            let layer = copy.layer_mut(index);
            layer.fill = original.fill.min(layer.shape.cells());
            for (page, source) in layer.pages.iter_mut().zip(original.pages.iter()) {
                page.copy_from_slice(source);
            }
            if let (Some(table), Some(source)) = (&mut layer.overflow, &original.overflow) {
                table.copy_from(source);
            }
        }
        Ok(copy)
    }

    /// Offers the allocations to `mover`, from `start` on: a layer, and above
    /// that a slot of its overflow table. Returns where to resume, if it had to pause.
    pub fn relocate(&mut self, start: usize, mover: &mut dyn Mover) -> Option<usize> {
        const LAYERS: usize = MAX_LAYERS + 1;
        with_chain!(self, chain => relocate_vec(&mut chain.layers, mover));
        let mut slot = start / LAYERS;
        (start % LAYERS..self.depth()).find_map(|index| {
            let (layer, slot) = (self.layer_mut(index), std::mem::take(&mut slot));
            if slot == 0 {
                layer.pages.relocate(mover);
                layer.shape.relocate(mover);
                layer.overflow = layer.overflow.take().map(|table| relocate_box(table, mover));
            }
            match layer.overflow.as_mut().and_then(|table| table.relocate(slot as u64, mover)) {
                Some(slot) => Some(slot as usize * LAYERS + index),
                None => mover.must_pause().then_some(index + 1),
            }
        })
    }
}
