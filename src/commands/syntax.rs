//! The commands' parameters, from which redis-cli builds its hints.

use std::ffi::CStr;

use crate::host::registry::{Parameter, Value};

type Syntax = &'static [Parameter];

const fn required(name: &'static CStr, value: Value) -> Parameter {
    Parameter { name, token: None, value, optional: false, repeats: false }
}

const fn repeated(name: &'static CStr, value: Value) -> Parameter {
    Parameter { repeats: true, ..required(name, value) }
}

const fn word(token: &'static CStr) -> Parameter {
    Parameter { token: Some(token), ..required(token, Value::None) }
}

const fn flag(token: &'static CStr) -> Parameter {
    Parameter { optional: true, ..word(token) }
}

const fn option(token: &'static CStr, name: &'static CStr, value: Value) -> Parameter {
    Parameter { name, value, ..flag(token) }
}

pub const KEY: Syntax = &[required(c"key", Value::Key(0))];
pub const ITEM: Syntax = &[required(c"item", Value::Text)];
pub const ITEMS: Syntax = &[repeated(c"item", Value::Text)];
pub const CURSOR: Syntax = &[required(c"cursor", Value::Integer)];
pub const DATA: Syntax = &[required(c"data", Value::Text)];
pub const ERROR_RATE: Syntax = &[required(c"error_rate", Value::Double)];
pub const CAPACITY: Syntax = &[required(c"capacity", Value::Integer)];
pub const DIMENSIONS: Syntax =
    &[required(c"bits", Value::Integer), required(c"hashes", Value::Integer)];
pub const SOURCES: Syntax = &[repeated(c"source", Value::Key(1))];
pub const CACHE_KEY: Syntax =
    &[Parameter { optional: true, ..required(c"cachekey", Value::Key(0)) }];
pub const ITEMS_CLAUSE: Syntax = &[word(c"ITEMS"), repeated(c"item", Value::Text)];

pub const ERROR_OPTION: Syntax = &[option(c"ERROR", c"error_rate", Value::Double)];
pub const CAPACITY_OPTION: Syntax = &[option(c"CAPACITY", c"capacity", Value::Integer)];
pub const NOCREATE: Syntax = &[flag(c"NOCREATE")];
pub const AT: Syntax = &[option(c"AT", c"unix_ms", Value::Integer)];

pub const SHARED_OPTIONS: Syntax = &[
    option(c"EXPANSION", c"expansion", Value::Integer),
    option(c"SEED", c"seed", Value::Text),
    option(c"EX", c"seconds", Value::Integer),
    option(c"FORMAT", c"format", Value::OneOf(&[word(c"NATIVE"), word(c"REDISBLOOM")])),
];

pub const BLOOM_OPTIONS: Syntax = &[
    flag(c"NONSCALING"),
    flag(c"COUNTING"),
    option(c"WINDOW", c"window_seconds", Value::Integer),
    flag(c"REFRESH"),
    option(c"VALIDATESCALETO", c"items", Value::Integer),
];

pub const CUCKOO_OPTIONS: Syntax = &[
    option(c"BUCKETSIZE", c"slots", Value::Integer),
    option(c"MAXITERATIONS", c"evictions", Value::Integer),
];

pub const INFO_FIELD: Syntax = &[Parameter {
    optional: true,
    ..required(
        c"field",
        Value::OneOf(&[
            word(c"CAPACITY"),
            word(c"SIZE"),
            word(c"FILTERS"),
            word(c"ITEMS"),
            word(c"EXPANSION"),
            word(c"ERROR"),
            word(c"MAXSCALEDCAPACITY"),
        ]),
    )
}];

pub const QUANTITIES: Syntax = &[
    option(c"ITEMS", c"n", Value::Integer),
    option(c"ERROR", c"p", Value::Double),
    option(c"BITS", c"m", Value::Integer),
    option(c"HASHES", c"k", Value::Integer),
];

pub const PACKING: Syntax = &[
    required(
        c"cut",
        Value::OneOf(&[
            word(c"LINES"),
            Parameter { optional: false, ..option(c"WIDTH", c"bytes", Value::Integer) },
        ]),
    ),
    option(c"REPLY", c"reply", Value::OneOf(&[word(c"COUNT"), word(c"BITS"), word(c"ITEMS")])),
];
