//! Steps that seldom need memory, and find out how much only as they go.

use super::{Chain, Layer, Shape};
use crate::filter::base::budget::Allowance;
use crate::filter::base::error::Result;

/// The bytes that a step may allocate.
pub struct Grant {
    granted: u64,
    spent: u64,
}

/// A step changed nothing, because it needs a grant of at least this many bytes.
#[derive(Debug)]
pub struct Shortfall(pub u64);

pub type Granted<T = ()> = std::result::Result<T, Shortfall>;

impl Grant {
    pub fn of(granted: u64) -> Self {
        Self { granted, spent: 0 }
    }

    /// To be called before the bytes are allocated.
    pub fn spend(&mut self, bytes: u64) -> Granted {
        self.spent += bytes;
        if self.spent > self.granted { Err(Shortfall(self.spent)) } else { Ok(()) }
    }
}

/// Tries `step` with no memory, and then again with as much as it lacks, if `ask` allows that.
#[inline(always)]
pub fn with_grant<T, R>(
    subject: &mut T,
    ask: impl Fn(&T, u64) -> Result<()>,
    step: impl Fn(&mut T, &mut Grant) -> Granted<R>,
) -> Result<R> {
    let mut granted = 0;
    loop {
        match step(subject, &mut Grant::of(granted)) {
            Ok(result) => return Ok(result),
            Err(Shortfall(bytes)) => granted = bytes,
        }
        ask(subject, granted)?;
    }
}

impl<S: Shape> Chain<S> {
    /// Takes a step on layer `index`, asking the budget only if the step allocates.
    #[inline(always)]
    pub fn within_budget<R>(
        &mut self,
        index: usize,
        budget: &dyn Allowance,
        step: impl Fn(&mut Layer<S>, &mut Grant) -> Granted<R>,
    ) -> Result<R> {
        with_grant(
            self,
            |chain, bytes| chain.ask(bytes, budget),
            |chain, grant| step(&mut chain.layers[index], grant),
        )
    }
}
