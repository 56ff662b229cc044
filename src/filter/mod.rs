//! The data structures. Nothing here knows of a server, a global or a clock.
//!
//! A [`Filter`] is a [`Spec`] and a body. The body starts *sparse*, as a list
//! of hashes, and becomes *dense*: a chain of layers (`chain`) behind the
//! `Structure` interface, which `bloom`, `cuckoo` and `redisbloom` implement.
//! `batch` feeds it items, `codec` stores it and `report` describes it.

mod allowance;
mod batch;
mod bloom;
mod chain;
mod codec;
mod cuckoo;
mod error;
mod group;
mod growth;
mod hash;
mod kinds;
mod merge;
mod newest;
mod pages;
mod redisbloom;
mod report;
mod sparse;
mod spec;
mod structure;

pub use allowance::{Allowance, Demand, MAX_BYTES, Unlimited};
pub use batch::{Adding, Answers, Outcome};
pub use bloom::{Dimensions, MAX_TEXTBOOK_BITS, kernel_name};
pub use codec::{Chunk, Sink, Source, StoredType};
pub use error::{Error, Result};
pub use growth::MAX_LAYERS;
pub use hash::seed_from;
pub use pages::{Mover, relocate_box, size_class};
pub use report::{Estimate, LayerReport};
pub use spec::{Buckets, Family, Format, Kind, LOOSEST_ERROR, MAX_CAPACITY, MAX_EXPANSION, Spec};
pub use structure::{Removal, Repeat};

use sparse::Sparse;
use structure::Structure;

/// A filter of any kind.
pub struct Filter {
    spec: Spec,
    body: Body,
}

enum Body {
    Sparse(Sparse),
    Dense(Box<dyn Structure>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Sparse(Sparse::default())
    }
}

// A server may hold one filter for each of its users.
const _: () = assert!(size_of::<Filter>() <= 64);

impl Filter {
    const OWN_BYTES: u64 = size_of::<Self>() as u64;

    /// An empty filter. It is refused unless its full size is allowed now,
    /// although most kinds take that memory only once they need it.
    pub fn new(spec: Spec, allowance: &dyn Allowance) -> Result<Self> {
        let spec = redisbloom::as_stored(spec.normalised()?);
        let body = if sparse::suits(spec.kind) {
            Demand::whole(Self::reserved_bytes(spec)?).submit(allowance)?;
            Body::default()
        } else {
            let mut dense = kinds::first_chain(&spec, 0)?;
            dense.allocate(allowance)?;
            Body::Dense(dense)
        };
        Ok(Self { spec, body })
    }

    /// The bytes that a filter takes once it holds its reserved capacity.
    pub fn reserved_bytes(spec: Spec) -> Result<u64> {
        let slices = if spec.is_timed() { bloom::LIVE_SLICES } else { 1 };
        Ok(kinds::first_chain(&spec.normalised()?, 0)?.bytes().saturating_mul(slices))
    }

    /// What the filter was created with.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Moves the filter out, leaving one that is fit only to be dropped.
    pub fn take(&mut self) -> Self {
        Self { spec: self.spec, body: std::mem::take(&mut self.body) }
    }

    /// Refuses while chunks are missing, when any answer could be a false "absent".
    #[inline]
    pub fn check_complete(&self) -> Result<()> {
        match &self.body {
            Body::Dense(dense) if !dense.ledger().missing.is_empty() => Err(Error::Incomplete),
            _ => Ok(()),
        }
    }

    /// Empties the filter and shrinks it to its first size. Says whether anything changed.
    pub fn clear(&mut self) -> Result<bool> {
        self.check_complete()?;
        if self.is_untouched() {
            return Ok(false);
        }
        // The result is no larger than what it replaces, so no limit applies.
        *self = Self::new(self.spec, &Unlimited)?;
        Ok(true)
    }

    fn is_untouched(&self) -> bool {
        let at_first_size = match &self.body {
            Body::Sparse(_) => true,
            Body::Dense(dense) => !sparse::suits(self.spec.kind) && dense.depth() == 1,
        };
        at_first_size && self.items(0) == 0 && self.deletes() == 0
    }

    /// Gives back the tables that a cuckoo filter can do without. Says whether anything changed.
    pub fn compact(&mut self) -> Result<bool> {
        self.check_complete()?;
        if self.items(0) == 0 {
            return self.clear();
        }
        let Body::Dense(dense) = &mut self.body else { return Ok(false) };
        let changed = dense.compact();
        if changed {
            dense.ledger_mut().note_change(hash::GOLDEN);
        }
        Ok(changed)
    }

    /// Offers the filter's allocations to `mover`, from layer `start` on.
    /// Returns the layer to resume at if the mover had to pause.
    pub fn defragment(&mut self, start: usize, mover: &mut dyn Mover) -> Option<usize> {
        self.body = match std::mem::take(&mut self.body) {
            Body::Dense(dense) => Body::Dense(dense.relocated(mover)),
            Body::Sparse(mut sparse) => {
                sparse.relocate(mover);
                Body::Sparse(sparse)
            }
        };
        let Body::Dense(dense) = &mut self.body else { return None };
        (start..dense.depth())
            .find(|&index| {
                dense.layer_mut(index).pages.relocate(mover);
                mover.must_pause()
            })
            .map(|done| done + 1)
    }
}
