//! IP addresses, spelt in dotted decimal or as RFC 5952 says, and the ranges that cover them.
//!
//! An IPv4 address that is mapped into IPv6 is that IPv4 address. A range's key is its first
//! address in network order, and its scope is 1 (IPv4) or 33 (IPv6) plus its prefix length.

use std::borrow::Cow;
use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use arrayvec::ArrayString;
use ipnet::{IpNet, Ipv4Subnets, Ipv6Subnets};
use url::Host;

use super::{Entry, Scope, Scopes, Unreadable, domains};

/// Prefixes of 0 to 31 bits, and of 0 to 127. A range of one address is an exact entry.
const V4_SCOPES: RangeInclusive<u8> = 1..=32;
const V6_SCOPES: RangeInclusive<u8> = 33..=160;

/// What `012.000.000.001` is. Reports pad every part to three decimal digits, but a browser reads a
/// leading zero as octal.
#[derive(Clone, Copy, PartialEq)]
enum Padding {
    /// In a list.
    Decimal,
    /// In a lookup or an add.
    Ambiguous,
}

#[inline]
pub(super) fn spell(text: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    spell_with(text, Padding::Ambiguous)
}

#[inline]
fn spell_with(text: &[u8], padding: Padding) -> Result<Cow<'_, [u8]>, Unreadable> {
    if spelt_ipv4(text).is_some() {
        return Ok(text.into());
    }
    let spelt = spelling(address_with(text, padding)?);
    Ok(if spelt.as_bytes() == text { text.into() } else { spelt.as_bytes().to_vec().into() })
}

/// An IPv4 address in its one spelling. The standard parser would be a third of a lookup among ranges.
#[inline]
fn spelt_ipv4(mut text: &[u8]) -> Option<u32> {
    let mut address = 0;
    for part in 0..4 {
        let digit = |byte: &u8| u32::from(byte - b'0');
        let (octet, rest) = match if part == 0 { text } else { text.strip_prefix(b".")? } {
            [a @ b'1'..=b'2', b @ b'0'..=b'9', c @ b'0'..=b'9', rest @ ..] => {
                (100 * digit(a) + 10 * digit(b) + digit(c), rest)
            }
            [a @ b'1'..=b'9', b @ b'0'..=b'9', rest @ ..] => (10 * digit(a) + digit(b), rest),
            [a @ b'0'..=b'9', rest @ ..] => (digit(a), rest),
            _ => return None,
        };
        (address, text) = (address << 8 | u32::from(u8::try_from(octet).ok()?), rest);
    }
    text.is_empty().then_some(address)
}

pub(super) fn spelling(address: IpAddr) -> ArrayString<39> {
    let mut text = ArrayString::new();
    write!(text, "{}", address.to_canonical()).expect("eight groups of four digits fit");
    text
}

/// The address in an element of a list, which may have brackets, a zone, a port, or a whole URL
/// around it.
pub fn address(text: &[u8]) -> Result<IpAddr, Unreadable> {
    address_with(text, Padding::Decimal)
}

fn address_with(text: &[u8], padding: Padding) -> Result<IpAddr, Unreadable> {
    let text = str::from_utf8(text).map_err(|_| Unreadable::Address)?;
    if text.is_empty() {
        return Err(Unreadable::Empty);
    }
    if text.contains("://") {
        return match domains::host_of(text) {
            Ok(Host::Ipv4(address)) => Ok(address.into()),
            Ok(Host::Ipv6(address)) => Ok(address.to_canonical()),
            _ => Err(Unreadable::Address),
        };
    }
    match range(text, padding)? {
        (first, last) if first == last => Ok(first),
        _ => Err(Unreadable::RangeForAddress),
    }
}

/// The first and last address of `address/bits`, `address/mask`, `first-last` or one address.
fn range(text: &str, padding: Padding) -> Result<(IpAddr, IpAddr), Unreadable> {
    let one_address = |text| one_address(text, padding);
    let (first, last) = if let Some((address, bits)) = text.split_once('/') {
        let address = one_address(address)?;
        let network = match bits.parse() {
            Ok(mask) => IpNet::with_netmask(address, mask).ok(),
            Err(_) => bits.parse().ok().and_then(|bits| IpNet::new(address, bits).ok()),
        };
        let network = network.ok_or(Unreadable::PrefixLength)?;
        (network.network(), network.broadcast())
    } else if let Some((first, last)) = text.split_once('-').filter(|_| !text.contains('%')) {
        (one_address(first.trim_end())?, one_address(last.trim_start())?)
    } else {
        one_address(text).map(|address| (address, address))?
    };
    match (first.to_canonical(), last.to_canonical()) {
        (first @ IpAddr::V4(_), last @ IpAddr::V4(_)) if first <= last => Ok((first, last)),
        _ if first <= last && first.is_ipv6() => Ok((first, last)),
        _ => Err(Unreadable::RangeOrder),
    }
}

