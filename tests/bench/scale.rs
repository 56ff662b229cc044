//! How the cost of a lookup moves with the size of the filter.

use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, median, row, short};
use crate::traffic::Call;
use crate::{Settings, chart};

const SIZES: [u64; 6] = [10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 500_000_000];
const SERIES: [&str; 4] = ["Peer BF.MEXISTS", "BF.MEXISTS", "Floor of BF.MEXISTS", "BF.PEXISTS"];
const PACKED: Call = Call::Packed(10_000);
const BATCH: Call = Call::Arguments(100);

pub fn run(settings: &Settings) {
    heading("CPU for a hit, in ns, by the size of the filter", &[&["Items"], &SERIES[..]].concat());
    let points = SIZES.map(|size| {
        eprintln!("Scale: {} items", short(size));
        let costs = measure(settings, size);
        row(&short(size), &costs.map(|cost| figure(cost, 1)));
        (size, costs)
    });
    std::fs::write(&settings.chart, chart::draw(&SERIES, &points)).unwrap();
    eprintln!("Wrote {}", settings.chart.display());
}

fn filled(format: &str, size: u64) -> Contender {
    let mut contender = Contender::ironbloom("");
    contender.reset(&format!("BF.RESERVE k 0.01 {size} FORMAT {format}"));
    contender.measure("BF.PADD k", PACKED, &Items::ids(0..size));
    contender
}

fn measure(settings: &Settings, size: u64) -> [Option<f64>; 4] {
    let mut ours = filled("NATIVE", size);
    // The peer gets the same bits as its own adds would set, many minutes sooner.
    let mut peer = Contender::peer(settings).map(|mut peer| {
        peer.client.load_chunks("BF", "k", &filled("REDISBLOOM", size).client.scan_dump("BF", "k"));
        peer
    });
    let items = Items::ids(0..size.min(1_000_000));
    let cost = |contender: &mut Contender, command, call| {
        let passes = (500_000 / items.len()).max(1);
        (0..passes).map(|_| contender.measure(command, call, &items).cpu).sum::<f64>()
            / passes as f64
    };
    let round = |_| {
        [
            peer.as_mut().map(|peer| cost(peer, "BF.MEXISTS k", BATCH)),
            Some(cost(&mut ours, "BF.MEXISTS k", BATCH)),
            Some(cost(&mut ours, "BF.MEXISTS missing", BATCH)),
            Some(cost(&mut ours, "BF.PEXISTS k", PACKED)),
        ]
    };
    let rounds: Vec<_> = (0..settings.rounds).map(round).collect();
    std::array::from_fn(|series| median(rounds.iter().filter_map(|round| round[series])))
}
