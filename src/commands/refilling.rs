//! `BF.REFILL` and `BF.TRUST`, which make a filter trusted.

use std::time::Duration;

use super::guarding::TRUST_EVENT;
use super::syntax::{Choices, KEY, Rule, flag, option, raise, required, set};
use super::words::{Words, unknown_option};
use super::{Failure, NO_FILTER, Response, deleting, time};
use crate::host::refills::Token;
use crate::host::registry::Parameter;
use crate::host::registry::Value::{Integer, Text};
use crate::host::trust::with_refills;
use crate::host::{Arg, Context, Reply, Trust, WriteCall, server};
use crate::raw::Filter;

const DEFAULT_EVERY: u64 = 3600;
const DEFAULT_GRACE: u64 = 15;

#[derive(Default)]
struct Options {
    every: Option<u64>,
    grace: Option<u64>,
    token: Option<Token>,
    rows: Option<u64>,
    missed: bool,
}

const EVERY: Rule<Options> = Rule::new(option(c"EVERY", c"seconds", Integer), |options, given| {
    set(&mut options.every, given.whole_number(1..=u32::MAX.into())?)
});
const GRACE: Rule<Options> = Rule::new(option(c"GRACE", c"grace", Integer), |options, given| {
    set(&mut options.grace, given.whole_number(0..=u32::MAX.into())?)
});
const TOKEN: Rule<Options> = Rule::new(option(c"TOKEN", c"refill", Text), |options, given| {
    set(&mut options.token, Token::parse(given.text()?).ok_or(void("BF.REFILL never gave it"))?)
});
const ROWS: Rule<Options> = Rule::new(option(c"ROWS", c"rows", Integer), |options, given| {
    set(&mut options.rows, given.whole_number(0..=u64::MAX)?)
});
const MISSED: Rule<Options> = Rule::new(flag(c"MISSED"), |options, _| raise(&mut options.missed));

const ANSWERS: &Choices<bool, 2> = &Choices::new([(c"YES", true), (c"NO", false)]);

pub const REFILL: [Parameter; 4] = [KEY, EVERY.parameter, GRACE.parameter, TOKEN.parameter];
pub const TRUST: [Parameter; 5] =
    [KEY, required(c"trusted", ANSWERS.value()), TOKEN.parameter, ROWS.parameter, MISSED.parameter];

fn parse(rules: &[Rule<Options>], command: &Arg, words: &[Arg]) -> Result<Options, Failure> {
    let (mut options, mut words) = (Options::default(), Words(words));
    while let Some(word) = words.next() {
        let rule = rules.iter().find(|rule| rule.parameter.is_named(word));
        rule.ok_or_else(|| unknown_option(word))?.apply(
            &mut options,
            command.bytes(),
            &mut words,
        )?;
    }
    Ok(options)
}

fn void(cause: &str) -> Failure {
    format!("VOID the token is not good: {cause}").into()
}

fn check_primary() -> Result<(), &'static str> {
    let refusal = "ERR a replica trusts no filter; send this to the primary";
    if server::is_replica() { Err(refusal) } else { Ok(()) }
}

pub fn refill(call: &mut WriteCall) -> Response {
    let Options { every, grace, token, .. } =
        parse(&[EVERY, GRACE, TOKEN], &call.args[0], &call.args[2..])?;
    check_primary()?;
    let (context, mut key) = (call.context, call.write_key());
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    filter.check_complete()?;
    if let Some(token) = token {
        with_refills(context, filter, |refills| refills.hear(token))?.map_err(void)?;
        return Ok(Reply::OK);
    }
    let [every, grace] =
        [every.unwrap_or(DEFAULT_EVERY), grace.unwrap_or(DEFAULT_GRACE)].map(Duration::from_secs);
    let is_trusted = context.trust_in(filter) == Trust::Trusted;
    let items = is_trusted.then(|| filter.figures(time::now_for(filter)).items);
    let token = with_refills(context, filter, |refills| refills.ask(items, every, grace))?;
    Ok(token.map_or(Reply::Null, |token| Reply::text(token.to_string())))
}

pub fn trust(call: &mut WriteCall) -> Response {
    let is_yes = ANSWERS.choose("the word after the key", Some(call.args[2].bytes()))?;
    let rules: &[_] = if is_yes { &[TOKEN, ROWS] } else { &[MISSED] };
    let options = parse(rules, &call.args[0], &call.args[3..])?;
    // Release 0.2 propagated this command, which says nothing of what this server has seen.
    if call.context.must_obey() {
        return Ok(Reply::OK);
    }
    check_primary()?;
    let (context, mut key) = (call.context, call.write_key());
    let filter = key.any_filter()?.ok_or(NO_FILTER)?;
    let before = context.trust_in(filter);
    if is_yes {
        vouch(context, filter, before, options.token)?;
    } else if options.missed {
        with_refills(context, filter, |refills| refills.note_miss(before == Trust::Trusted))?;
        Trust::Missed.set_keeping_refills(filter);
    } else {
        Trust::Filling.set(filter);
    }
    if options.token.zip(options.rows).is_some_and(|(token, rows)| token.finds_many_deleted(rows)) {
        drop(key);
        return deleting::clear(call);
    }
    if context.trust_in(filter) != before {
        key.close_changed().announce(TRUST_EVENT);
    }
    Ok(Reply::OK)
}

fn vouch(
    context: &Context,
    filter: &Filter,
    before: Trust,
    token: Option<Token>,
) -> Result<(), Failure> {
    filter.check_complete()?;
    if let Some(token) = token {
        let was_trusted = before == Trust::Trusted;
        with_refills(context, filter, |refills| refills.vouch(token, was_trusted))?
            .map_err(void)?;
    } else if before.is_broken() {
        return Err(format!(
            "ERR trust is broken ({}): {}; run BF.TRUST key NO, add what the filter may lack, then BF.TRUST key YES",
            before.word(),
            before.explanation()
        )
        .into());
    }
    Trust::Trusted.set_keeping_refills(filter);
    Ok(())
}
