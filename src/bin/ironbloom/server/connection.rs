//! One connection.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use redis::io::tcp::socket2::Socket;
use redis::{Cmd, Value};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::protocol::{Address, Post};

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

pub struct Connection {
    socket: Socket,
    stream: Box<dyn Stream>,
}

impl Connection {
    pub fn open(post: &Post, tls: Option<&Arc<ClientConfig>>) -> io::Result<Self> {
        let socket = dial(&post.node, post.time_left())?;
        let mut stream: Box<dyn Stream> = Box::new(socket.try_clone()?);
        if let Some(config) = tls {
            let name = post.node.host.to_string().try_into().or(Err(ErrorKind::InvalidInput))?;
            let session = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
            stream = Box::new(StreamOwned::new(session, socket.try_clone()?));
        }
        Ok(Self { socket, stream })
    }

    /// The reply to a command that goes before `post`, within its time.
    pub fn ask(&mut self, post: &Post, command: &Cmd) -> io::Result<Value> {
        let time = post.time_left();
        let mut aside = Post::new(post.node.clone(), Duration::ZERO, time, time);
        aside.push(command);
        self.write(&mut aside)?;
        self.read(&mut aside).map(|()| aside.replies.remove(0))
    }

    pub fn write(&mut self, post: &mut Post) -> io::Result<()> {
        let bytes = post.take_bytes()?;
        // TLS reads too, for its handshake.
        self.socket.set_read_timeout(Some(post.time_left()))?;
        self.socket.set_write_timeout(Some(post.time_left()))?;
        self.stream.write_all(&bytes).and_then(|()| self.stream.flush())
    }

    pub fn read(&mut self, post: &mut Post) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        loop {
            self.socket.set_read_timeout(Some(post.time_left()))?;
            let length = match self.stream.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => 0,
                length => length?,
            };
            if !post.feed(&buffer[..length])? {
                return Ok(());
            }
        }
    }
}

fn dial(Address { host, port }: &Address, silence: Duration) -> io::Result<Socket> {
    let Some(port) = *port else { return Ok(UnixStream::connect(&**host)?.into()) };
    let mut stream = Err(ErrorKind::NotFound.into());
    for candidate in (&**host, port).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&candidate, silence));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    Ok(stream.into())
}
