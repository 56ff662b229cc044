//! `ironbloom check`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use ironbloom::forms::Form;

use crate::input::{Batch, Input, Unread};
use crate::server::Access;
use crate::store::{Held, Place, Store};
use crate::terminal::{self, Output};

const EXAMPLES: &str = "\
The exit code is 0 if a line was selected, 1 if none was, and 2 on an error. A line that
cannot be read is an error, and is never selected.

Examples:
  ironbloom check blocked urls-seen.txt
  ironbloom check file:known.ibf orders.csv --column customer --invert
  ironbloom check known orders.jsonl.zst --field customer.id
  ironbloom check ads hosts-seen.txt --also malware phishing --which
  echo ads.example | ironbloom check blocked > /dev/null && echo blocked";

/// Print the lines that may be in a filter
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// A key, or file:PATH
    #[arg(value_parser = Place::parser())]
    filter: Place,
    #[command(flatten)]
    input: Input,
    /// More filters, of which any may have the line. Name the files before them
    #[arg(long, value_name = "FILTER", num_args = 1.., value_parser = Place::parser())]
    also: Vec<Place>,
    /// Put the names of the filters that have a line, and a tab, before it
    #[arg(long, conflicts_with = "invert")]
    which: bool,
    /// Print the lines that are certainly not in any filter instead
    #[arg(long, short = 'v')]
    invert: bool,
    /// Print only how many lines there are
    #[arg(long, short)]
    count: bool,
}

/// A filter, and how it is asked.
struct Asked<'a> {
    name: String,
    filter: Held<'a>,
    /// The form in which lines are read for this filter.
    form: Form,
}

impl Check {
    pub fn run(self, access: &Access, output: &mut Output) -> Result<ExitCode> {
        self.input.check()?;
        let places: Vec<_> = [&self.filter].into_iter().chain(&self.also).collect();
        let mut stores =
            places.iter().map(|place| place.open(access)).collect::<Result<Vec<_>>>()?;
        let filters = places.iter().zip(&mut stores).map(|(place, store)| self.open(place, store));
        let mut filters = filters.collect::<Result<Vec<_>>>()?;
        let is_asked = |&form: &Form| filters.iter().any(|asked| asked.form == form);
        let forms: Vec<_> = Form::ALL.into_iter().filter(is_asked).collect();

        let (mut selected, mut doubted) = (0u64, 0);
        // A progress bar would garble the lines on the same terminal.
        let Unread(unread) = self.input.read_questions(&forms, self.count, |batch| {
            let verdicts = filters.iter_mut().map(|asked| self.verdicts(asked, batch));
            let verdicts = verdicts.collect::<Result<Vec<_>>>()?;
            if let Some(header) = batch.header.filter(|_| !self.count) {
                self.print(["filter"].into_iter(), header, output);
            }
            let mut doubts = batch.doubts.iter().peekable();
            for (place, line) in batch.lines().enumerate() {
                let is_found = verdicts.iter().any(|found| found[place]);
                let doubt = doubts.next_if(|(at, _)| *at == place);
                if let Some((_, complaint)) = doubt.filter(|_| !is_found) {
                    if doubted == 0 {
                        terminal::warn(complaint);
                    }
                    doubted += 1;
                } else if is_found != self.invert {
                    selected += 1;
                    let found = filters.iter().zip(&verdicts).filter(|(_, found)| found[place]);
                    self.print(found.map(|(asked, _)| &*asked.name), &line, output);
                }
            }
            output.flush()
        })?;
        if self.count {
            output.line(selected.to_string());
        }
        output.flush()?;
        Unread(unread + doubted).fail_if_any()?;
        Ok(if selected > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn open<'a>(&self, place: &Place, store: &'a mut Store) -> Result<Asked<'a>> {
        let (name, filter) = (place.to_string(), Held::open(store)?);
        let form = self.input.form_for(filter.form()).with_context(|| name.clone())?;
        Ok(Asked { name, filter, form })
    }

    /// Whether the filter may have any item of each line.
    fn verdicts(&self, asked: &mut Asked, batch: &Batch) -> Result<Vec<bool>> {
        let reading = batch.reading(asked.form);
        let answers = asked.filter.look_up(&reading.items.iter().collect::<Vec<_>>())?;
        self.input.check_form(&asked.name, asked.filter.form(), asked.form, batch)?;
        Ok(reading.by_line(&answers).map(|own| own.contains(&true)).collect())
    }

    #[inline]
    fn print<'a>(&self, names: impl Iterator<Item = &'a str>, line: &[u8], output: &mut Output) {
        if self.count {
            return;
        }
        if self.which {
            output.line([names.collect::<Vec<_>>().join(",").as_bytes(), b"\t", line].concat());
        } else {
            output.line(line);
        }
    }
}
