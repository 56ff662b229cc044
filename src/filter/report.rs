//! What a filter can tell about itself. Nothing here grows with its bytes.

use super::base::error::Result;
use super::base::spec::Spec;
use super::body::Body;
use super::dense::Dense;
use super::kinds::chain::{Layer, Shape};
use super::{Filter, newest_version};

/// One layer. A small filter reports the layer that it will allocate.
#[derive(Clone, Copy, Debug)]
pub struct LayerReport {
    /// The bytes of its table.
    pub bytes: u64,
    /// Its bits, counters or slots.
    pub cells: u64,
    /// The cells that one item takes.
    pub probes: u32,
    /// The items that it is built for.
    pub capacity: u64,
    /// The items in it.
    pub items: u64,
    /// Its false-positive rate when full.
    pub error: f64,
}

/// What the filter's actual fill says.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The chance that an absent item is reported now.
    pub error: f64,
    /// The items in it, judged by the cells in use.
    pub items: u64,
    /// The share of cells in use.
    pub fill_ratio: f64,
}

impl LayerReport {
    fn of(layer: &Layer<dyn Shape>) -> Self {
        Self {
            bytes: layer.pages.len(),
            cells: layer.shape.cells(),
            probes: layer.shape.cells_per_item(),
            capacity: layer.plan.capacity,
            items: layer.items,
            error: layer.plan.error,
        }
    }
}

fn live(dense: &Dense, generation: u64) -> Vec<LayerReport> {
    dense.layers().filter(|layer| layer.shape.is_live(generation)).map(LayerReport::of).collect()
}

impl Filter {
    /// The memory that the filter holds now.
    pub fn bytes(&self) -> u64 {
        self.body.bytes()
    }

    /// The format version, whose rules the filter keeps for life.
    #[doc(hidden)]
    pub fn version(&self) -> u8 {
        self.body.version() as u8
    }

    /// Of a window filter: the Unix time, in milliseconds, at which its newest generation began.
    /// It is 0 before the first add.
    #[doc(hidden)]
    pub fn clock(&self) -> Option<u64> {
        let generation = match &self.body {
            Body::Small(small) => small.newest_generation(&self.spec),
            Body::Dense(dense) => dense.layer(dense.depth() - 1).shape.generation(),
        };
        Some(generation.saturating_mul(self.spec.generation_length()?))
    }

    /// The layer that the small form stands in for.
    fn planned(&self) -> Result<Dense> {
        Dense::planned(&self.spec, self.body.version(), 0)
    }

    /// The adds that were counted, less deletes and what has expired by `now`.
    #[doc(hidden)]
    pub fn items(&self, now: u64) -> u64 {
        let generation = self.spec.generation_at(now);
        match &self.body {
            Body::Small(small) => small.items(&self.spec, generation),
            Body::Dense(dense) => {
                let live = dense.layers().filter(|layer| layer.shape.is_live(generation));
                live.map(|layer| layer.items).fold(0, u64::saturating_add)
            }
        }
    }

    /// The deletes since the filter was last cleared or compacted.
    #[doc(hidden)]
    pub fn deletes(&self) -> u64 {
        match &self.body {
            Body::Small(small) => small.deletes(&self.spec),
            Body::Dense(dense) => dense.state().deletes,
        }
    }

    /// The layers that have not expired by `now`, oldest first; at least one.
    #[doc(hidden)]
    pub fn layers(&self, now: u64) -> Result<Vec<LayerReport>> {
        if let Body::Dense(dense) = &self.body {
            let layers = live(dense, self.spec.generation_at(now));
            if !layers.is_empty() {
                return Ok(layers);
            }
        }
        let planned = LayerReport::of(self.planned()?.layer(0));
        Ok(vec![LayerReport { items: self.items(now), ..planned }])
    }

    /// The items that fit before it grows again; for a window filter, those of one window.
    pub fn capacity(&self) -> u64 {
        match &self.body {
            Body::Dense(dense) if !self.spec.is_timed() => {
                dense.layers().map(|layer| layer.plan.capacity).fold(0, u64::saturating_add)
            }
            _ => self.spec.capacity,
        }
    }

    /// The capacity that this filter could grow to within `byte_limit`.
    #[doc(hidden)]
    pub fn scaled_capacity(&self, byte_limit: u64) -> Result<u64> {
        match &self.body {
            Body::Small(_) => {
                Ok(self.planned()?.structure().scaled_capacity(&self.spec, byte_limit))
            }
            Body::Dense(dense) => Ok(dense.structure().scaled_capacity(&self.spec, byte_limit)),
        }
    }

    /// The capacity that a new filter could grow to within `byte_limit`.
    #[doc(hidden)]
    pub fn scaled_capacity_of(spec: Spec, byte_limit: u64) -> Result<u64> {
        let spec = spec.normalised()?;
        Ok(Dense::planned(&spec, newest_version(&spec), 0)?
            .structure()
            .scaled_capacity(&spec, byte_limit))
    }

    /// Judges the filter at `now` by its cells rather than its counts.
    #[doc(hidden)]
    pub fn estimate(&self, now: u64) -> Result<Estimate> {
        self.check_complete()?;
        let Body::Dense(dense) = &self.body else {
            // Whole hashes do not collide; the ratio is that of the layer to come.
            let layer = self.layers(now)?[0];
            let taken = layer.items as f64 * f64::from(layer.probes);
            let fill_ratio = (taken / layer.cells as f64).min(1.0);
            return Ok(Estimate { error: 0.0, items: layer.items, fill_ratio });
        };
        let generation = self.spec.generation_at(now);
        let (mut error, mut items, mut fill, mut cells) = (0.0, 0.0, 0.0, 0.0);
        for layer in dense.layers().filter(|layer| layer.shape.is_live(generation)) {
            let reading = layer.shape.read(&layer.pages, layer.fill);
            error += (1.0 - error) * reading.error.min(1.0);
            // A refreshed item fills several layers of a window, but belongs to one.
            let owned = if self.spec.is_timed() {
                layer.items as f64 / layer.load.max(1) as f64
            } else {
                1.0
            };
            items += reading.items * owned;
            fill += layer.fill as f64;
            cells += layer.shape.cells() as f64;
        }
        Ok(Estimate { error, items: items.round() as u64, fill_ratio: fill / f64::max(cells, 1.0) })
    }
}
