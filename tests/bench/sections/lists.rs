//! Lists: their size, their lookups on a server beside a Bloom filter's, and the `xorf` crate.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::Instant;

use ironbloom::forms::Form;
use ironbloom::{Filter, ListBuilder};
use xorf::{BinaryFuse8, BinaryFuse16};
use xxhash_rust::xxh3::xxh3_64;

use crate::Settings;
use crate::contender::Contender;
use crate::items::{Items, Text};
use crate::table::{figure, heading, row, short};
use crate::timing::least;
use crate::traffic::{BATCH, PACKED};
use crate::workload::Cost;

const RATES: [(f64, &str); 2] = [(0.01, "1%"), (1e-6, "1e-6")];
/// The lookups that are timed.
const SAMPLE: u64 = 1_000_000;

/// Each item becomes an entry after `edit`, which is given its number too.
fn builder(items: &Items, error: f64, edit: Edit) -> ListBuilder {
    let mut list = ListBuilder::new(items.form, error).unwrap();
    for some in items.chunks(SAMPLE) {
        for (item, number) in some.records().chunks(items.width).zip(some.numbers) {
            match edit(str::from_utf8(item).unwrap(), number) {
                Some(entry) => list.add(entry).unwrap(),
                None => list.add(item).unwrap(),
            }
        }
    }
    list
}

type Edit = fn(&str, u64) -> Option<String>;

const AS_IT_IS: Edit = |_, _| None;

impl Contender {
    fn load(&mut self, list: &Filter) {
        self.reset("");
        list.for_each_chunk(|it| self.client.load_chunks("BF", "k", &[(it.cursor, it.data)]));
    }
}

pub fn sizes(_: &Settings) {
    heading("The size of a list", &["Items", "Bits an item in a file", "Server memory, in files"]);
    let mut server = Contender::ironbloom("");
    let idle = server.idle_memory();
    for count in [100_000, 1_000_000, 10_000_000] {
        for (error, rate) in RATES {
            let (list, mut file) =
                (builder(&Items::ids(0..count), error, AS_IT_IS).build().unwrap(), Vec::new());
            list.write_to(&mut file).unwrap();
            server.load(&list);
            let cells = [
                8.0 * file.len() as f64 / count as f64,
                (server.settled_memory() - idle) / file.len() as f64,
            ];
            row(&format!("{} at {rate}", short(count)), &cells.map(|cell| figure(Some(cell), 2)));
        }
    }
}

/// The Bloom filter has the same items as plain bytes, and is the release's if there is one.
pub fn lookups(settings: &Settings) {
    heading("Lookups in a list", &["Work", "CPU, ns", "Bloom filter, ns", "Times as much"]);
    let mut servers = [
        Contender::ironbloom(""),
        Contender::release(settings).unwrap_or_else(|| Contender::ironbloom("")),
    ];
    for count in [2_000_000, 20_000_000] {
        for (error, rate) in RATES {
            let label = format!("Lines, {} at {rate}", short(count));
            compare(settings, &mut servers, &label, &Items::ids(0..count), error, AS_IT_IS);
        }
    }
    let host: Text = |number| format!("cdn.www.h{number:012x}.example");
    // Each part has three digits.
    let address: Text = |number| {
        let [a, b, c, d] = [3, 2, 1, 0].map(|place| 100 + number / 155u64.pow(place) % 155);
        format!("{a}.{b}.{c}.{d}")
    };
    let forms: [(_, _, Text, Edit); 5] = [
        ("Hex", Form::Hex, |number| format!("{number:040x}"), AS_IT_IS),
        ("Domains", Form::Domains, host, AS_IT_IS),
        ("Domains, covering at 3 depths", Form::Domains, host, |host, number| {
            Some(format!("*.{}", host.splitn(1 + number as usize % 3, '.').last()?))
        }),
        ("Addresses", Form::Ips, address, AS_IT_IS),
        ("Addresses, ranges of 8 lengths", Form::Ips, address, |address, number| {
            Some(format!("{address}/{}", 32 - number % 8))
        }),
    ];
    for (name, form, text, edit) in forms {
        let (label, items) =
            (format!("{name}, 2M at 1e-6"), Items::written(form, text, 0..2_000_000));
        compare(settings, &mut servers, &label, &items, 1e-6, edit);
    }
}

