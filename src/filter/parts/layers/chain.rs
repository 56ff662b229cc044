//! The layers of a filter that grows by adding more.

use super::layer::{FILTER_BYTES, Layer, Layers, Shape};
use super::plan::MAX_LAYERS;
use super::state::State;
use crate::filter::error::{Error, Result, validate};
use crate::filter::parts::budget::{Account, Budget};
use crate::filter::parts::group::{Added, Mask, first};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::storage::{Mover, relocate_vec, reserve, size_class};
use crate::filter::parts::wire::{Reader, Writer};

pub struct Chain<S, K = ()> {
    /// The oldest comes first.
    pub layers: Vec<Layer<S>>,
    pub state: State,
    /// What the kind keeps for the filter as a whole.
    pub own: K,
}

impl<S: Shape, K: Default + Send + Sync + 'static> Chain<S, K> {
    pub fn of(layers: Vec<Layer<S>>) -> Self {
        Self { layers, state: State::default(), own: K::default() }
    }

    pub fn starting_with(layer: Layer<S>) -> Result<Self> {
        let mut chain = Self::of(Vec::new());
        reserve(&mut chain.layers, 1)?;
        chain.layers.push(layer);
        Ok(chain)
    }

    pub fn newest(&self) -> &Layer<S> {
        &self.layers[self.layers.len() - 1]
    }

    pub fn newest_mut(&mut self) -> &mut Layer<S> {
        let last = self.layers.len() - 1;
        &mut self.layers[last]
    }

    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).fold(0, u64::saturating_add)
    }

    pub fn capacity(&self) -> u64 {
        self.layers.iter().map(|layer| layer.plan.capacity).fold(0, u64::saturating_add)
    }

    #[inline]
    pub fn account<'a>(&self, budget: &'a dyn Budget) -> Account<'a> {
        Account::new(budget, self.footprint())
    }

    /// Allocates a planned layer and appends it.
    pub fn push(&mut self, mut layer: Layer<S>, account: &mut Account) -> Result<()> {
        if self.layers.len() >= MAX_LAYERS {
            return Err(Error::TooManyLayers);
        }
        account.spend(layer.footprint())?;
        layer.pages.allocate()?;
        reserve(&mut self.layers, 1)?;
        self.layers.push(layer);
        Ok(())
    }

    /// Appends the layer that `next` plans from the newest one and the new one's index.
    /// A filter whose `expansion` is 0 is full instead.
    pub fn grow(
        &mut self,
        expansion: u16,
        next: impl Fn(&Layer<S>, usize, u16) -> Result<Layer<S>>,
        account: &mut Account,
    ) -> Result<()> {
        if expansion == 0 {
            return Err(Error::Full);
        }
        self.push(next(self.newest(), self.layers.len(), expansion)?, account)?;
        account.budget.note_growth();
        Ok(())
    }

    /// As [`Self::grow`], for the filters whose expansions the operator limits.
    pub fn expand(
        &mut self,
        expansion: u16,
        next: impl Fn(&Layer<S>, usize, u16) -> Result<Layer<S>>,
        account: &mut Account,
    ) -> Result<()> {
        if expansion > 0 {
            account.budget.permit_expansion(self.layers.len())?;
        }
        self.grow(expansion, next, account)
    }

    /// The capacity that [`Self::grow`] would reach within `byte_limit`.
    pub fn reach(
        &self,
        expansion: u16,
        next: impl Fn(&Layer<S>, usize, u16) -> Result<Layer<S>>,
        byte_limit: u64,
    ) -> u64 {
        let (mut bytes, mut capacity, mut last) = (self.footprint(), self.capacity(), None);
        for index in (self.layers.len()..MAX_LAYERS).take_while(|_| expansion > 0) {
            let Ok(layer) = next(last.as_ref().unwrap_or(self.newest()), index, expansion) else {
                break;
            };
            bytes = bytes.saturating_add(layer.footprint());
            if bytes > byte_limit {
                break;
            }
            capacity = capacity.saturating_add(layer.plan.capacity);
            last = Some(layer);
        }
        capacity
    }

    /// The step that all Bloom filters share: items that no layer holds go into the newest.
    /// It takes some items from the front, or none if the first is new and the layer is full.
    #[inline]
    pub fn fill_newest(
        &mut self,
        hashes: &[Hash],
        find: impl Fn(&[Layer<S>], &[Hash], Mask) -> Mask,
        insert: impl Fn(&mut Layer<S>, &[Hash], Mask) -> Mask,
    ) -> Option<Added> {
        let run = &hashes[..self.newest().room().min(hashes.len() as u64) as usize];
        if run.is_empty() {
            let known = |hashes: &[Hash]| find(&self.layers, hashes, first(hashes.len()));
            return (known(&hashes[..1]) != 0)
                .then(|| Added::skipped(known(hashes).trailing_ones()));
        }
        let (older, all) = (&self.layers[..self.layers.len() - 1], first(run.len()));
        let known = if older.is_empty() { 0 } else { find(older, run, all) };
        Some(Added::all(run, insert(self.newest_mut(), run, all & !known)))
    }

    /// The whole add of a Bloom filter that calls `grow` whenever it is full.
    #[inline]
    pub fn add_by_layers(
        &mut self,
        hashes: &[Hash],
        find: impl Fn(&[Layer<S>], &[Hash], Mask) -> Mask,
        insert: impl Fn(&mut Layer<S>, &[Hash], Mask) -> Mask,
        grow: impl Fn(&mut Self) -> Result<()>,
    ) -> Added {
        let added = Added::in_runs(hashes, |rest| match self.fill_newest(rest, &find, &insert) {
            Some(added) => Ok(added),
            None => grow(self).map(|()| Added::default()),
        });
        self.state.note_added(hashes, &added);
        added
    }

    /// Writes everything but the pages and tables.
    pub fn write_to(&self, out: &mut Vec<u8>, write_shape: impl Fn(&S, &mut Vec<u8>)) {
        self.state.encode(out);
        out.put(self.layers.len() as u16);
        for layer in &self.layers {
            layer.encode(out);
            write_shape(&layer.shape, out);
        }
    }

    /// The chain, planned but not allocated. `read_shape` is given the shape before its own.
    pub fn read_from(
        reader: &mut Reader,
        read_shape: impl Fn(Option<&S>, &mut Reader) -> Result<S>,
    ) -> Result<Self> {
        let mut chain = Self { state: State::decode(reader)?, ..Self::of(Vec::new()) };
        let depth = usize::from(reader.get::<u16>()?);
        validate((1..=MAX_LAYERS).contains(&depth), "the number of layers is out of range")?;
        for _ in 0..depth {
            let previous = chain.layers.last().map(|layer| &layer.shape);
            chain.layers.push(Layer::decode(reader, |reader| read_shape(previous, reader))?);
        }
        chain.layers.shrink_to_fit();
        Ok(chain)
    }
}

impl<S: Shape, K: Send + Sync + 'static> Layers for Chain<S, K> {
    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn layer(&self, index: usize) -> &Layer<dyn Shape> {
        &self.layers[index]
    }

    fn layer_mut(&mut self, index: usize) -> &mut Layer<dyn Shape> {
        &mut self.layers[index]
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn state_mut(&mut self) -> &mut State {
        &mut self.state
    }

    #[inline]
    fn footprint(&self) -> u64 {
        let own = FILTER_BYTES + size_class(size_of::<Self>() as u64);
        self.layers.iter().map(Layer::footprint).fold(own, u64::saturating_add)
    }

    fn relocate_layers(&mut self, mover: &mut dyn Mover) {
        relocate_vec(&mut self.layers, mover);
    }
}
