//! One layer, and what can be done with any filter's layers without knowing its kind.

use super::plan::{MAX_LAYERS, Plan};
use super::state::State;
use crate::filter::error::{Result, validate};
use crate::filter::parts::budget::{Account, Budget};
use crate::filter::parts::counts::{Counts, Key, MOST_COUNTS_IN_A_HEADER};
use crate::filter::parts::overflow::OverflowTable;
use crate::filter::parts::storage::{Mover, Pages, size_class};
use crate::filter::parts::wire::{Reader, Writer};

/// What a filter takes before it has allocated anything.
pub const FILTER_BYTES: u64 = 64;

/// One array of bits, counters or fingerprints.
pub struct Layer<S: ?Sized> {
    pub pages: Pages,
    pub plan: Plan,
    /// The items that count against the capacity.
    pub load: u64,
    /// The items that the filter reports.
    pub items: u64,
    /// The cells in use.
    pub fill: u64,
    pub shape: S,
}

/// The false-positive rate and the number of items that a layer's fill implies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub error: f64,
    pub items: f64,
}

/// How a layer's bytes are laid out, and what it keeps beside them.
pub trait Shape: Send + Sync + 'static {
    /// Storage of the right size, not yet allocated.
    fn pages(&self) -> Pages;

    /// The bits, counters or slots in the layer.
    fn cells(&self) -> u64;

    fn cells_per_item(&self) -> u32;

    /// Takes bounded time, whatever the layer's size.
    fn read(&self, pages: &Pages, fill: u64) -> Reading;

    /// The fill that loaded bytes bring, where the header does not state it.
    fn cells_in_use(&self, _bytes: &[u8]) -> u64 {
        0
    }

    /// Memory held beside the pages.
    fn side_bytes(&self) -> u64 {
        0
    }

    /// Offers that memory to the mover, from `start` on. Returns where to resume, if it had to pause.
    fn relocate(&mut self, _start: u64, _mover: &mut dyn Mover) -> Option<u64> {
        None
    }

    /// A table that is stored after the pages. Its items are among the layer's.
    fn table(&self) -> Option<&OverflowTable> {
        None
    }

    fn table_mut(&mut self) -> Option<&mut OverflowTable> {
        None
    }

    /// Its exact counts, if they can be stored apart from the header.
    fn counts(&self) -> Option<[&Counts; 2]> {
        None
    }

    fn counts_mut(&mut self) -> Option<[&mut Counts; 2]> {
        None
    }

    /// For one of those: how many positions it has.
    fn positions(&self, _which: usize) -> u64 {
        0
    }

    /// For one of those: whether it can have this key.
    fn admits(&self, which: usize, key: Key) -> bool {
        key.position < self.positions(which)
    }
}

impl<S: Shape> Layer<S> {
    pub fn planned(plan: Plan, shape: S) -> Self {
        Self { pages: shape.pages(), plan, load: 0, items: 0, fill: 0, shape }
    }

    /// Writes the counts that come before the shape in a header.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put(self.plan.capacity).put(self.plan.error).put(self.plan.spare);
        out.put(self.load).put(self.items).put(self.fill);
    }

    pub fn decode(
        reader: &mut Reader,
        read_shape: impl FnOnce(&mut Reader) -> Result<S>,
    ) -> Result<Self> {
        let plan = Plan { capacity: reader.count()?, error: reader.get()?, spare: reader.get()? };
        let rates_fit = plan.error > 0.0 && plan.spare >= 0.0 && plan.error + plan.spare < 1.0;
        validate(plan.capacity > 0 && rates_fit, "a layer's plan is impossible")?;
        let (load, items, fill) = (reader.tally()?, reader.tally()?, reader.tally()?);
        let shape = read_shape(reader)?;
        Ok(Self { load, items, fill: fill.min(shape.cells()), ..Self::planned(plan, shape) })
    }
}

impl<S: Shape + ?Sized> Layer<S> {
    #[inline]
    pub fn footprint(&self) -> u64 {
        self.pages.footprint().saturating_add(size_of_val(self) as u64 + self.shape.side_bytes())
    }

    /// What the pages alone imply, without any table.
    pub fn reading(&self) -> Reading {
        self.shape.read(&self.pages, self.fill)
    }

    /// Takes a loaded page as the next one.
    pub fn adopt(&mut self, page: Box<[u8]>) -> Result<()> {
        self.fill += self.shape.cells_in_use(&page);
        self.pages.adopt(page)
    }

