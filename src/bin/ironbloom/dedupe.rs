//! `ironbloom dedupe`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ironbloom::Filter;
use ironbloom::forms::Form;
use ironbloom::raw::Family;

use crate::input::{Batch, Input, Reading};
use crate::protocol::Answers;
use crate::server::Access;
use crate::store::{self, Held, Place, Store};
use crate::terminal::{Output, counted};
use crate::{interrupt, sizing};

const EXAMPLES: &str = "\
Examples:
  ironbloom dedupe crawled urls.txt
  ironbloom dedupe visited urls.txt --as domains
  tail -f alerts.log | ironbloom dedupe alerted --window 1h
  ironbloom dedupe file:seen.ibf events.csv --column id
  ironbloom dedupe file:texts.ibf corpus.jsonl.zst --field text";

/// Add lines to a filter, and print those that were new
///
/// It creates a missing filter. A false positive drops a line that was new.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Dedupe {
    /// A key, or file:PATH
    #[arg(value_parser = Place::parser())]
    filter: Place,
    #[command(flatten)]
    input: Input,
    /// Let a line through again after this long, such as 90s, 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    window: Option<u32>,
    /// The false-positive rate of a filter that this run creates
    #[arg(long, value_name = "P", default_value = sizing::DEFAULT_ERROR, value_parser = sizing::error_rate)]
    error: f64,
    /// The items that such a filter has room for before it grows
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = sizing::capacity())]
    capacity: u64,
}

fn seconds(text: &str) -> Result<u32, &'static str> {
    let duration =
        text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    let whole = duration.ok().filter(|time| !time.is_zero() && time.subsec_nanos() == 0);
    let seconds = whole.and_then(|time| u32::try_from(time.as_secs()).ok());
    seconds.ok_or("give whole seconds up to 136 years, as in 90s, 12h or 7d")
}

impl Dedupe {
    pub fn run(self, access: &Access, output: &mut Output) -> Result<()> {
        self.input.check()?;
        let mut store = self.filter.open(access)?;
        // Of several runs that start together, one creates the filter and the others use it.
        if !store.exists()?
            && let Err(error) = self.create(&mut store)
            && !store.exists()?
        {
            return Err(error);
        }
        let _lock = if let Store::File(path) = &store { Some(store::lock(path)?) } else { None };
        if let Some(asked) = self.window {
            let window = store.stats()?[0].window;
            let has =
                window.map_or("no window".into(), |seconds| format!("a window of {seconds}s"));
            ensure!(
                window == Some(asked.into()),
                "{} exists with {has}, not {asked}s",
                self.filter
            );
        }

        let (name, filter) = (self.filter.to_string(), Held::open(&mut store)?);
        let form = self.input.form_for(filter.form()).with_context(|| name.clone())?;
        let mut run = Run { filter, form, output, new_lines: 0, is_cut_off: false };
        // A line is added before it is printed, so a signal must wait until both are done.
        interrupt::defer()?;
        let read = self.input.read_questions(&[form], false, |batch| {
            run.pass(batch)?;
            self.input.check_form(&name, run.filter.form(), form, batch)
        });
        run.save()?;
        read?.fail_if_any()
    }

    fn create(&self, store: &mut Store) -> Result<()> {
        let form = self.input.form.unwrap_or_default();
        match store {
            Store::File(path) => {
                let filter = match self.window.map(|seconds| Duration::from_secs(seconds.into())) {
                    Some(window) => Filter::window(self.capacity, self.error, window),
                    None => Filter::bloom(self.capacity, self.error),
                }?;
                let filter = filter.with_form(form)?;
                store::replace_with(path, false, |output| Ok(filter.write_to(output)?))
            }
            Store::Key(server, name) => {
                let mut reserve = server.remote.module.native(Family::Bloom)?.of("RESERVE", name);
                // The server's defaults may be another format, or a filter that never grows.
                reserve.arg((self.error, self.capacity, "FORMAT", "NATIVE", "EXPANSION", 2));
                reserve.arg(self.window.map(|seconds| ("WINDOW", seconds)));
                reserve.arg((form != Form::Lines).then(|| ("FORM", form.name())));
                server.ask(reserve, name)
            }
        }
    }
}

struct Run<'a> {
    filter: Held<'a>,
    form: Form,
    output: &'a mut Output,
    new_lines: u64,
    /// Whether the output has failed.
    is_cut_off: bool,
}

impl Run<'_> {
    /// Adds a batch, and prints its new lines.
    fn pass(&mut self, batch: &Batch) -> Result<()> {
        let reading = batch.reading(self.form);
        let added = self.filter.add(&reading.items.iter().collect::<Vec<_>>())?;
        batch.header.inspect(|header| self.output.line(header));
        let before = self.new_lines;
        for (line, is_new) in batch.lines().zip(reading.by_line(&added.each)) {
            // A line with no item cannot be a duplicate.
            if is_new.is_empty() || is_new.contains(&1) {
                self.output.line(line);
                self.new_lines += 1;
            }
        }
        let doubtful = doubtful_lines(reading, &added);
        if let Err(error) = self.output.flush() {
            self.is_cut_off = true;
            // A new error, because a closed output is otherwise a quiet end.
            bail!(match self.filter {
                Held::File(_) => format!("{error:#}: {}", self.unsaved()),
                _ => format!("{error:#}: {}", in_doubt(self.new_lines - before + doubtful, batch)),
            });
        }
        match added.refusal {
            Some(cause) if doubtful > 0 => bail!("{cause:#}: {}", in_doubt(doubtful, batch)),
            refusal => refusal.map_or(Ok(()), Err),
        }
    }

    /// A file keeps the lines that were printed before an error, but not those that nobody read.
    fn save(self) -> Result<()> {
        let unsaved = self.unsaved();
        match self.filter {
            Held::File(file) if !self.is_cut_off => file.save().context(unsaved),
            _ => Ok(()),
        }
    }

    fn unsaved(&self) -> String {
        let lines = counted(self.new_lines, "new line");
        format!("{lines} not saved, which the next run will print again")
    }
}

/// The lines that were not printed, though the server may have taken an item of theirs.
fn doubtful_lines(reading: &Reading, added: &Answers) -> u64 {
    let mut is_new: Vec<_> = added.each.iter().copied().map(Some).collect();
    added.in_doubt.iter().for_each(|&place| is_new[place] = None);
    let is_doubtful = |own: &[_]| own.contains(&None) && !own.contains(&Some(1));
    reading.by_line(&is_new).filter(|own| is_doubtful(own)).count() as u64
}

fn in_doubt(lines: u64, batch: &Batch) -> String {
    let (lines, start) = (counted(lines, "line"), &batch.start);
    format!("{lines} in doubt (from {start}), perhaps added and not printed")
}
