//! Hosts, spelt in lower-case ASCII with no final dot, and the names above that cover them.
//!
//! A covering entry's key is its name. Its scope is the number of its labels, plus 127 if it
//! leaves out the name itself.

use std::borrow::Cow;

use url::{Host, ParseError, Url};

use super::{Entry, Scope, Scopes, Unreadable, ips};

/// DNS allows no more.
pub const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;
const MAX_LABELS: u8 = 127;
/// IDNA is slow, so a longer host is refused before it. Each byte of a name may stand for a
/// character of three bytes, and a URL may percent-encode each of those.
const MAX_WRITTEN_BYTES: usize = 9 * MAX_NAME_BYTES;
const AUTHORITY_ENDS: [char; 4] = ['/', '?', '#', '\\'];

/// Which names an entry stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Its own name.
    Name,
    /// Its own name, and every name below that.
    NameAndBelow,
    /// Only the names below, as a wildcard in DNS.
    Below,
}

impl Reach {
    /// The entry for a spelt host. An address has nothing below it, so it stands for itself.
    #[inline]
    pub fn of(self, host: &[u8]) -> Entry<'_> {
        if self == Self::Name || is_address(host) {
            return Entry::exact(host);
        }
        let dots = host.iter().filter(|&&byte| byte == b'.').count();
        Entry { scope: self.scope(dots.min(usize::from(MAX_LABELS) - 1) as u8 + 1), key: host }
    }

    #[inline]
    fn scope(self, labels: u8) -> Scope {
        match self {
            Self::Name => Scope::EXACT,
            Self::NameAndBelow => Scope(labels),
            Self::Below => Scope(MAX_LABELS + labels),
        }
    }
}

/// Whether a spelt host is an IP address. No top-level domain is a number.
#[inline]
pub fn is_address(host: &[u8]) -> bool {
    ends_in_number(host) || host.contains(&b':')
}

/// A browser takes such a host for an IPv4 address, in decimal, octal or hexadecimal.
#[inline]
fn ends_in_number(name: &[u8]) -> bool {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
    match name.split_at(name.len() - digits) {
        ([] | [.., b'.'], digits) => digits.iter().all(u8::is_ascii_digit),
        (before, _) => matches!(before, [b'0', b'x' | b'X'] | [.., b'.', b'0', b'x' | b'X']),
    }
}

#[inline]
pub(super) fn spell(text: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    ascii_name(text).or_else(|_| spell_other(text))
}

/// The spelling of a bare name, in any script. Unlike [`Form::spell`](super::Form::spell), it takes
/// no address, wildcard or URL.
#[inline]
pub fn name(text: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    match ascii_name(text) {
        Err(Unreadable::HostCharacter) if !text.is_ascii() => international_name(text),
        name => name,
    }
}

fn international_name(text: &[u8]) -> Result<Cow<'static, [u8]>, Unreadable> {
    if text.len() > MAX_WRITTEN_BYTES {
        return Err(Unreadable::LongName);
    }
    let ascii = idna::domain_to_ascii_cow(text, idna::AsciiDenyList::EMPTY);
    let ascii = ascii.map_err(|_| Unreadable::InternationalName)?;
    Ok(ascii_name(ascii.as_bytes())?.into_owned().into())
}

const DOT: u8 = 1;
const UPPER_CASE: u8 = 2;
const FORBIDDEN: u8 = 4;

/// Underscores and stray hyphens are against the standard, but real hosts have them.
const CLASSES: [u8; 256] = {
    let (mut table, mut byte) = ([FORBIDDEN; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => 0,
            b'A'..=b'Z' => UPPER_CASE,
            b'.' => DOT,
            _ => FORBIDDEN,
        };
        byte += 1;
    }
    table
};

