//! Files give back the filter that was written, or an error.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};

use ironbloom::{Filter, Sharded};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::interface::{every_kind, numbers};

const MAGIC: &[u8] = b"\x89ironbloom\r\n";

fn bytes_of(filter: &Filter) -> Vec<u8> {
    let mut bytes = Vec::new();
    filter.write_to(&mut bytes).unwrap();
    bytes
}

/// A file's blocks, read as `docs/format.md` describes them.
fn blocks_of(file: &[u8]) -> Vec<Vec<u8>> {
    let (mut rest, mut blocks) = (file.strip_prefix(MAGIC).unwrap(), Vec::new());
    let mut next =
        |length: usize| rest.split_off(..length + 8).map(|block| block[..length].to_vec());
    blocks.extend(next(8));
    while let Some(label) = next(17) {
        let length = u64::from_le_bytes(label[9..].try_into().unwrap()) as usize;
        let data = (label[0] != 0).then(|| next(length).unwrap());
        blocks.extend([label].into_iter().chain(data));
    }
    blocks
}

fn file_of(blocks: &[Vec<u8>]) -> Vec<u8> {
    let (mut file, mut checksum) = (MAGIC.to_vec(), 0);
    for block in blocks {
        checksum = xxh3_64_with_seed(block, checksum);
        file.extend(block.iter().chain(&checksum.to_le_bytes()));
    }
    file
}

fn bloom_of(capacity: u64, items: u32) -> Filter {
    let mut filter = Filter::bloom(capacity, 0.01).unwrap();
    filter.insert_each(numbers(0..items)).unwrap();
    filter
}

#[track_caller]
fn assert_invalid(file: &[u8], cause: &str) {
    let error = Filter::read_from(file).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidData && error.to_string().contains(cause), "{error}");
}

#[test]
fn every_kind_comes_back_and_goes_on_as_the_original_does() {
    for (capacity, items) in [(100, 0), (100, 3), (100, 5000), (1_000_000, 5000)] {
        for mut filter in every_kind(capacity) {
            filter.insert_each(numbers(0..items)).unwrap();
            let bytes = bytes_of(&filter);
            assert!(file_of(&blocks_of(&bytes)) == bytes, "the format is not the documented one");
            let mut copy = Filter::read_from(&bytes[..]).unwrap();
            assert!(bytes_of(&copy) == bytes && copy.len() == filter.len(), "{filter:?}");
            let more = numbers(0..20_000);
            assert!(copy.insert_each(more.clone()) == filter.insert_each(more), "{filter:?}");
        }
    }
}

#[test]
fn a_filter_too_large_to_be_believed_at_once_comes_back() {
    let filter = bloom_of(60_000_000, 5000);
    let copy = Filter::read_from(&bytes_of(&filter)[..]).unwrap();
    assert!(!copy.might_contain_each(numbers(0..5000)).contains(&false));
}

#[test]
fn any_flipped_bit_and_any_cut_is_noticed() {
    for mut filter in every_kind(100) {
        filter.insert_each(numbers(0..150)).unwrap();
        let whole = bytes_of(&filter);
        for place in 0..whole.len() {
            assert_invalid(&whole[..place], "");
            let mut flipped = whole.clone();
            flipped[place] ^= 1 << (place % 8);
            assert_invalid(&flipped, "");
        }
    }
}

#[test]
fn sound_checksums_do_not_make_a_wrong_file_right() {
    let blocks = blocks_of(&bytes_of(&bloom_of(2_000_000, 5000)));
    let changed = |change: &dyn Fn(&mut Vec<Vec<u8>>)| {
        let mut blocks = blocks.clone();
        change(&mut blocks);
        file_of(&blocks)
    };
    assert_invalid(&changed(&|blocks| blocks[0][0] = 2), "newer format");
    assert_invalid(&changed(&|blocks| blocks[0][4] = 0), "holds no filter");
    assert_invalid(&changed(&|blocks| blocks[1][0] = b'X'), "no known family");
    assert_invalid(&changed(&|blocks| blocks[1][9..].fill(0xff)), "cut short");
    assert_invalid(&changed(&|blocks| drop(blocks.drain(5..7))), "chunks are missing");
    assert_invalid(b"ads.example\nmore.example\n", "not an ironbloom filter file");
}

#[test]
fn a_stream_may_go_on_but_a_file_may_not() {
    let both = [bytes_of(&bloom_of(10, 1)), bytes_of(&bloom_of(10, 2))].concat();
    let mut stream = &both[..];
    assert_eq!([(); 2].map(|()| Filter::read_from(&mut stream).unwrap().len()), [1, 2]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, both).unwrap();
    assert!(Filter::read_file(&file).unwrap_err().to_string().contains("goes on after its end"));
}

#[test]
fn shards_are_read_only_together() {
    let mut shards = [(); 2].map(|()| Filter::bloom(1000, 0.01).unwrap());
    numbers(0..1000).for_each(|item| _ = shards[Sharded::shard_of(item, 2)].insert(item));
    let mut blocks = vec![vec![1, 0, 0, 0, 2, 0, 0, 0]];
    blocks.extend(shards.iter().flat_map(|shard| blocks_of(&bytes_of(shard)).split_off(1)));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, file_of(&blocks)).unwrap();
    let sharded = Sharded::read_file(&file).unwrap();
    assert!(numbers(0..1000).all(|item| sharded.might_contain(item)));
    assert_invalid(&file_of(&blocks), "Sharded::read_file");
    blocks[0][4] = 3;
    fs::write(&file, file_of(&blocks)).unwrap();
    assert!(Sharded::read_file(&file).is_err());
}

#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode_and_links() {
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("filter"), folder.path().join("link"));
    bloom_of(10, 1).write_file(&path).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, &link).unwrap();
    let reader = fs::File::open(&path).unwrap();
    bloom_of(10, 2).write_file(&link).unwrap();
    assert_eq!(Filter::read_from(reader).unwrap().len(), 1);
    assert_eq!(Filter::read_file(&path).unwrap().len(), 2);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(bloom_of(10, 1).write_file(folder.path()).is_err());
    assert!(link.is_symlink() && fs::read_dir(&folder).unwrap().count() == 2);
}
