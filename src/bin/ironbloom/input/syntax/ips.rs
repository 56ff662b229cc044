//! A line of a list of addresses: an address or a range, and then perhaps a count or a note.

use std::net::IpAddr;

use ipnet::IpNet;
use ironbloom::forms::{Entry, Form, domains, ips};

use super::line::{Purpose, split_before, unquoted};
use crate::input::items::Items;
use crate::input::skip::Skip;

const SEPARATORS: &[u8] = b" \t,;|";

#[inline]
pub fn take(line: &[u8], purpose: Purpose, items: &mut Items) -> Result<(), Skip> {
    let mut take = |text: &[u8]| match purpose {
        Purpose::List => Form::Ips.entries(text, |entry| items.push(entry)),
        // Beside a list of hosts, which reads `192.0.2.7/x`, a refusal here would go unseen.
        Purpose::Questions => {
            let host = || Form::Domains.spell(text).ok().filter(|host| domains::is_address(host));
            let item = Form::Ips.spell(text).or_else(|cause| host().ok_or(cause));
            item.map(|item| items.push(Entry::exact(&item)))
        }
    };
    let fields = split_before(line, b"#").0.split(|byte| SEPARATORS.contains(byte));
    let mut fields = fields.filter(|field| !field.is_empty()).map(unquoted);
    let first = fields.next().unwrap_or_default();
    let Some(second) = fields.next() else { return Ok(take(first)?) };
    let third = fields.next().unwrap_or_default();
    let range: [&[u8]; 3] = match second {
        b"-" if is_entry(third) => [first, second, third],
        b"/" if third.first().is_some_and(u8::is_ascii_digit) => [first, second, third],
        [b'-' | b'/', ..] if is_entry(&[first, second].concat()) => [first, second, b""],
        _ if is_entry(second) => match (ips::address(first), ips::address(second)) {
            (Ok(start), Ok(end)) if spans(start, end, third) => [first, b"-", second],
            (Ok(_), Ok(_)) if second.starts_with(b"255.") => [first, b"/", second],
            // Columns of a table. Only spaces between them are more likely a list.
            (Ok(start), Ok(end))
                if starts_with_cell(line) && !is_entry(third) && are_ends(start, end) =>
            {
                [first, b"-", second]
            }
            _ if first.ends_with(b"-") => [first, second, b""],
            _ if !is_entry(first) => [first, b"", b""],
            // A second address is not a note. Dropping it would lose that address, or the whole
            // range up to it.
            _ => return Err(Skip::Unreadable("two addresses: write a range as FIRST-LAST")),
        },
        _ if is_name(second) && ips::address(first).is_ok_and(is_sink) => {
            return Err(Skip::Unreadable("a line of a hosts file, which lists the name"));
        }
        _ => return Ok(take(first)?),
    };
    Ok(take(&range.concat())?)
}

/// Whether a delimiter other than a space follows the line's first field.
fn starts_with_cell(line: &[u8]) -> bool {
    let rest = split_before(line, SEPARATORS).1;
    rest.iter().find(|&&byte| byte != b' ').is_some_and(|byte| SEPARATORS.contains(byte))
}

fn is_entry(text: &[u8]) -> bool {
    Form::Ips.entries(text, |_| {}).is_ok()
}

/// Whether they are neighbours, or one is the edge of a network. Any others are likely two hosts.
fn are_ends(first: IpAddr, last: IpAddr) -> bool {
    let [first, last] = [first, last].map(|address| match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    });
    first >> 8 == last >> 8 || first as u8 == 0 || last as u8 == u8::MAX
}

/// Whether the three columns are a network's first address, its last, and its prefix length.
fn spans(first: IpAddr, last: IpAddr, bits: &[u8]) -> bool {
    let bits = str::from_utf8(bits).ok().and_then(|bits| bits.parse().ok());
    let network = bits.and_then(|bits| IpNet::new(first, bits).ok());
    network.is_some_and(|network| (network.network(), network.broadcast()) == (first, last))
}

/// Where a hosts file sends the names that it blocks.
pub fn is_sink(address: IpAddr) -> bool {
    address.is_unspecified() || address.is_loopback()
}

fn is_name(word: &[u8]) -> bool {
    word.contains(&b'.') && domains::name(word).is_ok()
}