#[inline]
fn ascii_name(text: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    let name = text.strip_suffix(b".").unwrap_or(text);
    // One pass with no branch, for it is all that most items need.
    let (mut seen, mut seen_twice_running, mut last) = (0, 0, DOT);
    for &byte in name {
        let class = CLASSES[usize::from(byte)];
        (seen, seen_twice_running, last) = (seen | class, seen_twice_running | class & last, class);
    }
    let is_long = |label: &[u8]| label.len() > MAX_LABEL_BYTES;
    if seen & FORBIDDEN != 0 {
        Err(Unreadable::HostCharacter)
    } else if (seen_twice_running | last) & DOT != 0 {
        Err(if text.is_empty() { Unreadable::Empty } else { Unreadable::EmptyLabel })
    } else if name.len() > MAX_NAME_BYTES
        || is_long(name) && name.split(|&byte| byte == b'.').any(is_long)
    {
        Err(Unreadable::LongName)
    } else if ends_in_number(name) {
        Err(Unreadable::Address)
    } else if seen & UPPER_CASE != 0 {
        Ok(name.to_ascii_lowercase().into())
    } else {
        Ok(name.into())
    }
}

/// The name after `*.` or a dot, as certificates, cookies and lists write it.
#[inline]
pub fn under_wildcard(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"*.").or_else(|| text.strip_prefix(b"."))
}

fn spell_other(text: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    if let Some(rest) = under_wildcard(text) {
        return name(rest);
    }
    if !text.iter().any(|byte| b":/@?#\\".contains(byte)) {
        return match name(text) {
            Err(Unreadable::Address) => ips::spell(text.strip_suffix(b".").unwrap_or(text)),
            name => name,
        };
    }
    // Only a text that starts as an address does can be one with a port, or a range.
    let may_be_address = text[0].is_ascii_hexdigit() || b"[:".contains(&text[0]);
    match may_be_address.then(|| ips::spell(text)) {
        Some(address @ (Ok(_) | Err(Unreadable::RangeForAddress | Unreadable::LeadingZero))) => {
            address
        }
        // Bytes that are not UTF-8 do harm only in the host, where IDNA refuses them.
        _ => Ok(match host_of(&String::from_utf8_lossy(text))? {
            Host::Domain(name) => ascii_name(name.as_bytes())?.into_owned().into(),
            Host::Ipv4(address) => ips::spelling(address.into()).as_bytes().to_vec().into(),
            Host::Ipv6(address) => ips::spelling(address.into()).as_bytes().to_vec().into(),
        }),
    }
}

/// The host that a browser would visit, or that mail would go to.
pub(super) fn host_of(text: &str) -> Result<Host, Unreadable> {
    // The URL parser drops tabs and line ends, and so would join two columns into one name.
    if text.contains(char::is_control) {
        return Err(Unreadable::HostCharacter);
    }
    check_host_length(text)?;
    let url = match Url::parse(text) {
        // To the parser, `host:port` and `mailto:user@host` are a scheme and a path.
        Ok(url) if url.cannot_be_a_base() => url_without_scheme(text)?,
        Err(ParseError::RelativeUrlWithoutBase) => url_without_scheme(text)?,
        url => url.map_err(cause)?,
    };
    // A browser reads `a.example://b.example` as a host and a path, and in `http` a backslash ends
    // the host, as it must in `hxxp`.
    if url.scheme().contains('.') || !url.is_special() && url.authority().contains("%5C") {
        return Err(Unreadable::HostCharacter);
    }
    // The URL parser has not decoded the host of a scheme that it does not know, such as `hxxp`.
    Host::parse(url.host_str().unwrap_or_default()).map_err(cause)
}

/// Whether a browser may reach a host by a text that this form refuses, such as `0xc0000207`.
pub fn is_disguised(text: &[u8]) -> bool {
    match spell(text) {
        Ok(_) => false,
        Err(_) if text.len() > MAX_WRITTEN_BYTES => true,
        // DNS has no such names.
        Err(Unreadable::LongName | Unreadable::EmptyLabel) => false,
        Err(_) => ["", "http://"].iter().any(|scheme| {
            let url = Url::parse(&format!("{scheme}{}", String::from_utf8_lossy(text)));
            url.is_ok_and(|url| url.has_host())
        }),
    }
}

