//! Replies exactly as they arrive, for tests of the protocol itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::Server;

/// A command as a client or an AOF holds it.
pub fn encode<W: AsRef<[u8]>>(words: impl IntoIterator<Item = W>) -> Vec<u8> {
    let mut command = redis::Cmd::new();
    words.into_iter().for_each(|word| _ = command.arg(word.as_ref()));
    command.get_packed_command()
}

pub struct Wire(BufReader<TcpStream>);

impl Wire {
    pub fn connect(server: &Server, protocol: u8) -> Self {
        let mut wire =
            Self(BufReader::new(TcpStream::connect(("127.0.0.1", server.port)).unwrap()));
        wire.ask(&format!("HELLO {protocol}"));
        wire
    }

    pub fn ask(&mut self, line: &str) -> String {
        self.send(line.split(' '))
    }

    pub fn send<W: AsRef<[u8]>>(&mut self, words: impl IntoIterator<Item = W>) -> String {
        self.0.get_mut().write_all(&encode(words)).unwrap();
        self.next_reply()
    }

    pub fn next_reply(&mut self) -> String {
        let mut reply = String::new();
        assert!(self.0.read_line(&mut reply).unwrap() > 0, "the server closed the connection");
        match (reply.as_bytes()[0], reply[1..].trim_end().parse::<usize>()) {
            (b'*' | b'>' | b'~', Ok(len)) => (0..len).for_each(|_| reply += &self.next_reply()),
            (b'%', Ok(len)) => (0..2 * len).for_each(|_| reply += &self.next_reply()),
            (b'$' | b'=', Ok(len)) => {
                let mut bytes = vec![0; len + 2];
                self.0.read_exact(&mut bytes).unwrap();
                reply += &String::from_utf8_lossy(&bytes);
            }
            _ => {}
        }
        reply
    }
}
