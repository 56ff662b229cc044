//! What a server has propagated, as its AOF holds it.

use std::fs;
use std::path::PathBuf;

use super::{Server, encode};

impl Server {
    /// The part of the AOF that follows the last rewrite.
    fn increment(&self) -> PathBuf {
        let manifest =
            fs::read_to_string(self.path("appendonlydir/appendonly.aof.manifest")).unwrap();
        let name = manifest.lines().last().unwrap().split(' ').nth(1).unwrap();
        self.path("appendonlydir").join(name)
    }

    pub fn propagated_bytes(&self) -> Vec<u8> {
        fs::read(self.increment()).unwrap()
    }

    /// The words of each command, as text.
    pub fn propagated(&self) -> Vec<Vec<String>> {
        let (bytes, mut parser) = (self.propagated_bytes(), redis::Parser::new());
        let mut rest = bytes.as_slice();
        let text = |word: &Vec<u8>| String::from_utf8_lossy(word).into_owned();
        std::iter::from_fn(|| parser.parse_value(&mut rest).ok())
            .map(|command| redis::from_redis_value::<Vec<Vec<u8>>>(command).unwrap())
            .map(|words| words.iter().map(text).collect())
            .collect()
    }

    /// Stops the server, and ends its AOF with a command as if a primary had sent it.
    pub fn append(&mut self, line: &str) {
        self.append_words(line.split(' '));
    }

    pub fn append_words<W: AsRef<[u8]>>(&mut self, words: impl IntoIterator<Item = W>) {
        self.kill();
        fs::write(self.increment(), [self.propagated_bytes(), encode(words)].concat()).unwrap();
    }
}
