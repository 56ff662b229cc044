//! Every command, once. Each also has a second name, with an `i` before it.

use super::options::Dialect::{BloomInsert, BloomReserve, CuckooInsert, CuckooReserve};
use super::options::Purpose;
use super::packed::Verb;
use super::syntax::*;
use super::{
    Response, adding, calculating, creating, deleting, dumping, guarding, inspecting, lookups,
    merging, options, packed, refilling, strict,
};
use crate::host::entry::{Entry, Reads, Writes};
use crate::host::registry::{Access, Command, Cost, Keys};
use crate::host::{Call, WriteCall};
use crate::raw::Family::{Bloom, Cuckoo};
use crate::raw::Repeat::{Skip, Usual};

/// A command that is declared to read gets no means to write, and no add can fail unnoticed.
macro_rules! entry {
    (Add, $handler:path, $($leading:expr),*) => {
        entry!(@ writing, Writes, WriteCall, guarding::adding, |call| $handler($($leading,)* call))
    };
    (Read, $($handler:tt)*) => { entry!(@ reading, Reads, Call, $($handler)*) };
    ($writes:ident, $($handler:tt)*) => { entry!(@ writing, Writes, WriteCall, $($handler)*) };
    (@ $door:ident, $role:ident, $call:ident, $handler:path, $($leading:expr),*) => {{
        struct Handler;
        impl $role for Handler {
            #[inline(always)]
            fn run(call: &mut $call) -> Response {
                $handler($($leading,)* call)
            }
        }
        Entry::$door::<Handler>()
    }};
}

macro_rules! table {
    ($(
        $name:literal $arity:literal $since:literal, $access:ident, $keys:ident, $cost:ident,
        $parameters:expr, $module:ident::$handler:ident($($leading:expr),*), $summary:literal;
    )*) => {
        &[$(Command {
            name: $name,
            since: $since,
            entry: entry!($access, $module::$handler, $($leading),*),
            arity: $arity,
            access: Access::$access,
            keys: Keys::$keys,
            cost: Cost::$cost,
            summary: $summary,
            parameters: || Vec::from($parameters),
        }),*]
    };
}

