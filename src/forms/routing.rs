//! What an item has in common with the entries that could cover it, so that one shard holds them all.

use std::net::IpAddr;

use super::{Entry, Form, Scope, ips};

/// The leading bytes of an address that choose its shard. Few listed ranges are wider.
const V4_BYTES: usize = 2;
const V6_BYTES: usize = 4;

impl Form {
    /// Calls `route` with the bytes that choose an entry's shard. There are none for an entry so
    /// wide that it belongs in every shard. An item goes where its exact entry does.
    #[inline]
    pub(crate) fn route<T>(self, entry: Entry, route: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let Entry { scope, key } = entry;
        match self {
            Self::Lines | Self::Hex | Self::Keys => Some(route(key)),
            Self::Domains => {
                let mut dots = (0..key.len()).rev().filter(|&at| key[at] == b'.');
                (dots.next().is_some() || scope == Scope::EXACT)
                    .then(|| route(&key[dots.next().map_or(0, |dot| dot + 1)..]))
            }
            Self::Ips if scope == Scope::EXACT => {
                Some(match str::from_utf8(key).ok().and_then(|text| text.parse().ok()) {
                    Some(IpAddr::V4(address)) => route(&address.octets()[..V4_BYTES]),
                    Some(IpAddr::V6(address)) => route(&address.octets()[..V6_BYTES]),
                    None => route(key),
                })
            }
            Self::Ips => {
                let leading = key.get(..if key.len() == 4 { V4_BYTES } else { V6_BYTES })?;
                (usize::from(ips::prefix_length(scope)) >= 8 * leading.len())
                    .then(|| route(leading))
            }
        }
    }
}
