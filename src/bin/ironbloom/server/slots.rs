//! Names for keys that must be in a certain slot of a cluster.

use super::Key;

pub const SLOTS: u16 = 16384;

/// The part between the first braces, if it is not empty.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

pub fn slot_of(key: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(hash_tag(key).unwrap_or(key)) % SLOTS
}

/// A new name in the slot of `key`, so that it can be renamed to it. It starts with `key`, so an
/// ACL pattern such as `~blocked*` covers it.
pub fn temporary_beside(key: &[u8]) -> Key {
    let fresh = || [key, format!(":temporary:{:016x}", fastrand::u64(..)).as_bytes()].concat();
    let mut name = [&fresh(), &b"{"[..], key, b"}"].concat();
    // A key with a stray brace cannot be a hash tag, so names are tried until one fits.
    while slot_of(&name) != slot_of(key) {
        name = fresh();
    }
    name
}
