//! How an item is spelt, and which entries of a list could cover it.
//!
//! A filter compares bytes, so `Ads.Example` and `https://ads.example/` must become the same bytes
//! before they are added or looked up. A [`Form`] does that.
//!
//! An [`Entry`] of a list may also stand for many items, as `192.0.2.0/24` does. A filter cannot
//! search for it, so a lookup derives every entry that would cover its item, and asks for each.
//! Only the [`Scopes`] that the list has need trying:
//!
//! ```
//! use ironbloom::forms::{Form, Scopes};
//!
//! let (mut list, mut scopes) = (Vec::new(), Scopes::default());
//! Form::Domains.entries(b"*.ads.example", |entry| {
//!     scopes.insert(entry.scope);
//!     list.push((entry.scope, entry.key.to_vec()));
//! })?;
//!
//! let host = Form::Domains.spell(b"https://CDN.Ads.example/x")?;
//! let mut is_listed = false;
//! Form::Domains.candidates(&host, &scopes, |entry| {
//!     is_listed |= list.contains(&(entry.scope, entry.key.to_vec()));
//! });
//! assert!(is_listed);
//! # Ok::<(), ironbloom::forms::Unreadable>(())
//! ```
//!
//! Spellings, keys and the numbers of scopes are hashed into stored filters, so they never change.

pub mod domains;
mod hex;
pub mod ips;
mod keys;
mod routing;
mod scope;
mod unreadable;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::text::trimmed;

pub use scope::{Entry, Scope, Scopes};
pub use unreadable::Unreadable;

/// What a filter's items are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Form {
    /// Any bytes, as they are.
    #[default]
    Lines = 1,
    /// Hosts, in lower-case ASCII. A URL, `host:port` or a mail address gives its host.
    Domains = 2,
    /// IPv4 and IPv6 addresses.
    Ips = 3,
    /// Digests in hexadecimal, without any count or note after them.
    Hex = 4,
    /// A database's keys. Any bytes will do, and those that a database could find equal are one item.
    Keys = 5,
}

impl Form {
    /// Every form.
    pub const ALL: [Self; 5] = [Self::Lines, Self::Domains, Self::Ips, Self::Hex, Self::Keys];

    /// The number under which it is stored. It is never 0.
    pub fn code(self) -> u8 {
        self as u8
    }

    /// The form with this [`code`](Self::code).
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|form| form.code() == code)
    }

    /// The word for it in options and replies.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Domains => "domains",
            Self::Ips => "ips",
            Self::Hex => "hex",
            Self::Keys => "keys",
        }
    }

    /// The one spelling of an item.
    ///
    /// An item that has it already is recognised without a dependency's Unicode tables. So two
    /// builds agree on it even if their tables differ.
    #[inline]
    pub fn spell(self, item: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
        match self {
            Self::Lines => Ok(item.into()),
            Self::Domains => domains::spell(trimmed(item)),
            Self::Ips => ips::spell(trimmed(item)),
            Self::Hex => hex::spell(trimmed(item)),
            Self::Keys => {
                let mut spelt = Vec::with_capacity(item.len() + size_of::<u128>());
                keys::spell_onto(item, &mut spelt);
                Ok(spelt.into())
            }
        }
    }

    /// Appends the item's [spelling](Self::spell), which saves a batch an allocation for each item.
    #[inline(always)]
    pub(crate) fn spell_onto(self, item: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
        match self {
            Self::Keys => keys::spell_onto(item, out),
            _ => out.extend_from_slice(&self.spell(item)?),
        }
        Ok(())
    }

    /// As [`spell`](Self::spell), for an item to add. An add stores one item, so the names below a
    /// wildcard would stay absent.
    #[inline]
    pub fn spell_to_add(self, item: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
        self.check_addable(item).and_then(|()| self.spell(item))
    }

    #[inline]
    pub(crate) fn check_addable(self, item: &[u8]) -> Result<(), Unreadable> {
        let is_wildcard = self == Self::Domains && domains::under_wildcard(trimmed(item)).is_some();
        if is_wildcard { Err(Unreadable::Wildcard) } else { Ok(()) }
    }

    /// Gives the entries that one element of a list stands for: an item, `*.name` or `.name` for a
    /// name and those below it, or a range of addresses. After an error it has given none.
    pub fn entries(self, text: &[u8], mut take: impl FnMut(Entry)) -> Result<(), Unreadable> {
        match self {
            Self::Domains => domains::entry(trimmed(text), take),
            Self::Ips => ips::entries(trimmed(text), take),
            Self::Lines | Self::Hex | Self::Keys => {
                self.spell(text).map(|item| take(Entry::exact(&item)))
            }
        }
    }

    /// Gives each entry of these scopes that would cover a [spelt](Self::spell) item: at most one
    /// for each scope. It allocates nothing.
    #[inline]
    pub fn candidates(self, item: &[u8], scopes: &Scopes, mut take: impl FnMut(Entry)) {
        if scopes.contains(Scope::EXACT) {
            take(Entry::exact(item));
        }
        match self {
            Self::Domains if scopes.has_covering() => domains::covering(item, scopes, take),
            Self::Ips if scopes.has_covering() => ips::covering(item, scopes, take),
            _ => {}
        }
    }

    /// The most [candidates](Self::candidates) that any item has. Each is a chance of a false
    /// positive, so they must share the error rate.
    pub fn most_candidates(self, scopes: &Scopes) -> u32 {
        let covering = match self {
            Self::Domains => domains::most_covering(scopes),
            Self::Ips => ips::most_covering(scopes),
            Self::Lines | Self::Hex | Self::Keys => 0,
        };
        u32::from(scopes.contains(Scope::EXACT)) + covering
    }

    /// An entry as a person would write it.
    pub fn written(self, entry: Entry<'_>) -> Cow<'_, [u8]> {
        match self {
            _ if entry.scope == Scope::EXACT => entry.key.into(),
            Self::Ips => ips::written(entry).into_bytes().into(),
            _ => [b"*.", entry.key].concat().into(),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Form {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let named = Self::ALL.into_iter().find(|form| form.name().eq_ignore_ascii_case(name));
        named.ok_or("the form must be lines, domains, ips, hex or keys")
    }
}
