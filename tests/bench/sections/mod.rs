//! The sections that the command line can name. Each prints one table or more.

mod copies;
mod corners;
mod counting;
mod cpu;
mod growth;
mod guard;
mod kernel;
mod kinds;
mod lists;
mod long_requests;
mod memory;
mod recommender;
mod resident;
mod scale;
mod stalls;
mod tenfold;
mod tool;
mod window;

use crate::Settings;

pub type Section = (&'static str, fn(&Settings));

pub const SECTIONS: [Section; 25] = [
    ("small", cpu::small),
    ("grown", cpu::grown),
    ("large", cpu::large),
    ("cuckoo", cpu::cuckoo),
    ("redisbloom", cpu::redisbloom_format),
    ("scale", scale::run),
    ("memory", memory::run),
    ("recommender", recommender::run),
    ("growth", growth::run),
    ("resident", resident::run),
    ("window", window::run),
    ("copies", copies::run),
    ("counting", counting::run),
    ("stalls", stalls::run),
    ("merges", long_requests::merges),
    ("long-requests", long_requests::run),
    ("corners", corners::run),
    ("tenfold", tenfold::run),
    ("guard", guard::run),
    ("list-sizes", lists::sizes),
    ("list-lookups", lists::lookups),
    ("xorf", lists::beside_xorf),
    ("tool", tool::run),
    ("kinds", kinds::run),
    ("kernel", kernel::run),
];
