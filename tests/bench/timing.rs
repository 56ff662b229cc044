//! Telling the cost of some work from the noise of a shared machine.
//!
//! Neighbours make the same work two or three times as slow, for milliseconds or for many seconds,
//! and a mean or a median of a few rounds follows those spells. Noise only ever adds time, so work is
//! cut into short turns, every round repeats them, and each turn counts with the least that it took.

use std::time::{Duration, Instant};

use crate::Settings;

pub fn least(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    values.into_iter().reduce(f64::min)
}

pub fn most(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    values.into_iter().reduce(f64::max)
}

/// For each turn of some work, the least that any round has measured.
#[derive(Clone, Default)]
pub struct Turns(Vec<f64>);

impl Turns {
    pub fn record(&mut self, round: impl IntoIterator<Item = f64>) {
        for (turn, value) in round.into_iter().enumerate() {
            match self.0.get_mut(turn) {
                Some(least) => *least = least.min(value),
                None => self.0.push(value),
            }
        }
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn worst(&self) -> Option<f64> {
        most(self.0.iter().copied())
    }
}

impl Settings {
    /// The rounds for work that fills a filter with `items`. A large one takes long in itself.
    pub(crate) fn fills(&self, items: u64) -> usize {
        if items > 10_000_000 { self.rounds.min(2) } else { self.rounds }
    }

    /// The rounds, for work that may prove slow: none begins after two seconds.
    pub(crate) fn brief_rounds(&self) -> impl Iterator<Item = usize> + use<> {
        let start = Instant::now();
        (0..self.rounds).take_while(move |_| start.elapsed() < Duration::from_secs(2))
    }
}