/// Name, arity and first release; access, keys, cost, syntax, handler and summary.
pub const TABLE: &[Command] = table! {
    "bf.reserve" -4 c"0.1.0", Insert, First, Layers, options::parameters(BloomReserve),
        creating::reserve(BloomReserve),
        c"Creates an empty Bloom filter.";
    "bf.initbydim" 4 c"0.1.0", Insert, First, Layers, [KEY, BITS, HASHES], creating::init_by_dimensions(),
        c"Creates a textbook Bloom filter of given bits and hashes.";
    "bf.add" 3 c"0.1.0", Add, First, Layers, [KEY, ITEM], adding::add(Bloom, Usual),
        c"Adds an item, and says whether it was new.";
    "bf.madd" -3 c"0.1.0", Add, First, Items, [KEY, ITEMS], adding::add_many(),
        c"Adds items, and says which were new.";
    "bf.insert" -4 c"0.1.0", Add, First, Items, options::parameters(BloomInsert),
        adding::insert(BloomInsert, Usual),
        c"Adds items, with options for the filter that it may create.";
    "bf.padd" -4 c"0.1.0", Add, First, Bytes, packed::parameters(Verb::Add),
        adding::add_packed(Verb::Add),
        c"Adds the lines or records of one argument.";
    "bf.exists" 3 c"0.1.0", Read, First, Layers, [KEY, ITEM], lookups::exists(Bloom),
        c"Says whether an item may have been added.";
    "bf.mexists" -3 c"0.1.0", Read, First, Items, [KEY, ITEMS], lookups::exists_many(Bloom),
        c"Says which items may have been added.";
    "bf.pexists" -4 c"0.1.0", Read, First, Bytes, packed::parameters(Verb::Check),
        lookups::exists_packed(Verb::Check),
        c"Checks the lines or records of one argument.";
    "bf.has" -3 c"0.4.0", Read, First, Items, options::strict_parameters(Purpose::Has), strict::has(),
        c"Says which items a filter of any kind may hold, and fails if it is missing.";
    "bf.put" -3 c"0.4.0", Add, First, Items, options::strict_parameters(Purpose::Put), strict::put(),
        c"Adds items to a filter of any kind, and says which were new.";
    "bf.copies" -3 c"0.4.0", Read, First, Items, options::strict_parameters(Purpose::Ask), strict::copies(),
        c"Counts each item's copies in a counting or cuckoo filter, and fails if it is missing.";
    "bf.remove" -3 c"0.4.0", Delete, First, Items, options::strict_parameters(Purpose::Ask), strict::remove(),
        c"Deletes one copy of each item from a counting or cuckoo filter, and fails if it is missing.";
    "bf.check" -3 c"0.4.0", Read, AllButLast, Items, [KEYS, ITEM], lookups::check(),
        c"Names the filters that may hold an item, and fails if one is missing.";
    "bf.guard" -3 c"0.1.0", Read, FirstAndThird, Layers, [KEY, ITEM, CACHE_KEY], guarding::guard(),
        c"Reads a cache key, and says whether the database is worth asking.";
    "bf.refill" -2 c"0.4.0", Update, First, Layers, refilling::REFILL, refilling::refill(),
        c"Gives a token to the one caller that should now add all of a guard's keys.";
    "bf.trust" -3 c"0.2.0", Update, First, Layers, refilling::TRUST, refilling::trust(),
        c"Starts to fill a filter, or vouches for it to BF.GUARD.";
    "bf.count" 3 c"0.1.0", Read, First, Layers, [KEY, ITEM], lookups::count(Bloom),
        c"Says how often an item was added to a counting filter.";
    "bf.del" -3 c"0.1.0", Delete, First, Items, [KEY, ITEMS], deleting::delete_counted(),
        c"Deletes one copy of each item from a counting filter.";
    "bf.clear" 2 c"0.1.0", Delete, First, Bytes, [KEY], deleting::clear(),
        c"Empties a Bloom filter, and keeps its options and TTL.";
    "bf.merge" -3 c"0.1.0", Insert, All, Bytes, [KEY, SOURCES], merging::merge(),
        c"Makes a Bloom filter the union of itself and others.";
    "bf.inter" -3 c"0.3.0", Insert, All, Bytes, [KEY, SOURCES], merging::intersect(),
        c"Replaces a Bloom filter with the intersection of others.";
    "bf.overlap" 3 c"0.3.0", Read, All, Bytes, [KEY, OTHER_KEY], merging::overlap(),
        c"Estimates the items that two Bloom filters have between them, and in common.";
    "bf.card" 2 c"0.1.0", Read, First, Layers, [KEY], inspecting::cardinality(),
        c"Says how many items a Bloom filter has counted.";
    "bf.info" -2 c"0.1.0", Read, First, Layers, [KEY, inspecting::INFO_FIELD], inspecting::bloom_info(),
        c"Gives a Bloom filter's capacity, size and counts.";
    "bf.stats" 2 c"0.1.0", Read, First, Layers, [KEY], inspecting::stats(),
        c"Gives a Bloom filter's actual fill and error rate.";
    "bf.debug" 2 c"0.1.0", Read, First, Layers, [KEY], inspecting::bloom_debug(),
        c"Lists a Bloom filter's layers.";
    "bf.calc" -1 c"0.1.0", Read, None, Layers, calculating::parameters(), calculating::calculate(),
        c"Solves the Bloom filter formula for what is left out.";
    "bf.scandump" -3 c"0.1.0", Read, First, Bytes, [KEY, CURSOR, dumping::LIVE], dumping::scan(Bloom),
        c"Gives the next chunk of a Bloom filter.";
    "bf.loadchunk" 4 c"0.1.0", Insert, First, Bytes, [KEY, CURSOR, DATA], dumping::load(Bloom),
        c"Loads a chunk that BF.SCANDUMP gave.";

    "cf.reserve" -3 c"0.1.0", Insert, First, Layers, options::parameters(CuckooReserve),
        creating::reserve(CuckooReserve),
        c"Creates an empty cuckoo filter.";
    "cf.add" 3 c"0.1.0", Add, First, Layers, [KEY, ITEM], adding::add(Cuckoo, Usual),
        c"Adds a copy of an item.";
    "cf.addnx" 3 c"0.1.0", Add, First, Layers, [KEY, ITEM], adding::add(Cuckoo, Skip),
        c"Adds an item unless it seems present.";
    "cf.insert" -4 c"0.1.0", Add, First, Items, options::parameters(CuckooInsert),
        adding::insert(CuckooInsert, Usual),
        c"Adds a copy of each item, with options for the filter that it may create.";
    "cf.insertnx" -4 c"0.1.0", Add, First, Items, options::parameters(CuckooInsert),
        adding::insert(CuckooInsert, Skip),
        c"Adds the items that seem absent, with options for the filter that it may create.";
    "cf.padd" -4 c"0.2.0", Add, First, Bytes, packed::parameters(Verb::CuckooAdd),
        adding::add_packed(Verb::CuckooAdd),
        c"Adds a copy of each line or record of one argument.";
    "cf.exists" 3 c"0.1.0", Read, First, Layers, [KEY, ITEM], lookups::exists(Cuckoo),
        c"Says whether an item may be present.";
    "cf.mexists" -3 c"0.1.0", Read, First, Items, [KEY, ITEMS], lookups::exists_many(Cuckoo),
        c"Says which items may be present.";
    "cf.pexists" -4 c"0.2.0", Read, First, Bytes, packed::parameters(Verb::CuckooCheck),
        lookups::exists_packed(Verb::CuckooCheck),
        c"Checks the lines or records of one argument.";
    "cf.count" 3 c"0.1.0", Read, First, Layers, [KEY, ITEM], lookups::count(Cuckoo),
        c"Says how many copies of an item may be present.";
    "cf.del" 3 c"0.1.0", Delete, First, Layers, [KEY, ITEM], deleting::delete(),
        c"Deletes one copy of an item.";
    "cf.mdel" -3 c"0.1.0", Delete, First, Items, [KEY, ITEMS], deleting::delete_many(),
        c"Deletes one copy of each item.";
    "cf.clear" 2 c"0.1.0", Delete, First, Bytes, [KEY], deleting::clear(),
        c"Empties a cuckoo filter, and keeps its options and TTL.";
    "cf.compact" 2 c"0.1.0", Delete, First, Bytes, [KEY], deleting::compact(),
        c"Frees the tables that deletes have made unnecessary.";
    "cf.info" 2 c"0.1.0", Read, First, Layers, [KEY], inspecting::cuckoo_info(),
        c"Gives a cuckoo filter's size, tuning and counts.";
    "cf.stats" 2 c"0.1.0", Read, First, Layers, [KEY], inspecting::stats(),
        c"Gives a cuckoo filter's actual fill and error rate.";
    "cf.debug" 2 c"0.1.0", Read, First, Layers, [KEY], inspecting::cuckoo_debug(),
        c"Describes a cuckoo filter in one line.";
    "cf.scandump" -3 c"0.1.0", Read, First, Bytes, [KEY, CURSOR, dumping::LIVE], dumping::scan(Cuckoo),
        c"Gives the next chunk of a cuckoo filter.";
    "cf.loadchunk" 4 c"0.1.0", Insert, First, Bytes, [KEY, CURSOR, DATA], dumping::load(Cuckoo),
        c"Loads a chunk that CF.SCANDUMP gave.";
};
