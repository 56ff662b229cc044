//! What the protocol yields, and how it is fed.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use redis::{Cmd, Value};

use super::{Trouble, locked};

/// Where a node listens.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// Or the path of a Unix socket.
    pub host: Arc<str>,
    /// None for a Unix socket.
    pub port: Option<u16>,
}

impl Address {
    /// The address of a node that this one has named. An empty host means the same host.
    pub(crate) fn neighbour(&self, host: &str, port: u16) -> Self {
        let own = if self.port.is_some() { &self.host } else { "127.0.0.1" };
        Self { host: if host.is_empty() { own } else { host }.into(), port: Some(port) }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// Commands for one node, and the replies that have come.
///
/// Wait for its [`pause`](Self::pause), get a connection that speaks RESP2, write its
/// [bytes](Self::take_bytes), and [`feed`](Self::feed) it what comes back. After a failure, set its
/// `trouble` and close the connection, whose late reply would be mistaken for the next one.
pub struct Post {
    /// Where it goes.
    pub node: Address,
    /// A Sentinel may have a login of its own.
    pub is_for_sentinel: bool,
    /// The replies so far.
    pub replies: Vec<Value>,
    /// Why there are no more.
    pub trouble: Option<Trouble>,
    /// If not, send it only on a connection that is known to be open.
    pub is_repeatable: bool,
    /// Whether it has until the last deadline as soon as it is sent.
    pub(super) is_last_try: bool,
    start: Instant,
    deadline: Instant,
    /// A node that has begun to answer gets all the time that there is.
    last_deadline: Instant,
    pub(super) was_sent: bool,
    bytes: Vec<u8>,
    pub(super) awaited: usize,
}

impl Post {
    /// One with no commands yet. After its `pause` it has `time`, unless it meets with `silence`.
    pub fn new(node: Address, pause: Duration, silence: Duration, time: Duration) -> Self {
        let start = Instant::now() + pause;
        Self {
            node,
            is_for_sentinel: false,
            replies: Vec::new(),
            trouble: None,
            is_repeatable: true,
            is_last_try: false,
            start,
            deadline: start + silence,
            last_deadline: start + time,
            was_sent: false,
            bytes: Vec::new(),
            awaited: 0,
        }
    }

    /// Appends a command.
    pub fn push(&mut self, command: &Cmd) {
        command.write_packed_command(&mut self.bytes);
        self.awaited += 1;
    }

    /// The time until it is due.
    pub fn pause(&self) -> Duration {
        self.start.saturating_duration_since(Instant::now())
    }

    /// For the next step. It is never zero, since a reply may be waiting to be read.
    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1))
    }

    /// From now on it counts as sent.
    pub fn take_bytes(&mut self) -> io::Result<Vec<u8>> {
        if Instant::now() >= self.deadline {
            return Err(ErrorKind::TimedOut.into());
        }
        self.was_sent = true;
        if self.is_last_try {
            self.deadline = self.last_deadline;
        }
        Ok(std::mem::take(&mut self.bytes))
    }

    /// Takes what one read gave, and says whether more is to come.
    pub fn feed(&mut self, bytes: &[u8]) -> io::Result<bool> {
        if bytes.is_empty() {
            return Err(io::Error::other("the server closed it"));
        }
        self.deadline = self.last_deadline;
        self.bytes.extend_from_slice(bytes);
        let mut rest = &self.bytes[..];
        while let Some(reply) = reply_length(rest).and_then(|length| rest.split_off(..length)) {
            let garbled = |_| io::Error::new(ErrorKind::InvalidData, "its reply is not Redis's");
            self.replies.push(redis::parse_redis_value(reply).map_err(garbled)?);
        }
        self.bytes.drain(..self.bytes.len() - rest.len());
        Ok(self.replies.len() < self.awaited)
    }
}

/// Where the first reply ends, if enough has come to tell. The crate's parser cannot be resumed.
fn reply_length(bytes: &[u8]) -> Option<usize> {
    let (mut end, mut owed) = (0, 1usize);
    while owed > 0 {
        let rest = bytes.get(end..)?;
        let line = &rest[..=memchr::memchr(b'\n', rest)?];
        let size = || str::from_utf8(&line[1..]).ok()?.trim_end().parse::<u32>().ok();
        (end, owed) = (end + line.len(), owed - 1);
        match line[0] {
            b'$' => end += size().map_or(0, |size| size as usize + 2),
            b'*' => owed += size().unwrap_or(0) as usize,
            _ => {}
        }
    }
    Some(end)
}

/// Where an operation leaves its posts, and finds them again with their replies.
#[derive(Clone, Default)]
pub struct Mailbox(Arc<Mutex<Vec<Post>>>);

impl Mailbox {
    /// Gives an operation its last posts back, and runs it until it ends or has more.
    pub fn resume<F: Future + ?Sized>(
        &self,
        operation: Pin<&mut F>,
        answered: Vec<Post>,
    ) -> Result<F::Output, Vec<Post>> {
        *locked(&self.0) = answered;
        match operation.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => Ok(outcome),
            Poll::Pending => Err(std::mem::take(&mut locked(&self.0))),
        }
    }

    pub(super) async fn exchange(&self, posts: Vec<Post>) -> Vec<Post> {
        *locked(&self.0) = posts;
        let mut steps = [Poll::Pending].into_iter();
        std::future::poll_fn(|_| steps.next().unwrap_or(Poll::Ready(()))).await;
        std::mem::take(&mut locked(&self.0))
    }
}
