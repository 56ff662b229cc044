//! How large a layer is, and where an item's cells lie in it.

use libm::{ceil, log2, pow, round, sqrt};

use super::rates::{LINE_CELLS, LineRate, MAX_CELLS_PER_LINE, fill_after, power, visits_for};
use crate::filter::chain::Reading;
use crate::filter::codec::{Reader, Writer};
use crate::filter::error::{Error, Result, validate};
use crate::filter::growth::Plan;
use crate::filter::hash::{Hash, ROOT_5, scale};

/// One line rejects at most this many bits' worth of absent items while
/// staying within 5% of the textbook size.
const BITS_OF_RATE_PER_LINE: f64 = 7.85;
/// No share of an accepted rate gets this small within the limit on layers.
const SMALLEST_LAYER_ERROR: f64 = 1e-40;
/// Lines vary enough that a small layer's error is read from each of them.
const MOST_LINES_READ: u64 = 256;

/// The geometry of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    pub count: u64,
    /// The lines that an item visits.
    pub visits: u8,
    /// The cells that it takes in each.
    pub cells_per_line: u8,
}

/// One visit: a line, and nine bits for each cell in it.
#[derive(Clone, Copy)]
pub struct Spot {
    pub line: u64,
    pub cells: u64,
}

/// The first `count` cell numbers packed in [`Spot::cells`].
#[inline(always)]
pub fn cell_numbers(cells: u64, count: u8) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| (cells >> (9 * index) & 511) as usize)
}

impl Lines {
    /// The smallest layer that keeps the plan, with the fewest visits that stay near the textbook size.
    pub fn sized_for(plan: &Plan) -> Result<Self> {
        if plan.error < SMALLEST_LAYER_ERROR {
            return Err(Error::TooManyLayers);
        }
        let rate_bits = -log2(plan.error);
        let visits = ceil(rate_bits / BITS_OF_RATE_PER_LINE);
        // Lines fill unevenly, which favours fewer cells than the textbook has.
        let cells_per_line = (round(0.95 * rate_bits / visits) as u8).clamp(1, MAX_CELLS_PER_LINE);

        let (line_rate, wanted) = (LineRate::new(cells_per_line), pow(plan.error, 1.0 / visits));
        let textbook = LINE_CELLS as f64 * std::f64::consts::LN_2 * visits / rate_bits;
        let (mut bearable, mut excessive) = (textbook / 2.0, textbook);
        for _ in 0..12 {
            let middle = (bearable + excessive) / 2.0;
            if line_rate.at(middle) <= wanted { bearable = middle } else { excessive = middle }
        }

        // Items that seem present are not counted, so a full layer has met more
        // than its capacity. The root is a margin for the luck of a small layer.
        let capacity = plan.capacity as f64;
        let items = capacity / (1.0 - plan.error / 2.0) + 2.0 * sqrt(capacity);
        let count = ceil(items * visits / bearable) as u64;
        Ok(Self { count, visits: visits as u8, cells_per_line })
    }

    /// Each visit has bits of its own, but all layers share them. The layers'
    /// rates need only sum to the promise, which takes no independence.
    #[inline(always)]
    pub fn spot(&self, hash: Hash, visit: u8) -> Spot {
        let bits = if visit == 0 { hash.low } else { hash.draw(visit.into()) };
        Spot { line: scale(bits, self.count), cells: bits.wrapping_mul(ROOT_5) }
    }

    pub fn cell_count(&self) -> u64 {
        self.count.saturating_mul(LINE_CELLS)
    }

    pub fn cells_per_item(&self) -> u32 {
        u32::from(self.visits) * u32::from(self.cells_per_line)
    }

    fn visits_per_line(&self, items: f64) -> f64 {
        items * f64::from(self.visits) / self.count as f64
    }

    /// The cells that `items` distinct items are expected to set.
    pub fn expected_fill(&self, items: u64) -> f64 {
        self.cell_count() as f64
            * fill_after(self.visits_per_line(items as f64), self.cells_per_line)
    }

    /// The false-positive rate expected with `items` distinct items.
    pub fn expected_error(&self, items: f64) -> f64 {
        power(LineRate::new(self.cells_per_line).at(self.visits_per_line(items)), self.visits)
    }

    /// The distinct items that would set `fill` cells.
    pub fn items_for(&self, fill: u64) -> f64 {
        let ratio = fill.min(self.cell_count() - 1) as f64 / self.cell_count() as f64;
        visits_for(ratio, self.cells_per_line) * self.count as f64 / f64::from(self.visits)
    }

    /// `line_fill` counts the cells in use in one line.
    pub fn reading(&self, fill: u64, line_fill: impl Fn(u64) -> u32) -> Reading {
        let items = self.items_for(fill);
        if self.count > MOST_LINES_READ {
            return Reading { error: self.expected_error(items), items };
        }
        let rate =
            |line| power(f64::from(line_fill(line)) / LINE_CELLS as f64, self.cells_per_line);
        let mean = (0..self.count).map(rate).sum::<f64>() / self.count as f64;
        Reading { error: power(mean, self.visits), items }
    }

    pub fn write_to(&self, out: &mut Vec<u8>) {
        out.put(self.count).put(self.visits).put(self.cells_per_line);
    }

    pub fn read_from(reader: &mut Reader) -> Result<Self> {
        let lines =
            Self { count: reader.count()?, visits: reader.get()?, cells_per_line: reader.get()? };
        let cells_fit = (1..=MAX_CELLS_PER_LINE).contains(&lines.cells_per_line);
        validate(
            lines.count > 0 && lines.visits > 0 && cells_fit,
            "a layer's geometry is impossible",
        )?;
        Ok(lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(capacity: u64, error: f64) -> Lines {
        Lines::sized_for(&Plan::first(capacity, error, false)).unwrap()
    }

    #[test]
    fn sizing_is_pinned_because_replicas_redo_it() {
        let sizes = [
            (1, 0.25),
            (100, 0.01),
            (1_000_000, 0.01),
            (1_000_000, 1e-6),
            (5_000_000_000, 1e-3),
            (1000, 1e-20),
        ]
        .map(|(capacity, error)| sized(capacity, error))
        .map(|lines| (lines.count, lines.visits, lines.cells_per_line));
        assert_eq!(
            sizes,
            [
                (1, 1, 2),
                (3, 1, 6),
                (19_508, 1, 6),
                (58_230, 3, 6),
                (142_922_868, 2, 5),
                (208, 9, 7)
            ]
        );
    }

    #[test]
    fn every_rate_is_kept_near_the_textbook_size() {
        let capacity = 1_000_000_000;
        for step in 0..400 {
            let error = 0.02 * pow(0.85, step.into());
            let lines = sized(capacity, error);
            let textbook = -(capacity as f64) * log2(error) / std::f64::consts::LN_2;
            assert!(lines.expected_error(capacity as f64) <= error, "{error}");
            assert!(lines.cell_count() as f64 <= 1.055 * textbook, "{error}");
        }
    }
}
