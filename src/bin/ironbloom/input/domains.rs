//! The host names in a line of a plain list, a hosts file or an adblock list.

use std::net::IpAddr;

use idna::AsciiDenyList;

use super::batch::Items;
use super::tally::Skip;

/// DNS allows no more.
pub const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

/// Options that leave a rule blocking the host for every site that embeds it. Others narrow it to
/// some sites or some kinds of request, or cancel another rule.
const WHOLE_HOST_OPTIONS: [&[u8]; 7] =
    [b"third-party", b"3p", b"important", b"all", b"document", b"doc", b"popup"];

#[derive(Default)]
pub struct Domains {
    /// Where nearly any text is a pattern for URLs.
    is_adblock_list: bool,
}

impl Domains {
    /// Takes the names in a trimmed line that is not empty.
    #[inline]
    pub fn take(&mut self, line: &[u8], items: &mut Items) -> Result<(), Skip> {
        // Most lines are a bare name, which then needs no other look.
        if labels(line) > 1 {
            return take_name(line, items);
        }
        match line {
            [b'#' | b'!' | b';', ..] | [b'/', b'/', ..] => Err(Skip::Comment),
            [b'[', .., b']'] if line.to_ascii_lowercase().starts_with(b"[adblock") => {
                self.is_adblock_list = true;
                Err(Skip::Heading)
            }
            [b'|', b'|', rule @ ..] => take_rule(rule, items),
            [b'@', b'@', ..] => Err(Skip::Exception),
            _ => take_words(line, items).map_err(|skip| match skip {
                Skip::Unreadable if self.is_adblock_list => Skip::PartialRule,
                skip => skip,
            }),
        }
    }
}

/// `||host^`, with options or none.
fn take_rule(rule: &[u8], items: &mut Items) -> Result<(), Skip> {
    let end = rule.iter().position(|byte| b"^/$|:?".contains(byte)).ok_or(Skip::Unreadable)?;
    let (host, rest) = rule.split_at(end);
    let rest = rest.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let is_whole = match rest {
        b"^" | b"^|" => true,
        [b'^', b'$', options @ ..] => {
            options.split(|&byte| byte == b',').all(|option| WHOLE_HOST_OPTIONS.contains(&option))
        }
        _ => false,
    };
    match is_whole.then(|| take_wildcard_or_name(host, true, items)) {
        None | Some(Err(Skip::Unreadable)) => Err(Skip::PartialRule),
        Some(taken) => taken,
    }
}

/// One name, or an address and any number of names; then perhaps a comment.
fn take_words(line: &[u8], items: &mut Items) -> Result<(), Skip> {
    let (line, comment) = line.split_at(memchr::memchr2(b'#', b';', line).unwrap_or(line.len()));
    // As in `news.example##.sidebar`, which hides a part of a page.
    let is_cosmetic = matches!(comment, [b'#', b'#' | b'@' | b'?' | b'$' | b'%', ..]);
    if is_cosmetic && !line.last().is_some_and(u8::is_ascii_whitespace) {
        return Err(Skip::PartialRule);
    }
    // A semicolon with no space before it parts columns.
    if comment.starts_with(b";") && !line.last().is_some_and(u8::is_ascii_whitespace) {
        return Err(Skip::Unreadable);
    }
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).peekable();
    let first = words.next().ok_or(Skip::Comment)?;
    match (is_address(first), words.peek()) {
        (true, None) => Err(Skip::Address),
        (false, None) => take_wildcard_or_name(first, false, items),
        (false, Some(_)) => Err(Skip::Unreadable),
        (true, Some(_)) => {
            // The line's worst word speaks for it, so that a name that was lost is reported.
            let taken = words.map(|word| take_wildcard_or_name(word, false, items));
            let rank = |taken: &Result<(), Skip>| (*taken == Err(Skip::Unreadable), taken.is_ok());
            taken.max_by_key(rank).unwrap_or(Ok(()))
        }
    }
}

/// A lone word is more often a heading or an error message than a top-level domain, so it counts
/// only where the syntax says that it is a name.
fn take_wildcard_or_name(word: &[u8], is_surely_name: bool, items: &mut Items) -> Result<(), Skip> {
    let word = word.strip_prefix(b"\"").and_then(|word| word.strip_suffix(b"\"")).unwrap_or(word);
    let below = word.strip_prefix(b"*.").or_else(|| word.strip_prefix(b"."));
    let (name, converted) = (below.unwrap_or(word), &mut None);
    let name = if name.is_ascii() {
        name
    } else {
        let ascii = idna::domain_to_ascii_cow(name, AsciiDenyList::EMPTY);
        converted.insert(ascii.map_err(|_| Skip::Unreadable)?).as_bytes()
    };
    let name = name.strip_suffix(b".").unwrap_or(name);
    if labels(name) >= if is_surely_name || below.is_some() { 1 } else { 2 } {
        take_name(name, items)
    } else {
        Err(if is_local(name) { Skip::Local } else { Skip::Unreadable })
    }
}

#[inline]
fn take_name(name: &[u8], items: &mut Items) -> Result<(), Skip> {
    if is_local(name) {
        return Err(Skip::Local);
    }
    // No top-level domain is a number.
    if name.iter().rev().take_while(|&&byte| byte != b'.').all(u8::is_ascii_digit) {
        return Err(if is_address(name) { Skip::Address } else { Skip::Unreadable });
    }
    items.push(name).make_ascii_lowercase();
    Ok(())
}

/// Underscores and stray hyphens are against the standard, but real lists have them.
const IS_ALLOWED: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
        byte += 1;
    }
    table
};

/// The labels in a name, or 0 if it is not a host's name in ASCII.
#[inline]
fn labels(name: &[u8]) -> usize {
    // One pass with no branch, for it is most of the work of reading a list.
    let (mut is_sound, mut follows_dot, mut dots) = (true, true, 0);
    for &byte in name {
        let is_dot = byte == b'.';
        is_sound &= IS_ALLOWED[usize::from(byte)] & !(is_dot & follows_dot);
        (follows_dot, dots) = (is_dot, dots + usize::from(is_dot));
    }
    let is_short = name.len() <= MAX_LABEL_BYTES
        || name.len() <= MAX_NAME_BYTES
            && name.split(|&byte| byte == b'.').all(|label| label.len() <= MAX_LABEL_BYTES);
    if is_sound && !follows_dot && is_short { dots + 1 } else { 0 }
}

fn is_address(word: &[u8]) -> bool {
    let without_zone = word.split(|&byte| byte == b'%').next().unwrap_or_default();
    str::from_utf8(without_zone).is_ok_and(|text| text.parse::<IpAddr>().is_ok())
}

/// The names that every hosts file gives to its own machine.
#[inline]
fn is_local(name: &[u8]) -> bool {
    const NAMES: [&[u8]; 8] = [
        b"localhost",
        b"localhost4",
        b"localhost6",
        b"localhost.localdomain",
        b"localhost4.localdomain4",
        b"localhost6.localdomain6",
        b"local",
        b"broadcasthost",
    ];
    match name {
        [b'i', b'p', b'6', b'-', rest @ ..] => !rest.contains(&b'.'),
        [b'l' | b'L' | b'b' | b'B', ..] => {
            NAMES.iter().any(|local| name.eq_ignore_ascii_case(local))
        }
        _ => false,
    }
}
