//! Other programs' filters, bit for bit. Each has its own hash, defaults and encoding.

pub mod java;
pub mod redisbloom;
mod scattered;
