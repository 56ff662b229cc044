//! A filter's state, from a server's replies or from a filter in memory.

use crate::Filter;
use crate::forms::Form;
use crate::raw::now;
use crate::raw::{Family, Format, Kind};
use anyhow::{Context, Error, Result};
use redis::{FromRedisValue, Value};

/// The fields have the names of `BF.STATS`. Not every module tells the optional ones.
#[expect(missing_docs, reason = "docs/commands.md has them")]
#[derive(Clone, Default)]
pub struct Stats {
    pub kind: String,
    pub format: String,
    pub form: Form,
    pub version: Option<u64>,
    pub items: u64,
    pub capacity: u64,
    pub overflow_items: u64,
    pub reserved_capacity: u64,
    /// 0 if it never grows.
    pub expansion: u64,
    pub layers: u64,
    pub bytes: u64,
    pub target_error: Option<f64>,
    pub current_error: Option<f64>,
    pub trusted: Option<bool>,
    pub untrusted_because: Option<String>,
    pub trust_expires_in: Option<u64>,
    pub guarding: Option<bool>,
    pub window: Option<u64>,
}

fn value<T: FromRedisValue>(reply: &Value) -> Result<T> {
    T::from_redis_value_ref(reply).context("the server describes the filter in an unknown way")
}

impl Stats {
    /// As a server would report it.
    pub fn of(filter: &Filter) -> crate::Result<Self> {
        let (spec, now) = (filter.spec(), now());
        let figures = filter.figures(now);
        Ok(Self {
            kind: spec.kind.name().into(),
            format: spec.kind.format().name().into(),
            form: spec.form,
            version: Some(filter.version().into()),
            items: figures.items,
            capacity: figures.capacity,
            overflow_items: figures.overflow_items,
            reserved_capacity: spec.capacity,
            expansion: spec.expansion.into(),
            layers: figures.layers,
            bytes: filter.bytes(),
            target_error: Some(spec.error),
            current_error: Some(filter.estimate(now)?.error),
            window: match spec.kind {
                Kind::Window { seconds, .. } => Some(seconds.into()),
                _ => None,
            },
            ..Self::default()
        })
    }

    /// From the labels and values of `STATS`, or of RedisBloom's `INFO`.
    pub fn from_replies(family: Family, fields: &[Value]) -> Result<Self> {
        let (kind, format) = (family.pick("bloom", "cuckoo"), Format::RedisBloom.name());
        let mut stats = Self { kind: kind.into(), format: format.into(), ..Self::default() };
        let (mut buckets, mut bucket_size) = (0, 0);
        for [label, field] in fields.as_chunks().0 {
            let label = match label {
                Value::SimpleString(label) => label.as_bytes(),
                Value::BulkString(label) => label,
                _ => continue,
            };
            match label {
                b"kind" => stats.kind = value(field)?,
                b"format" => stats.format = value(field)?,
                b"form" => stats.form = value::<String>(field)?.parse().map_err(Error::msg)?,
                b"version" => stats.version = value(field)?,
                b"items" | b"Number of items inserted" => stats.items = value(field)?,
                b"capacity" | b"Capacity" => stats.capacity = value(field)?,
                b"overflow_items" => stats.overflow_items = value(field)?,
                b"reserved_capacity" => stats.reserved_capacity = value(field)?,
                b"expansion" | b"Expansion rate" => {
                    stats.expansion = value::<Option<u64>>(field)?.unwrap_or(0);
                }
                b"layers" | b"Number of filters" => stats.layers = value(field)?,
                b"bytes" | b"Size" => stats.bytes = value(field)?,
                b"target_error" => stats.target_error = value(field)?,
                b"current_error" => stats.current_error = value(field)?,
                b"reserved" => stats.trusted = value(field)?,
                b"untrusted_because" => stats.untrusted_because = value(field)?,
                b"trust_expires_in" => stats.trust_expires_in = value(field)?,
                b"guarding" => stats.guarding = value(field)?,
                b"window" => stats.window = value(field)?,
                b"Number of buckets" => buckets = value(field)?,
                b"Bucket size" => bucket_size = value(field)?,
                _ => {}
            }
        }
        // Each layer of a chain is `expansion` times the last, and `CF.INFO` tells only the first.
        let growth = |layer| stats.expansion.saturating_pow(layer as u32);
        let firsts = (0..stats.layers).map(growth).fold(0, u64::saturating_add).max(1);
        if stats.capacity == 0 {
            stats.capacity = firsts.saturating_mul(buckets).saturating_mul(bucket_size);
        }
        if stats.reserved_capacity == 0 {
            stats.reserved_capacity = stats.capacity / firsts;
        }
        Ok(stats)
    }

    /// Shards as one filter. A lookup asks only one of them, so the error rate is their mean.
    pub fn combined(shards: &[Self]) -> Self {
        let sum = |field: fn(&Self) -> u64| shards.iter().map(field).fold(0, u64::saturating_add);
        let errors: Option<f64> = shards.iter().map(|shard| shard.current_error).sum();
        // The whole is trusted only if every shard is.
        let untrusted = shards.iter().find(|shard| shard.trusted == Some(false));
        // A list's shortest shards may be Bloom filters.
        let newest = shards.iter().max_by_key(|shard| (shard.kind == "list", shard.version));
        let Self { kind, version, .. } = newest.cloned().unwrap_or_default();
        Self {
            kind,
            version,
            items: sum(|shard| shard.items),
            capacity: sum(|shard| shard.capacity),
            overflow_items: sum(|shard| shard.overflow_items),
            reserved_capacity: sum(|shard| shard.reserved_capacity),
            layers: shards.iter().map(|shard| shard.layers).max().unwrap_or(0),
            bytes: sum(|shard| shard.bytes),
            trust_expires_in: shards.iter().filter_map(|shard| shard.trust_expires_in).min(),
            current_error: errors.map(|sum| sum / shards.len() as f64),
            ..untrusted.or(shards.first()).cloned().unwrap_or_default()
        }
    }
}