fn one_address(text: &str, padding: Padding) -> Result<IpAddr, Unreadable> {
    if let Ok(address) = text.parse() {
        return Ok(address);
    }
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    let host = match text.rsplit_once(':') {
        Some((host, port)) if is_port(port) && (host.ends_with(']') || !host.contains(':')) => host,
        _ => text,
    };
    if !host.contains(':') {
        return padded(host, padding).map(IpAddr::V4);
    }
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let is_zone = |zone: &str| zone.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let host =
        host.split_once('%').filter(|(_, zone)| is_zone(zone)).map_or(host, |(host, _)| host);
    host.parse().map(IpAddr::V6).map_err(|_| Unreadable::Address)
}

/// Where decimal and octal differ, only a list that pads every part shows which is meant.
fn padded(text: &str, padding: Padding) -> Result<Ipv4Addr, Unreadable> {
    let (mut parts, mut octets) = (text.split('.'), [0; 4]);
    let mut may_be_octal = false;
    for octet in &mut octets {
        let part = parts.next().filter(|part| part.len() <= 3 && !part.starts_with('+'));
        *octet = part.and_then(|part| part.parse().ok()).ok_or(Unreadable::Address)?;
        may_be_octal |= *octet > 7 && part.is_some_and(|part| part.starts_with('0'));
    }
    match parts.next() {
        Some(_) => Err(Unreadable::Address),
        None if may_be_octal
            && (padding, text.len()) != (Padding::Decimal, "000.000.000.000".len()) =>
        {
            Err(Unreadable::LeadingZero)
        }
        None => Ok(octets.into()),
    }
}

pub(super) fn entries(text: &[u8], mut take: impl FnMut(Entry)) -> Result<(), Unreadable> {
    match spell_with(text, Padding::Decimal) {
        Err(Unreadable::RangeForAddress) => {}
        item => return item.map(|item| take(Entry::exact(&item))),
    }
    let mut take_network = |network: IpNet| match network.network() {
        only if network.prefix_len() == network.max_prefix_len() => {
            take(Entry::exact(spelling(only).as_bytes()));
        }
        IpAddr::V4(first) => {
            let scope = Scope(V4_SCOPES.start() + network.prefix_len());
            take(Entry { scope, key: &first.octets() });
        }
        IpAddr::V6(first) => {
            let scope = Scope(V6_SCOPES.start() + network.prefix_len());
            take(Entry { scope, key: &first.octets() });
        }
    };
    match range(&String::from_utf8_lossy(text), Padding::Decimal)? {
        (IpAddr::V4(first), IpAddr::V4(last)) => {
            Ipv4Subnets::new(first, last, 0).for_each(|network| take_network(network.into()));
        }
        (IpAddr::V6(first), IpAddr::V6(last)) => {
            Ipv6Subnets::new(first, last, 0).for_each(|network| take_network(network.into()));
        }
        _ => return Err(Unreadable::RangeOrder),
    }
    Ok(())
}

/// From the widest to the narrowest.
#[inline]
pub(super) fn covering(item: &[u8], scopes: &Scopes, mut take: impl FnMut(Entry)) {
    if let Some(address) = spelt_ipv4(item) {
        scopes.among(V4_SCOPES).for_each(|scope| {
            let first = address & !(u32::MAX >> (scope.0 - V4_SCOPES.start()));
            take(Entry { scope, key: &first.to_be_bytes() });
        });
    } else if let Some(address) =
        str::from_utf8(item).ok().and_then(|it| it.parse::<Ipv6Addr>().ok())
    {
        scopes.among(V6_SCOPES).for_each(|scope| {
            let first = address.to_bits() & !(u128::MAX >> (scope.0 - V6_SCOPES.start()));
            take(Entry { scope, key: &first.to_be_bytes() });
        });
    }
}

pub(super) fn prefix_length(Scope(number): Scope) -> u8 {
    number - if V6_SCOPES.contains(&number) { V6_SCOPES.start() } else { V4_SCOPES.start() }
}

/// An address is either IPv4 or IPv6, so only one family's scopes count.
pub(super) fn most_covering(scopes: &Scopes) -> u32 {
    scopes.among(V4_SCOPES).count().max(scopes.among(V6_SCOPES).count()) as u32
}

pub(super) fn written(Entry { scope, key }: Entry) -> String {
    match (<[u8; 4]>::try_from(key), <[u8; 16]>::try_from(key)) {
        (Ok(first), _) => format!("{}/{}", Ipv4Addr::from(first), scope.0 - V4_SCOPES.start()),
        (_, Ok(first)) => format!("{}/{}", Ipv6Addr::from(first), scope.0 - V6_SCOPES.start()),
        _ => key.escape_ascii().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelt_ipv4_address_is_what_the_standard_parser_takes() {
        let parts = "0 7 00 07 10 99 010 100 255 256 299 300 1000 +1 1a  1.".split(' ');
        let (parts, mut random) = (Vec::from_iter(parts), fastrand::Rng::with_seed(31));
        for _ in 0..100_000 {
            let text = (0..random.usize(3..6)).map(|_| parts[random.usize(..parts.len())]);
            let text = Vec::from_iter(text).join(".");
            let expected = text.parse().ok().map(Ipv4Addr::to_bits);
            assert_eq!(spelt_ipv4(text.as_bytes()), expected, "{text}");
        }
    }
}
