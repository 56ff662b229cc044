//! Compressed files: those that are unpacked, and those that are recognised only to be refused.

use std::io::{self, ErrorKind, Read};

use anyhow::{Error, Result, anyhow, bail};
use flate2::read::MultiGzDecoder;

/// The most that `zstd --long` takes. Only a file that asks for so large a window gets it.
const MAX_WINDOW_BITS: u32 = 31;

#[derive(Clone, Copy)]
pub enum Packing {
    None,
    Gzip,
    Zstd,
}

impl Packing {
    /// Also gives the bytes that it has read. They are few, since a pipe may be slow.
    pub fn find(input: &mut impl Read) -> io::Result<(Self, Vec<u8>)> {
        let mut start = Vec::new();
        input.take(2).read_to_end(&mut start)?;
        if let [0x28, 0xb5] | [0x50, 0x2a] = start[..] {
            input.take(2).read_to_end(&mut start)?;
        }
        let packing = match start[..] {
            [0x1f, 0x8b] => Self::Gzip,
            // The second is the frame of sizes that pzstd puts first.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50, 0x2a, 0x4d, 0x18] => Self::Zstd,
            _ => Self::None,
        };
        Ok((packing, start))
    }

    pub fn unpack(self, input: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::Gzip => Box::new(MultiGzDecoder::new(input)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(input)?;
                decoder.window_log_max(MAX_WINDOW_BITS)?;
                Box::new(decoder)
            }
        })
    }

    /// The cause of a failed read.
    pub fn explain(self, error: io::Error) -> Error {
        match (self, error.kind()) {
            (Self::Gzip, ErrorKind::UnexpectedEof) => anyhow!("the gzip data is cut short"),
            (Self::Gzip, ErrorKind::InvalidInput) => anyhow!("the gzip data is damaged ({error})"),
            (Self::Zstd, ErrorKind::UnexpectedEof) => anyhow!("the zstd data is cut short"),
            (Self::Zstd, _) => anyhow!("cannot unpack the zstd data: {error}"),
            _ => error.into(),
        }
    }
}

/// Looks at the start of what has been unpacked. `--exact` would take any of these for lines.
pub fn refuse_others(text: &[u8]) -> Result<()> {
    let format = match text {
        [0x1f, 0x8b, 8, ..] => "gzip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "zstd",
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "xz",
        [0x5d, 0, 0, _, _, 0xff, 0xff, ..] => "lzma",
        [b'L', b'Z', b'I', b'P', 1, ..] => "lzip",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => "bzip2",
        [4, 0x22, 0x4d, 0x18, ..] => "lz4",
        [0x89, b'L', b'Z', b'O', 0, ..] => "lzop",
        [0xff, 6, 0, 0, b's', b'N', ..] => "Snappy",
        [0x1f, 0x9d, 0x90, ..] => "compress",
        [0x78, 0x01 | 0x9c, ..] => "zlib",
        // Text can start as its other levels do.
        [0x78, 0x5e | 0xda, ..] if str::from_utf8(text).is_err_and(|at| at.valid_up_to() < 32) => {
            "zlib"
        }
        [b'P', b'K', 3, 4, ..] => "zip",
        [b'7', b'z', 0xbc, 0xaf, ..] => "7z",
        [b'R', b'a', b'r', b'!', 0x1a, ..] => "RAR",
        [b'P', b'A', b'R', b'1', 0x15, ..] => "Parquet",
        _ if matches!(text.get(257..264), Some(b"ustar\x000" | b"ustar  ")) => "tar",
        _ => return Ok(()),
    };
    bail!("this is {format} data, not text: unpack it first, or save a spreadsheet as CSV")
}
