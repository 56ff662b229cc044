//! What can be wrong with a key, and what to do about it.

use indicatif::HumanBytes;

use crate::protocol::Stats;

/// The factors by which the items may exceed the reserved capacity, or fall short of it. Beyond
/// either, a rebuilt filter would take much less memory.
const OVERGROWN: u64 = 4;
const OVERSIZED: u64 = 10;
/// A reserved capacity up to this wastes under 400 KB, even at a rate of 1e-6.
const SMALL_RESERVE: u64 = 100_000;
/// The share of a limit that counts as near it.
const NEAR: f64 = 0.8;
/// The rate that the fill gives scatters by a few percent around the promised one.
const ERROR_TOLERANCE: f64 = 1.1;

/// The gravest come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    MissingShard,
    HalfLoaded,
    PastErrorRate,
    NearLimit,
    BlocksMigration,
    Overgrown,
    Oversized,
    StrayShard,
    Untrusted,
}

impl Problem {
    pub const ALL: [Self; 9] = [
        Self::MissingShard,
        Self::HalfLoaded,
        Self::PastErrorRate,
        Self::NearLimit,
        Self::BlocksMigration,
        Self::Overgrown,
        Self::Oversized,
        Self::StrayShard,
        Self::Untrusted,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::MissingShard => "missing_shard",
            Self::HalfLoaded => "half_loaded",
            Self::PastErrorRate => "past_error_rate",
            Self::NearLimit => "near_limit",
            Self::BlocksMigration => "blocks_migration",
            Self::Overgrown => "overgrown",
            Self::Oversized => "oversized",
            Self::StrayShard => "stray_shard",
            Self::Untrusted => "untrusted",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::MissingShard => "Lookups fail. Load the filter again, or restore it from a copy.",
            Self::HalfLoaded => {
                "Lookups fail. Unless its chunks are still arriving, delete it and copy it again."
            }
            Self::PastErrorRate => "Rebuild it from its source, with room for all of its items.",
            Self::NearLimit => {
                "Adds will be refused. Raise the limit, or rebuild it larger or in shards."
            }
            Self::BlocksMigration => "Move, rebuild or delete it before you migrate.",
            Self::Overgrown => {
                "It is larger and slower than it need be. Reserve for its real size at the next rebuild."
            }
            Self::Oversized => {
                "Unless the items are still to come, rebuild it with a smaller capacity."
            }
            Self::StrayShard => {
                "Its filter's name no longer lists it. If that name was deleted, UNLINK it; if it was \
                 renamed, the shard is still in use."
            }
            Self::Untrusted => {
                "BF.GUARD will not answer \"absent\" from it. A running guard refills it soon; if \
                 this lasts, see why its scans fail, or which writer skips it."
            }
        }
    }
}

/// A node's settings, where it tells them.
#[derive(Default)]
pub struct Limits {
    pub max_size: Option<u64>,
    pub max_expansions: Option<u64>,
    /// The largest key that a cluster can move between nodes.
    pub max_payload: Option<u64>,
}

/// Why ironbloom cannot take over a key of this `TYPE`.
pub fn blocker(type_name: &str) -> Option<&'static str> {
    Some(match type_name {
        "CMSk-TYPE" => "a Count-Min sketch, which a server with only ironbloom cannot load",
        "TopK-TYPE" => "a Top-K key, which a server with only ironbloom cannot load",
        "TDIS-TYPE" => "a t-digest, which a server with only ironbloom cannot load",
        "bloomfltr" => "a valkey-bloom filter, which ironbloom cannot read",
        _ => return None,
    })
}

fn is_near(used: u64, limit: u64) -> bool {
    used as f64 >= limit as f64 * NEAR
}

/// Each problem of a filter, with the figures that show it.
pub fn of_filter(stats: &Stats, limits: &Limits) -> Vec<(Problem, String)> {
    let &Stats { items, reserved_capacity: reserve, bytes, .. } = stats;
    let mut found = Vec::new();
    if let (Some(current), Some(target)) = (stats.current_error, stats.target_error)
        && current > target * ERROR_TOLERANCE
    {
        found.push((Problem::PastErrorRate, format!("error rate {current:.2e}, for {target:.2e}")));
    }
    found.extend(nearest_limit(stats, limits).map(|detail| (Problem::NearLimit, detail)));
    if let Some(limit) = limits.max_payload.filter(|&limit| bytes > limit) {
        let (bytes, limit) = (HumanBytes(bytes), HumanBytes(limit));
        let detail = format!("{bytes}, and MIGRATE moves at most proto-max-bulk-len, {limit}");
        found.push((Problem::BlocksMigration, detail));
    }
    let fill = || format!("{items} items, reserved for {reserve}");
    if items / OVERGROWN >= reserve {
        found.push((Problem::Overgrown, fill()));
    }
    if reserve > SMALL_RESERVE && items < reserve / OVERSIZED {
        found.push((Problem::Oversized, fill()));
    }
    // Most filters are not guards, and need no trust.
    if stats.guarding == Some(true) && stats.trusted == Some(false) {
        let cause = stats.untrusted_because.as_deref().unwrap_or("unknown");
        found.push((Problem::Untrusted, format!("untrusted because: {cause}")));
    }
    found
}

fn nearest_limit(stats: &Stats, limits: &Limits) -> Option<String> {
    let &Stats { items, capacity, bytes, expansion, layers, .. } = stats;
    let is_nearly_full = is_near(items, capacity);
    if expansion == 0 {
        // The other kinds take any number of items, and exceed their error rate instead.
        let refuses = ["bloom", "counting", "window", "cuckoo"].contains(&stats.kind.as_str());
        return (refuses && is_nearly_full)
            .then(|| format!("{items} items of {capacity}, and it cannot grow"));
    }
    let grows_smoothly = ["bloom", "window", "list"].contains(&stats.kind.as_str())
        && stats.format == "native"
        && stats.version >= Some(2);
    let step = if is_nearly_full && !grows_smoothly { next_layer_bytes(stats) } else { 0 };
    if let Some(limit) =
        limits.max_size.filter(|&limit| is_near(bytes, limit) || bytes.saturating_add(step) > limit)
    {
        let next = if step > 0 {
            format!(" and about {} more soon", HumanBytes(step))
        } else {
            String::new()
        };
        return Some(format!(
            "{}{next}, and bf-max-size is {}",
            HumanBytes(bytes),
            HumanBytes(limit)
        ));
    }
    let limit = limits.max_expansions.filter(|_| stats.kind == "cuckoo")?;
    let grown = layers.saturating_sub(1);
    is_near(grown, limit).then(|| format!("grown {grown} times, and cf-max-expansions is {limit}"))
}

/// The next layer holds `expansion − 1` times as much as all the earlier ones, plus the reserved
/// capacity.
fn next_layer_bytes(stats: &Stats) -> u64 {
    let share = stats.reserved_capacity as f64 / stats.capacity.max(1) as f64;
    (stats.bytes as f64 * (stats.expansion as f64 - 1.0 + share)) as u64
}
