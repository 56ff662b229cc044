//! From a command's options and the settings to the spec of a filter.

use super::Failure;
use super::options::{Dialect, Options};
use crate::forms::Form;
use crate::host::settings::{self, Setting};
use crate::raw::{Buckets, Family, Format, Kind, Spec};

/// The filter that a command asks for. Unless it gives a capacity, that has room for `batch` items.
pub fn spec_for(
    dialect: Dialect,
    options: &Options,
    batch: u64,
    obeyed: bool,
) -> Result<Spec, Failure> {
    let family = dialect.family();
    // Our primaries send a native filter's creation as a header. So an obeyed
    // command that creates comes from RedisBloom, or makes a filter in its format.
    let native_only = options.native_only(family);
    let format = options.format.unwrap_or_else(|| match (obeyed, native_only) {
        (true, None) => Format::RedisBloom,
        (true, Some(_)) => Format::Native,
        (false, _) => settings::format(),
    });
    if let (Format::RedisBloom, Some(option)) = (format, native_only) {
        return Err(format!("ERR RedisBloom's format has no {option}; use FORMAT NATIVE").into());
    }
    // A replica assumes that a RedisBloom primary has the default settings, unless the operator has
    // set `bf-format redisbloom`.
    let built_in = obeyed && settings::format() == Format::Native;
    let setting = |setting: &Setting| {
        if built_in { setting.default_for(format) } else { setting.get_for(format) }
    };
    let family_setting = |bloom, cuckoo| setting(family.pick(bloom, cuckoo));

    let capacity = options.capacity.unwrap_or(
        family_setting(&settings::BF_INITIAL_SIZE, &settings::CF_INITIAL_SIZE).max(batch),
    );
    let configured_expansion =
        family_setting(&settings::BF_EXPANSION, &settings::CF_EXPANSION) as u16;
    let expansion =
        if options.non_scaling { 0 } else { options.expansion.unwrap_or(configured_expansion) };
    let buckets = Buckets {
        size: options.bucket_size.unwrap_or(setting(&settings::CF_BUCKET_SIZE) as u8),
        max_iterations: options
            .max_iterations
            .unwrap_or(setting(&settings::CF_MAX_ITERATIONS) as u16),
    };
    let (kind, least_capacity) = match (family, format) {
        (Family::Cuckoo, Format::RedisBloom) => {
            (Kind::RedisCuckoo(buckets), 2 * u64::from(buckets.size))
        }
        (Family::Bloom, Format::RedisBloom) => {
            let stored_expansion =
                options.expansion.unwrap_or(if options.non_scaling { 2 } else { expansion });
            (Kind::RedisBloom { rounded: false, stored_expansion }, 1)
        }
        (Family::Cuckoo, _) => (Kind::Cuckoo(buckets), 2 * buckets.size.min(2) as u64),
        (Family::Bloom, _) => (bloom_kind(options), 1),
    };
    if capacity < least_capacity {
        return Err(dialect.capacity_out_of_range());
    }
    Ok(Spec {
        kind,
        error: options.error.unwrap_or(f64::from_bits(family_setting(
            &settings::BF_ERROR_RATE,
            &settings::CF_ERROR_RATE,
        ))),
        capacity,
        expansion,
        seed: options.seed.unwrap_or(0),
        form: options.form.unwrap_or(Form::Lines),
    })
}

fn bloom_kind(options: &Options) -> Kind {
    match options.window {
        Some(seconds) => Kind::Window { seconds, refresh: options.refresh },
        None if options.counting => Kind::Counting,
        None => Kind::Bloom,
    }
}

/// Refuses unless `existing` is of the kind that the options name.
pub fn check_kind(existing: &Spec, options: &Options) -> Result<(), Failure> {
    let kind = bloom_kind(options);
    check_same(existing, &Spec { kind, ..*existing })
}

/// Refuses unless `existing` is what a reserve that asks for `wanted` would have created.
pub fn check_same(existing: &Spec, wanted: &Spec) -> Result<(), Failure> {
    if existing == wanted {
        return Ok(());
    }
    let mut pairs = parameters(existing).into_iter().zip(parameters(wanted));
    match pairs.find(|(has, asked)| has != asked) {
        // A seed may be a secret.
        None if existing.seed != wanted.seed => {
            Err("MISMATCH item exists with a different seed: it was created with another".into())
        }
        None => Ok(()),
        Some(((name, has), (_, asked))) => {
            Err(format!("MISMATCH item exists with a different {name}: it has {has}, not {asked}")
                .into())
        }
    }
}

/// Each parameter's name and value. The kind comes first, since it decides which there are.
fn parameters(spec: &Spec) -> Vec<(&'static str, String)> {
    let kind = spec.kind;
    let mut parameters =
        vec![("kind", kind.name().into()), ("format", kind.format().name().into())];
    if let Kind::Window { seconds, refresh } = kind {
        let refresh = if refresh { "REFRESH" } else { "none" };
        parameters.extend([("window", seconds.to_string()), ("refresh", refresh.into())]);
    }
    if let Some(Buckets { size, max_iterations }) = kind.buckets() {
        parameters.push(("bucket size", size.to_string()));
        parameters.push(("max iterations", max_iterations.to_string()));
    }
    parameters.push(("form", spec.form.name().into()));
    parameters.push(("error rate", { spec.error }.to_string()));
    parameters.push(("capacity", { spec.capacity }.to_string()));
    parameters.push(("expansion", spec.expansion.to_string()));
    parameters
}
