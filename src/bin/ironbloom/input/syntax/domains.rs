//! A line of a list of hosts: a name, a URL or a line of a hosts file, or else a rule of an ad
//! blocker or a resolver. Each line shows its own syntax, so lists that were joined read as well.

use std::net::IpAddr;

use ironbloom::forms::domains::{Reach, is_address, name, under_wildcard};
use ironbloom::forms::{Entry, Form, Unreadable, ips};

use super::adblock::{self, Conditions, Signs};
use super::ips::is_sink;
use super::line::{Line, Purpose, is_among, split_before, unquoted, words, worst};
use super::resolvers::{self, Unbound};
use super::zone::Zone;
use crate::input::items::Items;
use crate::input::skip::Skip;

/// It is more often a heading or an error message than a host.
const LONE_WORD: Skip = Skip::Unreadable("not a domain name: it is one word with no dot");

#[derive(Default)]
pub struct Domains {
    purpose: Purpose,
    pub adblock: Signs,
    conditions: Conditions,
    unbound: Unbound,
    zone: Zone,
}

impl Domains {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, ..Self::default() }
    }

    #[inline]
    pub fn take(&mut self, line: Line, items: &mut Items) -> Result<(), Skip> {
        if self.zone.is_within_record() {
            return self.zone.continue_record(line.text);
        }
        if self.purpose == Purpose::Questions {
            return match Form::Domains.spell(line.text) {
                Ok(host) => {
                    items.push(Entry::exact(&host));
                    Ok(())
                }
                Err(cause) => self.take_any(line, items).map_err(|skip| match skip {
                    Skip::Unreadable(_) => cause.into(),
                    skip => skip,
                }),
            };
        }
        // Most lines are a bare name, perhaps after the usual address, and need no other look.
        let bare = line.text.strip_prefix(b"0.0.0.0 ").unwrap_or(line.text);
        match (self.adblock == Signs::None).then(|| name(bare)) {
            Some(Ok(host)) if host.contains(&b'.') => self.take_host(Reach::Name, &host, items),
            _ => self.take_any(line, items),
        }
    }

    fn take_any(&mut self, line: Line, items: &mut Items) -> Result<(), Skip> {
        let text = line.text;
        match text {
            [b'|', ..] | [b'@', b'@', ..] => {
                self.adblock.note(text);
                return adblock::take_rule(text, &mut self.conditions, items);
            }
            b"[" => return Err(Skip::Unreadable("a JSON array must start its file")),
            [b'!' | b'#' | b'[', ..] => {
                self.conditions.note(text);
                self.adblock.pass_remark(text)?;
            }
            [b';', ..] | [b'/', b'/', ..] => return Err(Skip::Comment),
            [] => return Err(Skip::Blank),
            _ => {}
        }
        let (first, rest) = split_before(text, b" \t");
        let is_alone = matches!(rest.trim_ascii_start(), [] | [b'#' | b';', ..]);
        if !is_alone && is_hosts_address(first) {
            return self.take_hosts(rest, line, items);
        }
        if let Some(taken) = resolvers::take_dnsmasq(first, items)
            .or_else(|| self.unbound.take(text, items))
            .or_else(|| self.zone.take(line, items))
        {
            return taken;
        }
        // A URL may have spaces, but a second URL would be lost.
        let is_url = || has_scheme(first) && !words(rest).next().is_some_and(has_scheme);
        if adblock::is_cosmetic(first) {
            self.conditions.narrow_next_rule();
            Err(Skip::Inexpressible)
        } else if is_alone || is_url() {
            self.take_word(unquoted(first), items)
        } else if self.adblock == Signs::Header && adblock::has_marks(first) {
            Err(Skip::Inexpressible)
        } else {
            Err(Unreadable::HostCharacter.into())
        }
    }

    /// A name, a wildcard, an address, a URL, or an ad blocker's pattern.
    fn take_word(&mut self, word: &[u8], items: &mut Items) -> Result<(), Skip> {
        if self.adblock.claims(word) {
            return adblock::take_rule(word, &mut self.conditions, items);
        }
        let word = split_before(word, b"#").0;
        if let Some(rest) = under_wildcard(word) {
            return self.take_host(Reach::NameAndBelow, &name(rest)?, items);
        }
        let host = Form::Domains.spell(word)?;
        if is_address(&host) && ips::address(word).is_ok_and(is_sink) {
            Err(Skip::Unreadable("an address with no name after it"))
        } else if host.contains(&b'.') || is_address(&host) || is_local(&host) {
            self.take_host(Reach::Name, &host, items)
        } else {
            Err(LONE_WORD)
        }
    }

    /// The names after the address in a line of a hosts file.
    fn take_hosts(&self, names: &[u8], line: Line, items: &mut Items) -> Result<(), Skip> {
        let may_be_cut = line.is_unended && self.purpose == Purpose::List;
        let taken = words(split_before(names, b"#;").0).map(|word| {
            let word = unquoted(word);
            let below = under_wildcard(word);
            match name(below.unwrap_or(word)) {
                Ok(host) if below.is_some() => self.take_host(Reach::NameAndBelow, &host, items),
                Ok(host) if may_be_cut && !host.contains(&b'.') && !is_local(&host) => {
                    Err(LONE_WORD)
                }
                Ok(host) => self.take_host(Reach::Name, &host, items),
                Err(_) if ips::address(word).is_ok_and(is_sink) => Err(Skip::Local),
                Err(cause) => Err(cause.into()),
            }
        });
        worst(taken).unwrap_or(Err(LONE_WORD))
    }

    #[inline]
    fn take_host(&self, reach: Reach, host: &[u8], items: &mut Items) -> Result<(), Skip> {
        if self.purpose == Purpose::List && reach == Reach::Name && is_local(host) {
            return Err(Skip::Local);
        }
        items.push(reach.of(host));
        Ok(())
    }
}

fn has_scheme(word: &[u8]) -> bool {
    word.windows(3).any(|marks| marks == b"://")
}

#[inline]
fn is_hosts_address(word: &[u8]) -> bool {
    let without_zone = || str::from_utf8(split_before(word, b"%").0);
    word == b"127.0.0.1" || without_zone().is_ok_and(|text| text.parse::<IpAddr>().is_ok())
}

/// The names that every hosts file gives to its own machine.
#[inline]
pub fn is_local(name: &[u8]) -> bool {
    const NAMES: [&str; 8] = [
        "localhost",
        "localhost4",
        "localhost6",
        "localhost.localdomain",
        "localhost4.localdomain4",
        "localhost6.localdomain6",
        "local",
        "broadcasthost",
    ];
    match name {
        [b'i', b'p', b'6', b'-', rest @ ..] => !rest.contains(&b'.'),
        [b'l' | b'L' | b'b' | b'B', ..] => is_among(name, &NAMES),
        _ => false,
    }
}
