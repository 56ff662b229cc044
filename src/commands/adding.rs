//! The commands that add items, and how what they applied reaches the replicas.

use std::sync::LazyLock;

use super::options::{self, Dialect, Options};
use super::packed::{self, Packed, Report};
use super::{Failure, NOT_FOUND, Response, creating, lookups, time_for};
use crate::filter::{Adding, Answers, Error, Family, Filter, Outcome, Repeat};
use crate::host::{Arg, Context, Key, Limits, Reply, Word, metrics};

static NO_OPTIONS: LazyLock<Options> = LazyLock::new(Options::default);

/// A key that is being added to.
struct Target<'a> {
    context: &'a Context,
    name: &'a Arg,
    family: Family,
    options: &'a Options,
    repeat: Repeat,
    key: Key<'a>,
    /// The time of the add, if the filter has a use for it.
    time: Option<u64>,
    created: bool,
    changed: bool,
    refused: bool,
}

impl<'a> Target<'a> {
    #[inline(always)]
    fn new(
        context: &'a Context,
        name: &'a Arg,
        family: Family,
        options: &'a Options,
        repeat: Repeat,
    ) -> Self {
        let key = context.write_key(name);
        Self {
            context,
            name,
            family,
            options,
            repeat,
            key,
            time: None,
            created: false,
            changed: false,
            refused: false,
        }
    }

    /// Runs `add` on the filter, or on a new one with room for `batch` items if the key is missing.
    #[inline(always)]
    fn apply<A>(
        &mut self,
        batch: impl FnOnce() -> u64,
        add: impl FnOnce(&mut Filter, &Adding) -> Outcome<A>,
    ) -> Result<Outcome<A>, Failure> {
        let filter = match self.key.filter_mut(self.family)? {
            Some(filter) => filter,
            None => {
                self.create(batch())?;
                self.key.filter_mut(self.family)?.ok_or(NOT_FOUND)?
            }
        };

        let now = self.options.at.unwrap_or_else(|| time_for(self.context, filter));
        self.time = filter.spec().is_timed().then_some(now);
        let outcome =
            add(filter, &Adding { now, repeat: self.repeat, allowance: &Limits(self.context) });
        self.changed |= outcome.changed;
        if let Some(refusal) = outcome.refusal {
            self.refused = true;
            // The limits count their own refusals.
            metrics::REFUSALS.add(
                matches!(refusal, Error::Full | Error::TooManyLayers | Error::OutOfMemory(_))
                    .into(),
            );
        }
        Ok(outcome)
    }

    #[cold]
    fn create(&mut self, batch: u64) -> Result<(), Failure> {
        if self.options.no_create {
            return Err(NOT_FOUND.into());
        }
        let dialect = self.family.pick(Dialect::BloomInsert, Dialect::CuckooInsert);
        let spec = creating::spec_for(self.context, dialect, self.options, batch)?;
        creating::create(self.context, self.name, &mut self.key, spec, self.options)?;
        self.created = true;
        Ok(())
    }

    /// The words that make a replayed add find this key, at this time.
    fn replay_words(&self) -> impl Iterator<Item = Word<'a>> + use<'a> {
        let time = self.time.into_iter().flat_map(|time| [Word::Bytes(b"AT"), Word::Number(time)]);
        [Word::Arg(self.name), Word::Bytes(b"NOCREATE")].into_iter().chain(time)
    }

    /// Propagates and announces what changed. `replicate` sends just what was
    /// applied, for when the command as given would not repeat that.
    #[inline(always)]
    fn commit(self, replicate: impl FnOnce(&Self)) {
        if self.changed {
            if self.created || self.refused || self.time.is_some() {
                replicate(&self)
            } else {
                self.context.replicate_verbatim()
            }
        }
        if self.created || self.changed {
            self.key.close_changed();
        }
        if self.created {
            creating::announce(self.context, self.name, self.family, self.options);
        }
        if self.changed {
            self.context.announce(self.family.pick(c"bloom.add", c"cuckoo.add"), self.name);
        }
    }

    #[inline(always)]
    fn commit_items(self, taken: impl IntoIterator<Item = &'a Arg>) {
        self.commit(|target| {
            let command = match target.repeat {
                Repeat::Usual => target.family.pick(c"BF.INSERT", c"CF.INSERT"),
                Repeat::Skip => c"CF.INSERTNX",
            };
            let items =
                std::iter::once(Word::Bytes(b"ITEMS")).chain(taken.into_iter().map(Word::Arg));
            target.context.replicate(command, target.replay_words().chain(items));
        });
    }

