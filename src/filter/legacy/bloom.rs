//! A plain or textbook filter that grows by layers, and has no overflow table.

use crate::filter::error::Result;
use crate::filter::kinds::absorbing::Absorbing;
use crate::filter::kinds::bloom::{self, Source, first_layer, is_textbook, next_layer};
use crate::filter::kinds::contract::{Add, Store};
use crate::filter::kinds::stages::Stages;
use crate::filter::parts::answers::Adding;
use crate::filter::parts::blocks::{BitBlocks, BitLayer, Blocks, find, reach};
use crate::filter::parts::budget::Account;
use crate::filter::parts::group::{Added, Effect, first};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::hash_array::{HashArray, Width, usual_limit};
use crate::filter::parts::layers::Chain;
use crate::filter::parts::wire::Reader;
use crate::filter::spec::Spec;

#[derive(Default)]
pub struct LayersOnly;

pub type Bloom = Chain<BitBlocks, LayersOnly>;

pub fn source(filter: &Stages<Bloom, HashArray>) -> Source<'_> {
    match filter {
        Stages::Small(array) => Source::Hashes(array, Width::Wide),
        Stages::Dense(bloom) => Source::Dense(&bloom.layers, bloom.state.history),
    }
}

/// For a union that has no table.
impl From<bloom::Bloom> for Bloom {
    fn from(Chain { layers, state, .. }: bloom::Bloom) -> Self {
        Self { layers, state, own: LayersOnly }
    }
}

impl Store for Bloom {
    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, |shape, out| shape.blocks.write_to(out));
    }

    fn decode(_: &Spec, reader: &mut Reader) -> Result<Self> {
        Self::read_from(reader, |_, reader| {
            Ok(BitBlocks { blocks: Blocks::read_from(reader)?, overflow: None, label: () })
        })
    }
}

impl Add for Bloom {
    fn planned(spec: &Spec) -> Result<Self> {
        Self::starting_with(first_layer(spec)?)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        reach(self, spec.expansion, byte_limit, |plan| BitLayer::sized_for(plan, ()))
    }

    fn add(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        if !is_textbook(spec) {
            return self.add_by_layers(hashes, find, BitLayer::insert, |chain| {
                chain.grow(spec.expansion, next_layer, &mut chain.account(adding.budget))
            });
        }
        let added = Added::all(hashes, self.newest_mut().insert(hashes, first(hashes.len())));
        self.state.note_added(hashes, &added);
        added
    }
}

impl Absorbing for Bloom {
    const REPEAT: Effect = Effect::Unchanged;
    const MOST_COPIES: u64 = 1;

    fn limit(spec: &Spec) -> usize {
        if is_textbook(spec) { 0 } else { usual_limit(spec.capacity, spec.error) }
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, _: &mut Account) -> Result<()> {
        self.newest_mut().insert_counting(hash);
        Ok(())
    }
}
