//! When a guard's filter is refilled, and by whom. A break discards all of this.
//!
//! ```text
//! break ── first REFILL ── grace ── token ── scan ── YES ┄┄┄┄ token ── scan ── YES
//!                                     ├──────── every ──────────┤
//!                                     ├────────────── three times every: trust expires ──▶
//! ```

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

/// After so long with no word from a scan, another caller may start one.
const SILENCE: Duration = Duration::from_secs(30);
/// Trust outlasts two refills that fail.
const PERIODS_OF_TRUST: u32 = 3;

/// The right to vouch for a scan. It carries all that differs between two scans, so any number of
/// tokens can be good at once.
#[derive(Clone, Copy)]
pub struct Token {
    series: u64,
    /// Counted from the beginning of the series.
    given: Duration,
    every: Duration,
    /// What a trusted filter held when the scan began, or else 0.
    items: u64,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { series, given, every, items } = self;
        write!(f, "{series:x}-{:x}-{:x}-{items:x}", given.as_micros(), every.as_secs())
    }
}

impl Token {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(text).ok()?.splitn(4, '-');
        let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
        let (series, given, every) = (number()?, number()?, u32::try_from(number()?).ok()?);
        let (given, every) = (Duration::from_micros(given), Duration::from_secs(every.into()));
        Some(Self { series, given, every, items: number()? })
    }

    /// Whether over a third of the filter's items are not among the rows that the scan found. Only a
    /// routine refill says so, or a small table with many deletes would never be guarded.
    pub fn finds_many_deleted(self, rows: u64) -> bool {
        self.items.saturating_sub(rows) > self.items / 3
    }

    /// A scan shows the rows of when it began, so its trust is counted from then.
    fn expiry(self) -> Duration {
        self.given + self.every * PERIODS_OF_TRUST
    }
}

/// The refills of one filter since its last break.
pub struct Refills {
    /// Random, so that no token is good on another filter, or after a break or a restart.
    series: u64,
    began: Instant,
    first_asked: Option<Instant>,
    /// When a running scan last spoke.
    heard: Option<Instant>,
    /// Of the newest scan that has ended.
    vouched: Option<Token>,
    /// How often a row was found missing since a trust last held until its routine refill.
    misses: u32,
}

impl Default for Refills {
    fn default() -> Self {
        let began = Instant::now();
        let series = RandomState::new().hash_one(began);
        Self { series, began, first_asked: None, heard: None, vouched: None, misses: 0 }
    }
}

impl Refills {
    /// A token, if this caller should scan now. `items` is `None` unless the filter is trusted.
    pub fn ask(&mut self, items: Option<u64>, every: Duration, grace: Duration) -> Option<Token> {
        let now = Instant::now();
        let (age, waited) = (now - self.began, now - *self.first_asked.get_or_insert(now));
        let is_due = if items.is_some() {
            self.vouched.is_none_or(|last| age >= last.given + every.min(last.every))
        } else {
            waited >= grace + self.back_off().min(every)
        };
        (is_due && self.heard.is_none_or(|heard| now - heard >= SILENCE)).then(|| {
            self.heard = Some(now);
            Token { series: self.series, given: age, every, items: items.unwrap_or(0) }
        })
    }

    /// A writer that never adds would otherwise cause one scan after another.
    fn back_off(&self) -> Duration {
        Duration::from_secs(4u64.saturating_pow(self.misses.saturating_sub(1)) - 1)
    }

    /// Notes that the token's scan is still running, unless it can no longer succeed.
    pub fn hear(&mut self, token: Token) -> Result<(), &'static str> {
        let age = self.began.elapsed();
        if token.series != self.series || token.given > age {
            return Err("the trust has broken since, or the token is another filter's");
        }
        // Even if it is too late, so that a pause comes before the next scan.
        self.heard = Some(Instant::now());
        if age < token.expiry() { Ok(()) } else { Err("the scan has taken over three times EVERY") }
    }

    /// Notes that the token's scan has ended.
    pub fn vouch(&mut self, token: Token, was_trusted: bool) -> Result<(), &'static str> {
        self.hear(token)?;
        self.heard = None;
        if self.vouched.is_none_or(|last| last.given < token.given) {
            self.vouched = Some(token);
            self.misses = if was_trusted { 0 } else { self.misses };
        }
        Ok(())
    }

    /// Starts again because a row was missing. Many readers may report one miss.
    pub fn note_miss(&mut self, was_trusted: bool) {
        *self = Self { misses: self.misses.saturating_add(was_trusted.into()), ..Self::default() };
    }

    pub(super) fn expiry(&self) -> Option<Instant> {
        self.vouched.map(|token| self.began + token.expiry())
    }
}
