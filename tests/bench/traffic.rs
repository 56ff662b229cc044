//! Pipelined requests, encoded ahead of time so that the client is not what is measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::items::Items;

/// How items are put into calls.
#[derive(Clone, Copy)]
pub enum Call {
    /// This many to a call, each an argument.
    Arguments(u64),
    /// This many to a call, in one argument after `WIDTH n`.
    Packed(u64),
}

impl Call {
    fn items(self) -> u64 {
        let (Self::Arguments(items) | Self::Packed(items)) = self;
        items
    }

    /// The calls in flight at once.
    fn depth(self) -> u64 {
        (1000 / self.items()).clamp(1, 100)
    }

    /// The items that one server takes before the other has its turn. A turn lasts
    /// some tens of milliseconds, so that a noisy neighbour slows both alike.
    pub fn turn(self) -> u64 {
        match self {
            Self::Arguments(1) => 50_000,
            Self::Arguments(_) => 250_000,
            Self::Packed(_) => 1_000_000,
        }
    }

    fn encode(self, command: &str, items: &Items, out: &mut Vec<u8>) {
        let (command, arguments) = match self {
            Self::Arguments(_) => (command.to_owned(), items.len()),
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

/// Sends `command` for all the items. Returns how many answers were yes, and the time spent waiting.
pub fn send(port: u16, command: &str, call: Call, items: &Items) -> (u64, Duration) {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_nodelay(true).unwrap();
    let (mut replies, mut line) = (BufReader::with_capacity(1 << 16, &stream), Vec::new());
    let (mut positives, mut waited) = (0, Duration::ZERO);
    for part in items.chunks(1_000_000) {
        let encode = |flight: Items| {
            let mut bytes = Vec::new();
            let calls = flight
                .chunks(call.items())
                .map(|items| call.encode(command, &items, &mut bytes))
                .count();
            (bytes, calls)
        };
        let flights: Vec<_> = part.chunks(call.items() * call.depth()).map(encode).collect();
        let start = Instant::now();
        for (bytes, calls) in &flights {
            (&stream).write_all(bytes).unwrap();
            positives += (0..*calls).map(|_| read_positives(&mut replies, &mut line)).sum::<u64>();
        }
        waited += start.elapsed();
    }
    (positives, waited)
}

/// Reads one reply, and sums its integers and the bits of its strings.
fn read_positives(replies: &mut BufReader<&TcpStream>, line: &mut Vec<u8>) -> u64 {
    line.clear();
    replies.read_until(b'\n', line).unwrap();
    let number = || str::from_utf8(&line[1..]).unwrap().trim_end().parse::<u64>().unwrap();
    match line.as_slice() {
        b":0\r\n" => 0,
        b":1\r\n" => 1,
        [b':', ..] => number(),
        [b'*', ..] => (0..number()).map(|_| read_positives(replies, line)).sum(),
        [b'$', ..] => {
            let mut bitmap = vec![0; number() as usize + 2];
            replies.read_exact(&mut bitmap).unwrap();
            bitmap[..bitmap.len() - 2].iter().map(|byte| u64::from(byte.count_ones())).sum()
        }
        other => panic!("unexpected reply: {}", other.escape_ascii()),
    }
}
