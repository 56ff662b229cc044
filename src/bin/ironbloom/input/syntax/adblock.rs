//! The rules of Adblock Plus, uBlock Origin and AdGuard that block or allow a whole host.
//!
//! A rule is `[@@]pattern[$options]`, and its pattern is matched against URLs. In it, `||` is the
//! start of any label of the host, `|` an end of the text, and `^` the end of a word.

use std::borrow::Cow;

use ironbloom::forms::Form;
use ironbloom::forms::domains::{Reach, is_address, name, under_wildcard};
use memchr::memmem;
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::line::{is_among, split_before};
use super::resolvers::INCLUDES;
use crate::input::items::{Items, Rank, Role, Standing};
use crate::input::skip::Skip;

/// Kinds of request that stand for the site itself. A rule applies to each kind that it names.
const WHOLE_KINDS: [&str; 3] = ["all", "document", "popup"];
const OTHER_KINDS: [&str; 14] = [
    "css",
    "font",
    "frame",
    "image",
    "media",
    "object",
    "other",
    "ping",
    "script",
    "stylesheet",
    "subdocument",
    "websocket",
    "xhr",
    "xmlhttprequest",
];

/// How sure it is that a file is for an ad blocker, where nearly any text is a pattern for URLs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Signs {
    #[default]
    None,
    /// It has such rules, but may have been joined with a plain list.
    Rules,
    Header,
}

impl Signs {
    pub fn preview(&mut self, text: &[u8]) {
        text.split(|byte| b"\r\n".contains(byte)).for_each(|line| self.note(line.trim_ascii()));
    }

    pub fn note(&mut self, line: &[u8]) {
        let rule = line.strip_prefix(b"@@").unwrap_or(line);
        if *self == Self::None
            && matches!(rule, [b'|', b'|', next, ..] if next.is_ascii_alphanumeric())
        {
            *self = Self::Rules;
        }
    }

    /// Skips a comment or a header. An address that happens to start like one is let through.
    pub fn pass_remark(&mut self, line: &[u8]) -> Result<(), Skip> {
        let starts = |with: &str| line.get(..with.len()).is_some_and(|it| is_among(it, &[with]));
        if starts("[Adblock") || starts("[uBlock") || starts("[AdGuard") || starts("! Title:") {
            *self = Self::Header;
            return Err(Skip::Heading);
        }
        match line {
            [b'[', ..] => Ok(()),
            [b'#', b'#', b' ' | b'#', ..] | [b'#', b'#'] => Err(Skip::Comment),
            [b'#', ..] if *self != Self::None && is_cosmetic(line) => Err(Skip::Inexpressible),
            _ if starts("!#include ") => Err(INCLUDES),
            _ => Err(Skip::Comment),
        }
    }

    /// Whether a word with no anchor is a rule, rather than a name, a wildcard or a URL.
    pub fn claims(self, word: &[u8]) -> bool {
        let is_pattern = matches!(word, [b'.', .., b'.'] | [.., b'^']);
        let is_name = || name(under_wildcard(word).unwrap_or(word)).is_ok();
        match self {
            Self::None => is_pattern && !word.contains(&b'/'),
            Self::Rules => is_pattern || word.starts_with(b"-") || has_marks(word) && !is_name(),
            Self::Header => has_marks(word) || is_name(),
        }
    }
}

/// Whether a word is written as a pattern. Without these, it may be a syntax that is not known.
pub fn has_marks(word: &[u8]) -> bool {
    word.iter().any(|byte| b"/*^$|?&".contains(byte))
}

/// The directives that keep rules to some browsers or platforms.
#[derive(Default)]
pub struct Conditions {
    depth: u32,
    /// Whether a hint applies to the next rule.
    is_hinted: bool,
}

impl Conditions {
    pub fn note(&mut self, remark: &[u8]) {
        match split_before(remark, b" \t(") {
            (b"!#if", _) => self.depth = self.depth.saturating_add(1),
            (b"!#endif", _) => self.depth = self.depth.saturating_sub(1),
            (b"!+", hints) => self.is_hinted |= memmem::find(hints, b"PLATFORM").is_some(),
            _ => {}
        }
    }

    /// Whether they apply to the rule at hand, which uses up any hint.
    pub fn narrow_next_rule(&mut self) -> bool {
        std::mem::take(&mut self.is_hinted) || self.depth > 0
    }
}

/// As in `news.example##.sidebar`, which hides a part of a page.
pub fn is_cosmetic(word: &[u8]) -> bool {
    matches!(split_before(word, b"#/").1, [b'#', b'#' | b'@' | b'?' | b'$' | b'%', ..])
}

