//! The small stage of a plain filter: an array of hashes and then, if that reaches the capacity, [`Tiny`].

use super::tiny::Tiny;
use super::{Bloom, is_textbook};
use crate::filter::error::Result;
use crate::filter::figures::{Figures, LayerReport};
use crate::filter::kinds::absorbing::Absorbing;
use crate::filter::kinds::contract::Answer;
use crate::filter::kinds::stages::{Small, TINY};
use crate::filter::parts::answers::Adding;
use crate::filter::parts::budget::{Account, Budget, Unlimited};
use crate::filter::parts::group::Effect;
use crate::filter::parts::hash::Hash;
use crate::filter::parts::hash_array::{
    BOOKKEEPING_BYTES, HashArray, MOST_HASHES, Width, layer_bytes,
};
use crate::filter::parts::storage::Mover;
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::Spec;

impl Absorbing for Bloom {
    const REPEAT: Effect = Effect::Unchanged;
    const MOST_COPIES: u64 = 1;

    #[inline(always)]
    fn width(spec: &Spec) -> Width {
        Width::of(spec.hashing())
    }

    /// As many hashes as fit in the memory of the dense stage. A textbook filter promises exact bits, so
    /// it has no small stage.
    fn limit(spec: &Spec) -> usize {
        let words = (layer_bytes(spec.capacity, spec.error) + BOOKKEEPING_BYTES) / 8;
        let hashes = (words / Self::width(spec) as u64).min(spec.capacity).min(MOST_HASHES);
        if is_textbook(spec) { 0 } else { hashes as usize }
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, _: &mut Account) -> Result<()> {
        self.newest_mut().insert_counting(hash);
        Ok(())
    }
}

pub enum SmallBloom {
    Hashes(HashArray),
    Tiny(Tiny),
}

impl Small<Bloom> for SmallBloom {
    fn empty(spec: &Spec) -> Option<Self> {
        Small::<Bloom>::empty(spec).map(Self::Hashes)
    }

    #[inline]
    fn holds(&self, hash: Hash, spec: &Spec, now: u64) -> bool {
        match self {
            Self::Hashes(array) => Small::<Bloom>::holds(array, hash, spec, now),
            Self::Tiny(tiny) => tiny.holds(hash),
        }
    }

    fn add(&mut self, hash: Hash, spec: &Spec, adding: &Adding) -> Result<Option<Effect>> {
        let array = match self {
            Self::Hashes(array) => array,
            Self::Tiny(tiny) => return tiny.add(hash, spec, adding.budget),
        };
        let effect = Small::<Bloom>::add(array, hash, spec, adding)?;
        if effect.is_some() || (array.len(Bloom::width(spec)) as u64) < spec.capacity {
            return Ok(effect);
        }
        let Some(mut tiny) = Tiny::of(&array.to_dense(spec, 0, adding.budget)?, spec)? else {
            return Ok(None);
        };
        let is_new = tiny.add(hash, spec, adding.budget)? == Some(Effect::Added);
        *self = Self::Tiny(tiny);
        // Replicas must repeat the change of stage, even if the item is a false positive there.
        Ok(Some(if is_new { Effect::Added } else { Effect::Repeated }))
    }

    fn to_dense(&self, spec: &Spec, now: u64, budget: &dyn Budget) -> Result<Bloom> {
        match self {
            Self::Hashes(array) => array.to_dense(spec, now, budget),
            Self::Tiny(tiny) => tiny.to_dense(spec, budget),
        }
    }

    fn figures(&self, spec: &Spec, now: u64) -> Figures {
        match self {
            Self::Hashes(array) => Small::<Bloom>::figures(array, spec, now),
            Self::Tiny(tiny) => Figures {
                items: spec.capacity + tiny.overflow_items(),
                overflow_items: tiny.overflow_items(),
                has_overflowed: true,
                ..Figures::default()
            },
        }
    }

    fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>> {
        match self {
            Self::Hashes(array) => Small::<Bloom>::report(array, spec, now),
            Self::Tiny(tiny) => tiny.to_dense(spec, &Unlimited)?.report(spec, now),
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Hashes(array) => array.bytes(),
            Self::Tiny(tiny) => tiny.bytes(),
        }
    }

    fn try_clone(&self) -> Result<Self> {
        match self {
            Self::Hashes(array) => array.try_clone().map(Self::Hashes),
            Self::Tiny(tiny) => tiny.try_clone().map(Self::Tiny),
        }
    }

    fn relocated(self, mover: &mut dyn Mover) -> Self {
        match self {
            Self::Hashes(array) => Self::Hashes(array.relocated(mover)),
            Self::Tiny(tiny) => Self::Tiny(tiny.relocated(mover)),
        }
    }

    fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        match self {
            Self::Hashes(array) => Small::<Bloom>::encode(array, spec, out),
            Self::Tiny(tiny) => tiny.encode(out.put(TINY)),
        }
    }

    fn decode(stage: u8, spec: &Spec, reader: &mut Reader) -> Result<Self> {
        if stage == TINY {
            return Tiny::decode(spec, reader).map(Self::Tiny);
        }
        Small::<Bloom>::decode(stage, spec, reader).map(Self::Hashes)
    }
}
