//! Pipelined requests, encoded ahead of time so that the client is not what is measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::items::Items;

/// How items are put into calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    /// This many to a call, each an argument.
    Arguments(u64),
    /// This many to a call, in one argument after `WIDTH n`.
    Packed(u64),
    /// As `Arguments`, but each call waits for the reply to the one before.
    Unpipelined(u64),
}

pub const SINGLE: Call = Call::Arguments(1);
pub const BATCH: Call = Call::Arguments(100);
pub const LONG_BATCH: Call = Call::Arguments(1000);
pub const PACKED: Call = Call::Packed(10_000);

impl Call {
    fn items(self) -> u64 {
        let (Self::Arguments(items) | Self::Packed(items) | Self::Unpipelined(items)) = self;
        items
    }

    /// The calls in flight at once.
    fn depth(self) -> u64 {
        if let Self::Unpipelined(_) = self { 1 } else { (1000 / self.items()).clamp(1, 100) }
    }

    /// The items of one timed turn. It lasts 5 to 10 ms, whatever the call.
    pub fn turn(self) -> u64 {
        match self {
            Self::Unpipelined(items) => 500 * items,
            Self::Arguments(items @ 1..=2) => 10_000 * items,
            Self::Arguments(_) => 50_000,
            Self::Packed(_) => 250_000,
        }
    }

    fn encode(self, command: &str, items: &Items, out: &mut Vec<u8>) {
        let (command, arguments) = match self {
            Self::Arguments(_) | Self::Unpipelined(_) => (command.to_owned(), items.len()),
            Self::Packed(_) => (format!("{command} WIDTH {}", items.width), 1),
        };
        write!(out, "*{}\r\n", command.split(' ').count() as u64 + arguments).unwrap();
        command.split(' ').for_each(|word| write!(out, "${}\r\n{word}\r\n", word.len()).unwrap());
        if let Self::Packed(_) = self {
            write!(out, "${}\r\n", items.len() * items.width as u64).unwrap();
            items.write(b"", b"", out);
            out.extend_from_slice(b"\r\n");
        } else {
            items.write(format!("${}\r\n", items.width).as_bytes(), b"\r\n", out);
        }
    }
}

/// A connection that carries items.
pub struct Traffic(BufReader<TcpStream>);

impl Traffic {
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::with_capacity(1 << 16, stream))
    }

    /// Sends `command` for all the items. Returns how many answers were yes, and the time spent waiting.
    pub fn send(&mut self, command: &str, call: Call, items: &Items) -> (u64, Duration) {
        let encode = |flight: Items| {
            let mut bytes = Vec::new();
            let calls = flight.chunks(call.items());
            (calls.map(|items| call.encode(command, &items, &mut bytes)).count(), bytes)
        };
        let (mut positives, mut waited, mut line) = (0, Duration::ZERO, Vec::new());
        for part in items.chunks(1_000_000) {
            let flights: Vec<_> = part.chunks(call.items() * call.depth()).map(encode).collect();
            let start = Instant::now();
            for (calls, bytes) in &flights {
                self.0.get_mut().write_all(bytes).unwrap();
                positives += (0..*calls).map(|_| self.read_positives(&mut line)).sum::<u64>();
            }
            waited += start.elapsed();
        }
        (positives, waited)
    }

    /// Reads one reply, and sums its integers and the bits of its strings.
    fn read_positives(&mut self, line: &mut Vec<u8>) -> u64 {
        line.clear();
        self.0.read_until(b'\n', line).unwrap();
        let number = || str::from_utf8(&line[1..]).unwrap().trim_end().parse::<u64>().unwrap();
        match line.as_slice() {
            // A full cuckoo filter answers -1.
            b":0\r\n" | b":-1\r\n" => 0,
            b":1\r\n" | b"+maybe\r\n" => 1,
            b"+absent\r\n" | b"$-1\r\n" => 0,
            [b':', ..] => number(),
            [b'*', ..] => (0..number()).map(|_| self.read_positives(line)).sum(),
            [b'$', ..] => {
                let mut bitmap = vec![0; number() as usize + 2];
                self.0.read_exact(&mut bitmap).unwrap();
                bitmap[..bitmap.len() - 2].iter().map(|byte| u64::from(byte.count_ones())).sum()
            }
            other => panic!("unexpected reply: {}", other.escape_ascii()),
        }
    }
}