    pub fn room(&self) -> u64 {
        self.plan.capacity.saturating_sub(self.load)
    }

    /// Notes `items` new items, which took `cells` unused cells.
    #[inline(always)]
    pub fn count_in(&mut self, items: u64, cells: u64) {
        self.load += items;
        self.items += items;
        self.fill += cells;
    }
}

/// A filter's layers, oldest first. There is at least one.
pub trait Layers: Send + Sync + 'static {
    fn depth(&self) -> usize;

    fn layer(&self, index: usize) -> &Layer<dyn Shape>;

    fn layer_mut(&mut self, index: usize) -> &mut Layer<dyn Shape>;

    fn state(&self) -> &State;

    fn state_mut(&mut self) -> &mut State;

    /// The memory of the whole filter, once its layers are allocated.
    fn footprint(&self) -> u64;

    /// Offers the mover whatever holds the layers themselves.
    fn relocate_layers(&mut self, _mover: &mut dyn Mover) {}

    /// Whether its exact counts are too many for a header, and so are stored in parts.
    fn has_counts_apart(&self) -> bool {
        let are_many = || each_counts(self).map(Counts::len).sum::<u64>() > MOST_COUNTS_IN_A_HEADER;
        self.state().loads_counts_apart.unwrap_or_else(are_many)
    }

    /// Gives the planned layers of a new filter their memory, if the budget allows.
    fn allocate(&mut self, budget: &dyn Budget) -> Result<()> {
        Account::new(budget, 0).spend(self.footprint())?;
        (0..self.depth()).try_for_each(|index| self.layer_mut(index).pages.allocate())
    }

    /// Fills planned layers from the ones that they were planned after.
    fn copy_from(&mut self, source: &dyn Layers) -> Result<()> {
        self.state_mut().missing.clone_from(&source.state().missing);
        self.state_mut().loads_counts_apart = source.state().loads_counts_apart;
        for index in 0..self.depth() {
            let (layer, source) = (self.layer_mut(index), source.layer(index));
            layer.fill = source.fill.min(layer.shape.cells());
            layer.pages.copy_from(&source.pages)?;
            if let (Some(table), Some(source)) = (layer.shape.table_mut(), source.shape.table()) {
                table.copy_from(source)?;
            }
            let counts = layer.shape.counts_mut().into_iter().flatten();
            counts
                .zip(source.shape.counts().into_iter().flatten())
                .filter(|(own, _)| own.awaited() > 0)
                .for_each(|(own, source)| own.clone_from(source));
        }
        Ok(())
    }

    /// Offers the allocations to `mover`, from `start` on, which names a layer and a place in
    /// what that keeps beside its pages. Returns where to resume, if it had to pause.
    fn relocate(&mut self, start: usize, mover: &mut dyn Mover) -> Option<usize> {
        const STRIDE: usize = MAX_LAYERS + 1;
        self.relocate_layers(mover);
        let mut place = (start / STRIDE) as u64;
        (start % STRIDE..self.depth()).find_map(|index| {
            let (layer, place) = (self.layer_mut(index), std::mem::take(&mut place));
            if place == 0 {
                layer.pages.relocate(mover);
            }
            match layer.shape.relocate(place, mover) {
                Some(place) => Some(place as usize * STRIDE + index),
                None => mover.must_pause().then_some(index + 1),
            }
        })
    }
}

pub fn each_layer<L: Layers + ?Sized>(layers: &L) -> impl Iterator<Item = &Layer<dyn Shape>> {
    (0..layers.depth()).map(|index| layers.layer(index))
}

pub fn each_counts<L: Layers + ?Sized>(layers: &L) -> impl Iterator<Item = &Counts> {
    each_layer(layers).filter_map(|layer| layer.shape.counts()).flatten()
}

/// The layer of a filter that never gets another.
pub struct Single<S> {
    pub layer: Layer<S>,
    pub state: State,
}

impl<S: Shape> Layers for Single<S> {
    fn depth(&self) -> usize {
        1
    }

    fn layer(&self, _: usize) -> &Layer<dyn Shape> {
        &self.layer
    }

    fn layer_mut(&mut self, _: usize) -> &mut Layer<dyn Shape> {
        &mut self.layer
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn state_mut(&mut self) -> &mut State {
        &mut self.state
    }

    fn footprint(&self) -> u64 {
        let beside = size_class(size_of::<Self>() as u64) - size_of::<Layer<S>>() as u64;
        self.layer.footprint().saturating_add(FILTER_BYTES + beside)
    }
}