/// Looks where the URL parser will find the host, since that applies IDNA to any length.
fn check_host_length(url: &str) -> Result<(), Unreadable> {
    if url.len() <= MAX_WRITTEN_BYTES {
        return Ok(());
    }
    let rest = url.split_once(':').filter(|(scheme, _)| !scheme.contains(AUTHORITY_ENDS));
    let rest = rest.map_or("", |(_, rest)| rest.trim_start_matches(['/', '\\']));
    let authority = rest.split(AUTHORITY_ENDS).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    if host.len() > MAX_WRITTEN_BYTES { Err(Unreadable::LongName) } else { Ok(()) }
}

fn url_without_scheme(text: &str) -> Result<Url, Unreadable> {
    let text = match text.strip_suffix('>').and_then(|text| text.rsplit_once('<')) {
        Some((before, mailbox)) if mailbox.contains('@') => match before.split_once(AUTHORITY_ENDS)
        {
            // As in `Ann <ann@a.example>`.
            None if !before.contains('@') => mailbox,
            // As in `a.example/login?user=<ann@b.example>`.
            Some(_) if before.contains('?') && !before.contains([' ', '"']) => before,
            _ => text,
        },
        _ => text,
    };
    let is_mail = text.get(..7).is_some_and(|scheme| scheme.eq_ignore_ascii_case("mailto:"));
    let text = if is_mail { text.split('?').next().unwrap_or(text) } else { text };
    let text = text.strip_prefix("//").unwrap_or(text);
    let (authority, rest) = text.split_at(text.find(AUTHORITY_ENDS).unwrap_or(text.len()));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    if host.is_empty() {
        return Err(Unreadable::NoHost);
    }
    if text.contains(' ') || user.contains(['@', ',', ';']) {
        return Err(Unreadable::HostCharacter);
    }
    // The part of a mail address before the `@` may have a slash too.
    if rest.contains('@') {
        return Err(Unreadable::UrlOrMail);
    }
    if host.len() > MAX_WRITTEN_BYTES {
        return Err(Unreadable::LongName);
    }
    let url = Url::parse(&format!("http://{authority}")).map_err(cause)?;
    match url.host() {
        // A browser reads `12:30` as the address 0.0.0.12 and a port.
        Some(Host::Ipv4(address)) if !host.starts_with(&address.to_string()) => {
            Err(Unreadable::Address)
        }
        _ => Ok(url),
    }
}

fn cause(error: ParseError) -> Unreadable {
    match error {
        ParseError::EmptyHost => Unreadable::NoHost,
        ParseError::InvalidPort => Unreadable::Port,
        ParseError::InvalidIpv4Address | ParseError::InvalidIpv6Address => Unreadable::Address,
        _ => Unreadable::HostCharacter,
    }
}

pub(super) fn entry(text: &[u8], mut take: impl FnMut(Entry)) -> Result<(), Unreadable> {
    let reach = if under_wildcard(text).is_some() { Reach::NameAndBelow } else { Reach::Name };
    spell(text).map(|host| take(reach.of(&host)))
}

/// From the widest to the narrowest.
#[inline]
pub(super) fn covering(host: &[u8], scopes: &Scopes, mut take: impl FnMut(Entry)) {
    let mut offer = |reach: Reach, labels, key| {
        let scope = reach.scope(labels);
        if scopes.contains(scope) {
            take(Entry { scope, key });
        }
    };
    let mut rest = host;
    for labels in 1..=MAX_LABELS {
        let Some(dot) = rest.iter().rposition(|&byte| byte == b'.') else {
            return offer(Reach::NameAndBelow, labels, host);
        };
        offer(Reach::NameAndBelow, labels, &host[dot + 1..]);
        offer(Reach::Below, labels, &host[dot + 1..]);
        rest = &host[..dot];
    }
}

/// A name with enough labels has a candidate in every scope.
pub(super) fn most_covering(scopes: &Scopes) -> u32 {
    scopes.among(1..=2 * MAX_LABELS).count() as u32
}