fn compare(
    settings: &Settings,
    servers: &mut [Contender; 2],
    label: &str,
    items: &Items,
    error: f64,
    edit: Edit,
) {
    if !settings.wants(label) {
        return;
    }
    eprintln!("Lookups in a list: {label}");
    servers[0].load(&builder(items, error, edit).build().unwrap());
    servers[1].fill(&format!("BF.RESERVE k {error} {}", items.len()), items);
    let present = items.with(0..SAMPLE);
    for (name, command, call) in
        [("100 a call", "BF.MEXISTS k", BATCH), ("packed", "BF.PEXISTS k REPLY BITS", PACKED)]
    {
        for (work, asked) in [("hits", &present), ("misses", &present.absent())] {
            let mut costs = [Cost::default(), Cost::default()];
            for _ in 0..settings.rounds {
                for (server, cost) in servers.iter_mut().zip(&mut costs) {
                    let turns = server.measure_turns(command, call, asked);
                    let found: u64 = turns.iter().map(|turn| turn.positives).sum();
                    assert!(work == "misses" || found == SAMPLE, "an item was lost");
                    cost.record(SAMPLE, &turns);
                }
            }
            let [ours, theirs] = costs.map(|cost| cost.cpu());
            let ratio = ours.zip(theirs).map(|(ours, theirs)| ours / theirs);
            row(
                &format!("{label}, {name}: {work}"),
                &[figure(ours, 1), figure(theirs, 1), figure(ratio, 2)],
            );
        }
    }
}

type Records = [[u8; 16]];

/// A filter that is built whole, on one thread. Hashing is included.
trait Built {
    fn build(items: &Records, error: f64) -> Self;
    fn bits(&self) -> u64;
    fn count_present(&self, items: &Records) -> u64;
}

impl Built for Filter {
    fn build(items: &Records, error: f64) -> Self {
        let mut list = ListBuilder::new(Form::Lines, error).unwrap().threads(NonZeroUsize::MIN);
        items.iter().for_each(|item| list.add(item).unwrap());
        list.build().unwrap()
    }

    fn bits(&self) -> u64 {
        8 * self.bytes()
    }

    fn count_present(&self, items: &Records) -> u64 {
        self.contains(items.iter().map(|item| item.as_slice()), 0).unwrap().positives()
    }
}

macro_rules! binary_fuse {
    ($($filter:ty),*) => {$(
        impl Built for $filter {
            fn build(items: &Records, _: f64) -> Self {
                Self::try_from(Vec::from_iter(items.iter().map(|item| xxh3_64(item)))).unwrap()
            }

            fn bits(&self) -> u64 {
                8 * size_of_val(&*self.fingerprints) as u64
            }

            fn count_present(&self, items: &Records) -> u64 {
                items.iter().filter(|item| xorf::Filter::contains(self, &xxh3_64(*item))).count() as u64
            }
        }
    )*};
}
binary_fuse!(BinaryFuse8, BinaryFuse16);

pub fn beside_xorf(settings: &Settings) {
    let columns =
        ["Filter", "Build", "Hits", "Misses", "False positives in a million", "Bits an item"];
    heading("Lists without a server", &columns);
    for count in [2_000_000, 20_000_000].into_iter().filter(|&count| settings.wants(&short(count)))
    {
        eprintln!("Lists without a server: {} items", short(count));
        let (present, absent) =
            (Items::ids(0..count).records(), Items::ids(0..4 * SAMPLE).absent().records());
        let items = [present.as_chunks().0, absent.as_chunks().0];
        // A binary fuse filter has only the rates of its whole bytes.
        report::<Filter>(settings, "List at 2^−8", 1.0 / 256.0, items);
        report::<BinaryFuse8>(settings, "`BinaryFuse8`", 1.0 / 256.0, items);
        report::<Filter>(settings, "List at 2^−16", 1.0 / 65536.0, items);
        report::<BinaryFuse16>(settings, "`BinaryFuse16`", 1.0 / 65536.0, items);
    }
}

fn report<F: Built>(settings: &Settings, name: &str, error: f64, [present, absent]: [&Records; 2]) {
    let each =
        |start: Instant, items: &Records| start.elapsed().as_secs_f64() * 1e9 / items.len() as f64;
    let round = |_| {
        let start = Instant::now();
        let (filter, build) = (F::build(present, error), each(start, present));
        let [(hits, found), (misses, wrong)] = [&present[..SAMPLE as usize], absent].map(|items| {
            let start = Instant::now();
            let found: u64 =
                black_box(items.chunks(10_000).map(|it| filter.count_present(it)).sum());
            (each(start, items), found)
        });
        assert_eq!(found, SAMPLE, "an item was lost");
        let bits = filter.bits() as f64 / present.len() as f64;
        [build, hits, misses, 1e6 * wrong as f64 / absent.len() as f64, bits]
    };
    let rounds: Vec<_> = (0..settings.fills(present.len() as u64)).map(round).collect();
    let cell =
        |(index, decimals): (usize, _)| figure(least(rounds.iter().map(|it| it[index])), decimals);
    let cells: Vec<_> = [0, 1, 1, 0, 2].into_iter().enumerate().map(cell).collect();
    row(&format!("{name}, {}", short(present.len() as u64)), &cells);
}
