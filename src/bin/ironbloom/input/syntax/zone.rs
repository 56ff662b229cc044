//! A response policy zone: a DNS zone file in which each record's owner, less the zone's own name,
//! is the name to act on, and its data is the action.

use ironbloom::forms::domains::{Reach, name};
use ironbloom::forms::ips;
use smallvec::SmallVec;

use super::line::{Line, is_among, split_before, words};
use super::resolvers::{EVERY_NAME, INCLUDES};
use crate::input::items::{Items, Role, Standing};
use crate::input::skip::Skip;

/// The types of record that give an answer in place of the true one.
const ANSWERS: [&str; 9] = ["CNAME", "A", "AAAA", "TXT", "MX", "SRV", "HTTPS", "SVCB", "PTR"];
/// These rules look at the answer, the client or the name server, and not at the name.
const OTHER_TRIGGERS: [&str; 4] = ["rpz-ip", "rpz-client-ip", "rpz-nsdname", "rpz-nsip"];

const UNKNOWN_APEX: Skip = Skip::Refused(
    "it is not known where the zone's own name starts; name the zone in a $ORIGIN line before the SOA",
);

/// In lower case, with no final dot.
type Name = SmallVec<[u8; 256]>;

#[derive(Default)]
pub struct Zone {
    /// What a name with no final dot is relative to.
    origin: Name,
    /// Whether the origin ends in the zone's own name, rather than being relative to that.
    is_origin_absolute: bool,
    /// The zone's own name; empty if the file leaves that to the server's configuration.
    apex: Name,
    has_records: bool,
    has_soa: bool,
    /// Whether a parenthesis carries a record over to the next line.
    is_open: bool,
}

impl Zone {
    pub fn is_within_record(&self) -> bool {
        self.is_open
    }

    pub fn continue_record(&mut self, line: &[u8]) -> Result<(), Skip> {
        let data = split_before(line, b";").0;
        self.is_open = !data.contains(&b')');
        // Otherwise an unclosed parenthesis would hide the rest of the list.
        if words(data).any(|word| is_among(word, &ANSWERS)) {
            return Err(Skip::Refused("the record before it has a parenthesis that is not closed"));
        }
        Err(Skip::Setting)
    }

    /// `None` for a line that is not a directive, nor `[owner] [TTL] [class] type data`.
    pub fn take(&mut self, line: Line, items: &mut Items) -> Option<Result<(), Skip>> {
        let text = split_before(line.text, b";").0;
        let mut words = words(text).peekable();
        let first = *words.peek()?;
        if first.starts_with(b"$") {
            return self.take_directive(first, words.nth(1)?);
        }
        let is_kind = |word: &[u8]| is_among(word, &ANSWERS) || is_among(word, &["SOA", "NS"]);
        let has_owner = !line.is_indented || !is_ttl_or_class(first) && !is_kind(first);
        let owner = words.next_if(|_| has_owner);
        let kind = words.find(|word| !is_ttl_or_class(word)).filter(|word| is_kind(word))?;
        let data = words.next()?;
        // Any sentence may have the word "a".
        if is_among(kind, &["A", "AAAA"]) && ips::address(data).is_err() {
            return None;
        }
        let unquoted = split_before(text, b"\"").0;
        self.is_open = unquoted.contains(&b'(') && !text.contains(&b')');
        self.has_records = true;
        self.has_soa |= is_among(kind, &["SOA"]);
        // A record with no owner adds to the one before, whose name has been taken.
        Some(owner.map_or(Err(Skip::Setting), |owner| self.take_record(owner, kind, data, items)))
    }

    fn take_directive(&mut self, directive: &[u8], value: &[u8]) -> Option<Result<(), Skip>> {
        Some(Err(match &directive.to_ascii_uppercase()[..] {
            b"$TTL" => Skip::Setting,
            b"$ORIGIN" => {
                self.origin = self.absolute(value);
                if value.ends_with(b".") {
                    self.is_origin_absolute = value != b".";
                }
                if self.apex.is_empty() && self.is_origin_absolute && !self.has_records {
                    self.apex = self.origin.clone();
                }
                Skip::Setting
            }
            b"$INCLUDE" => INCLUDES,
            b"$GENERATE" => Skip::Refused("it generates records; expand it with named-compilezone"),
            _ => return None,
        }))
    }

    fn take_record(
        &mut self,
        owner: &[u8],
        kind: &[u8],
        data: &[u8],
        items: &mut Items,
    ) -> Result<(), Skip> {
        let needs_apex = if owner.ends_with(b".") {
            self.has_soa && self.apex.is_empty()
        } else {
            self.is_origin_absolute
        };
        let owner = self.absolute(owner);
        if is_among(kind, &["SOA"]) {
            self.apex = owner;
            return Err(Skip::Setting);
        }
        if owner == self.apex {
            return Err(Skip::Setting);
        }
        if is_among(kind, &["NS"]) {
            return Err(Skip::Unreadable("a delegation, which is not a rule of a policy zone"));
        }
        let within = owner.strip_suffix(&self.apex[..]).and_then(|rest| rest.strip_suffix(b"."));
        let trigger = within.or((!needs_apex).then_some(&owner)).ok_or(UNKNOWN_APEX)?;
        let last_label = trigger.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let target = data.strip_suffix(b".").unwrap_or(data);
        if is_among(last_label, &OTHER_TRIGGERS) || is_among(target, &["rpz-tcp-only"]) {
            return Err(Skip::Inexpressible);
        }
        // An alias of the name to itself is the older way to let it through.
        let passes = is_among(target, &["rpz-passthru"]) || target.eq_ignore_ascii_case(trigger);
        let role = if passes && is_among(kind, &["CNAME"]) { Role::Exception } else { Role::Entry };
        let (reach, host) = match trigger {
            b"*" => return Err(EVERY_NAME),
            [b'*', b'.', rest @ ..] => (Reach::Below, rest),
            _ => (Reach::Name, trigger),
        };
        items.push_as(role, Standing::default(), reach.of(&name(host)?));
        Ok(())
    }

    fn absolute(&self, name: &[u8]) -> Name {
        let parts: &[&[u8]] = match name {
            b"@" => &[&self.origin],
            [name @ .., b'.'] => &[name],
            _ if self.origin.is_empty() => &[name],
            _ => &[name, b".", &self.origin],
        };
        let mut name = Name::new();
        parts.iter().for_each(|part| name.extend_from_slice(part));
        name.make_ascii_lowercase();
        name
    }
}

/// As in `300`, `1h30m` or `IN`.
fn is_ttl_or_class(word: &[u8]) -> bool {
    let is_time = |byte: &u8| byte.is_ascii_digit() || b"smhdwSMHDW".contains(byte);
    is_among(word, &["IN"]) || word[0].is_ascii_digit() && word.iter().all(is_time)
}
