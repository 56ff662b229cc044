//! The names that a configuration of dnsmasq or unbound answers by itself, and so blocks.
//!
//! Each reader gives `None` for a line that is not in its syntax.

use ironbloom::forms::Entry;
use ironbloom::forms::domains::{Reach, name};
use xxhash_rust::xxh3::xxh3_64;

use super::line::{is_among, split_before, unquoted, words, worst};
use crate::input::items::{Items, Rank, Role, Standing};
use crate::input::skip::Skip;

pub const INCLUDES: Skip =
    Skip::Refused("it includes another file; give that file too, in its place");
pub const EVERY_NAME: Skip = Skip::Refused("it covers every name, which a filter cannot express");

/// `address=/name/…/[address]`, or `server=` or `local=` with the same parts.
pub fn take_dnsmasq(word: &[u8], items: &mut Items) -> Option<Result<(), Skip>> {
    let (option, value) = split_before(word, b"=");
    let value = unquoted(value.strip_prefix(b"=")?);
    Some(match (option, value) {
        (
            b"conf-file" | b"conf-dir" | b"conf-script" | b"servers-file" | b"addn-hosts"
            | b"hostsdir",
            _,
        ) => Err(INCLUDES),
        (b"address" | b"server" | b"local", [b'/', rest @ ..]) => take_domains(option, rest, items),
        (b"ipset" | b"nftset", _) => Err(Skip::Inexpressible),
        (b"server", [_, ..]) => Err(Skip::Setting),
        _ => return None,
    })
}

fn take_domains(option: &[u8], value: &[u8], items: &mut Items) -> Result<(), Skip> {
    let end = value.iter().rposition(|&byte| byte == b'/');
    let end = end.ok_or(Skip::Unreadable("a dnsmasq rule needs a slash after its name"))?;
    let role = match (option, &value[end + 1..]) {
        (b"address", _) | (_, b"" | b"0.0.0.0" | b"::") => Role::Entry,
        // "Use the standard servers".
        (_, b"#") => Role::Exception,
        // Whether that server blocks the name or lets it through is not known.
        _ => return Err(Skip::Inexpressible),
    };
    let mut take = |reach: Reach, text| {
        items.push_as(role, Standing::default(), reach.of(&name(text)?));
        Ok(())
    };
    let taken = value[..end].split(|&byte| byte == b'/').map(|domain| match domain {
        b"#" => Err(EVERY_NAME),
        // The names with no dot.
        b"" => Err(Skip::Inexpressible),
        [b'*', b'.', rest @ ..] => take(Reach::Below, rest),
        // It also matches names that only end in these letters.
        [b'*', rest @ ..] => take(Reach::NameAndBelow, rest).and(Err(Skip::Inexpressible)),
        [b'.', rest @ ..] | rest => take(Reach::NameAndBelow, rest),
    });
    worst(taken).unwrap_or(Ok(()))
}

/// The types of zone in which no name resolves as usual.
const BLOCKING_ZONES: [&str; 11] = [
    "always_deny",
    "always_nodata",
    "always_null",
    "always_nxdomain",
    "always_refuse",
    "deny",
    "inform_deny",
    "inform_redirect",
    "redirect",
    "refuse",
    "static",
];
/// The types in which names resolve as usual, except for the zone's local data.
const TRANSPARENT_ZONES: [&str; 3] = ["transparent", "typetransparent", "inform"];

#[derive(Default)]
pub struct Unbound {
    /// Once a clause has been seen, any `attribute: value` is a setting.
    has_clause: bool,
    /// A view is for some clients only.
    is_in_view: bool,
}

impl Unbound {
    /// Line ends mean nothing to unbound, and a zone often shares its line with its data.
    pub fn take(&mut self, line: &[u8], items: &mut Items) -> Option<Result<(), Skip>> {
        memchr::memchr(b':', line)?;
        let uncommented = split_before(line, b"#").0;
        let starts = (1..uncommented.len()).filter(|&at| {
            uncommented[at - 1].is_ascii_whitespace() && uncommented[at..].starts_with(b"local-")
        });
        let mut start = 0;
        let mut attributes =
            starts.chain([line.len()]).map(|end| &line[std::mem::replace(&mut start, end)..end]);
        let first = self.take_attribute(attributes.next()?, items)?;
        let rest = attributes.filter_map(|attribute| self.take_attribute(attribute, items));
        worst(rest.chain([first]))
    }