    fn add_arguments(&mut self, items: &[Arg]) -> Result<Outcome<Answers>, Failure> {
        self.apply(|| 0, |filter, adding| filter.add(items.iter().map(Arg::bytes), adding))
    }
}

/// RedisBloom's words, where it has some.
fn failure(family: Family, refusal: Error) -> Failure {
    match (family, refusal) {
        (Family::Cuckoo, Error::Full) => "Filter is full".into(),
        (_, Error::TooManyExpansions) => "Maximum expansions reached".into(),
        _ => refusal.into(),
    }
}

#[inline]
pub fn add(family: Family, repeat: Repeat, context: &Context, args: &[Arg]) -> Response {
    let mut target = Target::new(context, &args[1], family, &NO_OPTIONS, repeat);
    let outcome = target.apply(|| 0, |filter, adding| filter.add_one(args[2].bytes(), adding))?;
    target.commit_items(&args[2..]);
    match outcome.refusal {
        None => Ok(Reply::Bool(outcome.answers)),
        Some(refusal) => Err(failure(family, refusal)),
    }
}

pub fn add_many(context: &Context, args: &[Arg]) -> Response {
    add_batch(Target::new(context, &args[1], Family::Bloom, &NO_OPTIONS, Repeat::Usual), &args[2..])
}

pub fn insert(dialect: Dialect, repeat: Repeat, context: &Context, args: &[Arg]) -> Response {
    let (options, items) = options::parse(dialect, args, || context.must_obey())?;
    add_batch(Target::new(context, &args[1], dialect.family(), &options, repeat), items)
}

fn add_batch<'a>(mut target: Target<'a>, items: &'a [Arg]) -> Response {
    let outcome = target.add_arguments(items)?;
    if outcome.refusal.is_some() {
        return finish_refused_batch(target, items, outcome);
    }
    let reply = if target.repeat == Repeat::Skip { Reply::Bits } else { Reply::Bools };
    target.commit_items(items);
    Ok(reply(outcome.answers))
}

/// A full cuckoo filter answers for the one item and goes on. Any other
/// refusal ends the array, or is the whole reply if no item came before it.
#[cold]
fn finish_refused_batch<'a>(
    mut target: Target<'a>,
    mut items: &'a [Arg],
    mut outcome: Outcome<Answers>,
) -> Response {
    let (family, as_integers) = (target.family, target.repeat == Repeat::Skip);
    let (mut replies, mut taken) = (Vec::new(), Vec::new());
    let refusal =
        loop {
            replies.extend(outcome.answers.iter().map(|new| {
                if as_integers { Reply::Integer(new.into()) } else { Reply::Bool(new) }
            }));
            let (done, rest) = items.split_at(outcome.answers.iter().len());
            taken.extend(done);
            if (family, outcome.refusal) != (Family::Cuckoo, Some(Error::Full)) {
                break outcome.refusal;
            }
            replies.push(if as_integers { Reply::Integer(-1) } else { Reply::FalseOrMinusOne });
            items = &rest[1..];
            outcome = target.add_arguments(items)?;
        };
    target.commit_items(taken);
    match refusal {
        Some(refusal) if replies.is_empty() && refusal != Error::Full => {
            return Err(failure(family, refusal));
        }
        Some(refusal) => replies.push(Reply::Error(failure(family, refusal))),
        None => {}
    }
    Ok(Reply::Array(replies))
}

pub fn add_packed(context: &Context, args: &[Arg]) -> Response {
    let packed::Request { packed, report, options } = packed::parse(args, packed::Verb::Add)?;
    let mut target = Target::new(context, &args[1], Family::Bloom, &options, Repeat::Usual);
    let outcome = target.apply(
        || packed.count(),
        |filter, adding| packed::with_items!(packed, items => filter.add(items, adding)),
    )?;
    let taken = outcome.answers.iter().len();
    target.commit(|target| {
        let applied = if outcome.refusal.is_some() {
            Word::Bytes(packed.prefix(taken))
        } else {
            Word::Arg(&args[args.len() - 1])
        };
        let cut = match packed {
            Packed::Lines(_) => vec![Word::Bytes(b"LINES")],
            Packed::Records(width, _) => vec![Word::Bytes(b"WIDTH"), Word::Number(width as u64)],
        };
        context.replicate(c"BF.PADD", target.replay_words().chain(cut).chain([applied]));
    });
    match outcome.refusal {
        None => {
            Ok(lookups::packed_reply(packed, report.unwrap_or(Report::Count), &outcome.answers))
        }
        Some(refusal) if taken == 0 => Err(refusal.into()),
        Some(refusal) => {
            Err(format!("ERR {refusal} (after taking the first {taken} items)").into())
        }
    }
}
