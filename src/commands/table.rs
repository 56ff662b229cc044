//! Every command, once.

use super::options::Dialect::{BloomInsert, BloomReserve, CuckooInsert, CuckooReserve};
use super::syntax::*;
use super::{adding, creating, deleting, dumping, inspecting, lookups, merging};
use crate::filter::Family::{Bloom, Cuckoo};
use crate::filter::Repeat::{Skip, Usual};
use crate::host::entry;
use crate::host::registry::{Access, Command, Cost, Keys};

macro_rules! table {
    ($(
        $name:literal $arity:literal, $access:ident, $keys:ident, $cost:ident, $parameters:tt,
        $module:ident::$handler:ident($($leading:expr),*), $summary:literal;
    )*) => {
        &[$(Command {
            name: $name,
            entry: entry!($module::$handler $(, $leading)*),
            arity: $arity,
            access: Access::$access,
            keys: Keys::$keys,
            cost: Cost::$cost,
            summary: $summary,
            parameters: &$parameters,
        }),*]
    };
}

/// Name and arity, access, keys, cost, syntax, handler and summary.
pub const TABLE: &[Command] = table! {
    c"bf.reserve" -4, Insert, First, Layers, [KEY, ERROR_RATE, CAPACITY, BLOOM_OPTIONS, SHARED_OPTIONS],
        creating::reserve(BloomReserve),
        c"Creates an empty Bloom filter.";
    c"bf.initbydim" 4, Insert, First, Layers, [KEY, DIMENSIONS], creating::init_by_dimensions(),
        c"Creates a textbook Bloom filter of given bits and hashes.";
    c"bf.add" 3, Insert, First, Layers, [KEY, ITEM], adding::add(Bloom, Usual),
        c"Adds an item, and says whether it was new.";
    c"bf.madd" -3, Insert, First, Items, [KEY, ITEMS], adding::add_many(),
        c"Adds items, and says which were new.";
    c"bf.insert" -4, Insert, First, Items, [KEY, CAPACITY_OPTION, ERROR_OPTION, BLOOM_OPTIONS, SHARED_OPTIONS, NOCREATE, AT, ITEMS_CLAUSE],
        adding::insert(BloomInsert, Usual),
        c"Adds items, with options for the filter that it may create.";
    c"bf.padd" -4, Insert, First, Bytes, [KEY, PACKING, NOCREATE, AT, DATA], adding::add_packed(),
        c"Adds the lines or records of one argument.";
    c"bf.exists" 3, Read, First, Layers, [KEY, ITEM], lookups::exists(Bloom),
        c"Says whether an item may have been added.";
    c"bf.mexists" -3, Read, First, Items, [KEY, ITEMS], lookups::exists_many(Bloom),
        c"Says which items may have been added.";
    c"bf.pexists" -4, Read, First, Bytes, [KEY, PACKING, DATA], lookups::exists_packed(),
        c"Checks the lines or records of one argument.";
    c"bf.guard" -3, Read, FirstAndThird, Layers, [KEY, ITEM, CACHE_KEY], lookups::guard(),
        c"Reads a cache key, and says whether the database is worth asking.";
    c"bf.count" 3, Read, First, Layers, [KEY, ITEM], lookups::count(Bloom),
        c"Says how often an item was added to a counting filter.";
    c"bf.del" -3, Delete, First, Items, [KEY, ITEMS], deleting::delete_counted(),
        c"Deletes one copy of each item from a counting filter.";
    c"bf.clear" 2, Delete, First, Bytes, [KEY], deleting::clear(Bloom),
        c"Empties a Bloom filter, and keeps its options and TTL.";
    c"bf.merge" -3, Insert, All, Bytes, [KEY, SOURCES], merging::merge(),
        c"Makes a Bloom filter the union of itself and others.";
    c"bf.card" 2, Read, First, Layers, [KEY], inspecting::cardinality(),
        c"Says how many items a Bloom filter has counted.";
    c"bf.info" -2, Read, First, Layers, [KEY, INFO_FIELD], inspecting::bloom_info(),
        c"Gives a Bloom filter's capacity, size and counts.";
    c"bf.stats" 2, Read, First, Layers, [KEY], inspecting::stats(Bloom),
        c"Gives a Bloom filter's actual fill and error rate.";
    c"bf.debug" 2, Read, First, Layers, [KEY], inspecting::bloom_debug(),
        c"Lists a Bloom filter's layers.";
    c"bf.calc" -1, Read, None, Layers, [QUANTITIES], inspecting::calculate(),
        c"Solves the Bloom filter formula for what is left out.";
    c"bf.scandump" 3, Read, First, Bytes, [KEY, CURSOR], dumping::scan(Bloom),
        c"Gives the next chunk of a Bloom filter.";
    c"bf.loadchunk" 4, Insert, First, Bytes, [KEY, CURSOR, DATA], dumping::load(Bloom),
        c"Loads a chunk that BF.SCANDUMP gave.";

    c"cf.reserve" -3, Insert, First, Layers, [KEY, CAPACITY, ERROR_OPTION, CUCKOO_OPTIONS, SHARED_OPTIONS],
        creating::reserve(CuckooReserve),
        c"Creates an empty cuckoo filter.";
    c"cf.add" 3, Insert, First, Layers, [KEY, ITEM], adding::add(Cuckoo, Usual),
        c"Adds a copy of an item.";
    c"cf.addnx" 3, Insert, First, Layers, [KEY, ITEM], adding::add(Cuckoo, Skip),
        c"Adds an item unless it seems present.";
    c"cf.insert" -4, Insert, First, Items, [KEY, CAPACITY_OPTION, ERROR_OPTION, CUCKOO_OPTIONS, SHARED_OPTIONS, NOCREATE, ITEMS_CLAUSE],
        adding::insert(CuckooInsert, Usual),
        c"Adds a copy of each item, with options for the filter that it may create.";
    c"cf.insertnx" -4, Insert, First, Items, [KEY, CAPACITY_OPTION, ERROR_OPTION, CUCKOO_OPTIONS, SHARED_OPTIONS, NOCREATE, ITEMS_CLAUSE],
        adding::insert(CuckooInsert, Skip),
        c"Adds the items that seem absent, with options for the filter that it may create.";
    c"cf.exists" 3, Read, First, Layers, [KEY, ITEM], lookups::exists(Cuckoo),
        c"Says whether an item may be present.";
    c"cf.mexists" -3, Read, First, Items, [KEY, ITEMS], lookups::exists_many(Cuckoo),
        c"Says which items may be present.";
    c"cf.count" 3, Read, First, Layers, [KEY, ITEM], lookups::count(Cuckoo),
        c"Says how many copies of an item may be present.";
    c"cf.del" 3, Delete, First, Layers, [KEY, ITEM], deleting::delete(),
        c"Deletes one copy of an item.";
    c"cf.mdel" -3, Delete, First, Items, [KEY, ITEMS], deleting::delete_many(),
        c"Deletes one copy of each item.";
    c"cf.clear" 2, Delete, First, Bytes, [KEY], deleting::clear(Cuckoo),
        c"Empties a cuckoo filter, and keeps its options and TTL.";
    c"cf.compact" 2, Delete, First, Bytes, [KEY], deleting::compact(),
        c"Frees the tables that deletes have made unnecessary.";
    c"cf.info" 2, Read, First, Layers, [KEY], inspecting::cuckoo_info(),
        c"Gives a cuckoo filter's size, tuning and counts.";
    c"cf.stats" 2, Read, First, Layers, [KEY], inspecting::stats(Cuckoo),
        c"Gives a cuckoo filter's actual fill and error rate.";
    c"cf.debug" 2, Read, First, Layers, [KEY], inspecting::cuckoo_debug(),
        c"Describes a cuckoo filter in one line.";
    c"cf.scandump" 3, Read, First, Bytes, [KEY, CURSOR], dumping::scan(Cuckoo),
        c"Gives the next chunk of a cuckoo filter.";
    c"cf.loadchunk" 4, Insert, First, Bytes, [KEY, CURSOR, DATA], dumping::load(Cuckoo),
        c"Loads a chunk that CF.SCANDUMP gave.";
};