    fn take_attribute(&mut self, text: &[u8], items: &mut Items) -> Option<Result<(), Skip>> {
        let (attribute, value) = split_before(text, b":");
        let value = value.strip_prefix(b":")?;
        let is_spaced = value.first().is_none_or(u8::is_ascii_whitespace);
        let value = value.trim_ascii();
        Some(match attribute {
            b"local-zone" => self.take_zone(split_before(value, b"#").0, items),
            b"local-data" => self.take_data(value, items),
            b"local-zone-tag" | b"local-zone-override" => take_tag(value, items),
            b"include" | b"include-toplevel" | b"rpz" | b"zonefile"
                if is_spaced || value.starts_with(b"\"") =>
            {
                Err(INCLUDES)
            }
            b"server" | b"view" if is_spaced => {
                (self.has_clause, self.is_in_view) = (true, attribute == b"view");
                self.take_attribute(value, items).unwrap_or(Err(Skip::Setting))
            }
            _ if self.has_clause && is_spaced && name(attribute).is_ok() => Err(Skip::Setting),
            _ => return None,
        })
    }

    /// `"name" type`.
    fn take_zone(&self, value: &[u8], items: &mut Items) -> Result<(), Skip> {
        let mut words = words(value).map(unquoted);
        let (zone, kind) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let rank = match kind {
            _ if is_among(kind, &BLOCKING_ZONES) && zone == b"." => return Err(EVERY_NAME),
            _ if is_among(kind, &BLOCKING_ZONES) => {
                self.block(Rank::Ordinary, Reach::NameAndBelow.of(&name(zone)?), items);
                return Ok(());
            }
            _ if is_among(kind, &TRANSPARENT_ZONES) => Rank::Ordinary,
            b"always_transparent" => Rank::AlwaysTransparent,
            b"nodefault" | b"noview" => return Err(Skip::Setting),
            _ if kind.starts_with(b"block_a") || kind == b"ipset" => {
                return Err(Skip::Inexpressible);
            }
            _ => return Err(Skip::Unreadable("not a type of local zone that unbound has")),
        };
        match zone {
            b"." => Err(Skip::Setting),
            _ if self.is_in_view => Err(Skip::Inexpressible),
            _ => let_through(zone, Standing { rank, ..Standing::default() }, items),
        }
    }

    /// `"name A 0.0.0.0"`, or any other record, which answers for that name alone.
    fn take_data(&self, value: &[u8], items: &mut Items) -> Result<(), Skip> {
        let record = match value {
            [quote @ (b'"' | b'\''), rest @ ..] if rest.contains(quote) => {
                split_before(rest, &[*quote]).0
            }
            _ => return Err(Skip::Unreadable("local data needs a record in quotes")),
        };
        let owner = name(words(record).next().unwrap_or_default())?;
        self.block(Rank::LocalData, Reach::Name.of(&owner), items);
        Ok(())
    }

    /// For its clients, a view comes before all the other zones.
    fn block(&self, rank: Rank, entry: Entry, items: &mut Items) {
        let rank = if self.is_in_view { Rank::Important } else { rank };
        items.push_as(Role::Entry, Standing { rank, ..Standing::default() }, entry);
    }
}

/// A tag or an override keeps a zone to some clients, so it is no exception for the others.
fn take_tag(value: &[u8], items: &mut Items) -> Result<(), Skip> {
    let zone = words(value).map(unquoted).next().filter(|zone| zone != b".");
    let standing = Standing { cancels: true, ..Standing::default() };
    let_through(zone.ok_or(Skip::Setting)?, standing, items)
}

fn let_through(zone: &[u8], standing: Standing, items: &mut Items) -> Result<(), Skip> {
    let zone = name(zone)?;
    let standing = Standing { id: xxh3_64(&zone) | 1, ..standing };
    items.push_as(Role::Exception, standing, Reach::NameAndBelow.of(&zone));
    Ok(())
}
