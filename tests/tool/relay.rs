//! A way in to a real server that lets a test see, change or break off each command.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use redis::{FromRedisValue, Parser};

use crate::harness::{Server, command};
use crate::tool::Tool;

pub type Words = Vec<Vec<u8>>;

pub enum Verdict {
    Pass,
    /// The command is lost with its connection, and later connections go to this port.
    SwitchTo(u16),
    /// The command runs, and then its connection breaks.
    LoseReply,
    /// The command is lost, and its connection stays open.
    Swallow,
}

pub fn through(server: &Server, judge: impl FnMut(&mut Words) -> Verdict + Send + 'static) -> Tool {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let tool = Tool::at(&format!("redis://{}", listener.local_addr().unwrap()));
    let shared = Arc::new(Mutex::new((server.port, judge)));
    let relay = move |client: TcpStream| -> io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", shared.lock().unwrap().0))?;
        [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut replies, &mut back));
        let mut parser = Parser::new();
        while let Ok(request) = parser.parse_value(&client) {
            let mut words = Words::from_redis_value(request).unwrap();
            let (port, judge) = &mut *shared.lock().unwrap();
            match judge(&mut words) {
                Verdict::Pass => {}
                Verdict::Swallow => continue,
                Verdict::LoseReply => client.shutdown(Shutdown::Both)?,
                Verdict::SwitchTo(next) => {
                    *port = next;
                    break;
                }
            }
            server.write_all(&command("", &words).get_packed_command())?;
        }
        _ = client.shutdown(Shutdown::Both);
        server.shutdown(Shutdown::Write)
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let relay = relay.clone();
            thread::spawn(move || relay(client));
        }
    });
    tool
}

/// The server denies having these commands, as one with another module does.
pub fn hiding(server: &Server, hidden: &'static [&str]) -> Tool {
    through(server, |words| {
        let is_hidden = |word: &&mut Vec<u8>| hidden.iter().any(|name| name.as_bytes() == **word);
        words.iter_mut().filter(is_hidden).for_each(|word| word[0] = b'?');
        Verdict::Pass
    })
}