pub fn take_rule(line: &[u8], conditions: &mut Conditions, items: &mut Items) -> Result<(), Skip> {
    let is_conditional = conditions.narrow_next_rule();
    let (role, rule) =
        line.strip_prefix(b"@@").map_or((Role::Entry, line), |r| (Role::Exception, r));
    let (pattern, rest) = split_before(rule, b"$ \t");
    let standing = standing(role, pattern, rest.strip_prefix(b"$").unwrap_or_default());
    let (standing, (reach, host)) =
        standing.zip(whole_host(role, pattern)).ok_or(Skip::Inexpressible)?;
    // What one browser lets through is still blocked in the others.
    if is_conditional && (role == Role::Exception) != standing.cancels {
        return Err(Skip::Inexpressible);
    }
    items.push_as(role, standing, reach.of(&host));
    Ok(())
}

/// The hosts of which a pattern matches every URL.
fn whole_host(role: Role, pattern: &[u8]) -> Option<(Reach, Cow<'_, [u8]>)> {
    let (reach, is_anchored, rest) = match pattern {
        [b'|', b'|', b'*', b'.', rest @ ..] if role == Role::Exception => {
            (Reach::Below, true, rest)
        }
        [b'|', b'|', b'*', b'.', rest @ ..] | [b'|', b'|', rest @ ..] => {
            (Reach::NameAndBelow, true, rest)
        }
        [b'|', rest @ ..] | [b':', b'/', b'/', rest @ ..] => (Reach::Name, true, rest),
        [b'.', rest @ ..] if rest.ends_with(b"^") => (Reach::Below, false, rest),
        [b'*', b'.', rest @ ..] if role == Role::Exception => (Reach::Below, false, rest),
        [b'-' | b'_', ..] => return None,
        // uBlock Origin reads a bare name as `||name^`.
        [b'*', b'.', rest @ ..] | rest => (Reach::NameAndBelow, false, rest),
    };
    let (text, end) = split_before(rest, b"^|/");
    let is_closed = match end {
        b"" => false,
        b"^" | b"^|" | b"^*" | b"|" => true,
        b"/" | b"/*" if is_anchored => true,
        _ => return None,
    };
    let is_bare_address = |host: &Cow<[u8]>| {
        is_address(host)
            && (text.ends_with(b"]") || !text.iter().any(|byte| b":?#@".contains(byte)))
    };
    let host =
        name(text).ok().or_else(|| Form::Domains.spell(text).ok().filter(is_bare_address))?;
    // With no terminator, `||ads.` matches only the start of a name. `||zip` also matches all of one.
    let is_whole = !text.ends_with(b".") && (host.contains(&b'.') || pattern.starts_with(b"||"));
    (is_whole || is_anchored && is_closed).then_some((reach, host))
}

/// None if the options narrow the rule to some sites, clients or kinds of request.
fn standing(role: Role, pattern: &[u8], options: &[u8]) -> Option<Standing> {
    // Only a reason has spaces; otherwise one starts a comment.
    let has_reason = memmem::find(options, b"reason=").is_some();
    let options = if has_reason { options } else { split_before(options, b" \t").0 };
    let mut is_quoted = false;
    let options = options.split(|&byte| {
        is_quoted ^= byte == b'"';
        byte == b',' && !is_quoted
    });
    let (mut rank, important) = match role {
        Role::Exception => (Rank::AdblockException, Rank::ImportantException),
        _ => (Rank::Ordinary, Rank::Important),
    };
    let (mut hash, mut cancels, mut has_whole_kind, mut has_other_kind) =
        (role as u64, false, false, false);
    for option in options.filter(|option| !option.is_empty()) {
        let mut option = SmallVec::<[u8; 64]>::from_slice(option);
        option.make_ascii_lowercase();
        let option = match &option[..] {
            b"3p" => b"third-party",
            b"doc" => &b"document"[..],
            option => option,
        };
        match split_before(option, b"=").0 {
            b"badfilter" => {
                cancels = true;
                continue;
            }
            b"reason" | b"match-case" => continue,
            filler if filler.iter().all(|&byte| byte == b'_') => continue,
            b"important" => rank = rank.max(important),
            // To allow only these leaves the host blocked.
            b"third-party" | b"popup" | b"dnsrewrite" if role == Role::Exception => return None,
            b"dnsrewrite" => rank = Rank::Rewrite,
            b"third-party" | b"network" => {}
            kind if is_among(kind, &WHOLE_KINDS) => has_whole_kind = true,
            kind if is_among(kind, &OTHER_KINDS) => has_other_kind = true,
            _ => return None,
        }
        // A sum, because the order of the options does not matter.
        hash = hash.wrapping_add(xxh3_64(option));
    }
    let id = xxh3_64_with_seed(pattern, hash) | 1;
    (has_whole_kind || !has_other_kind).then_some(Standing { rank, id, cancels })
}
