//! The protocol's operations as Python objects, which `_link.py` drives.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use redis::Value;

use super::errors::{ServerError, of_server};
use super::items::Spelling;
use crate::protocol::{Address, Mailbox, Post, Refused, Remote, Request, Routes, Trouble};

/// Asking a Sentinel before every lookup would double its time.
const SENTINEL_INTERVAL: Duration = Duration::from_secs(1);

type Operation = Pin<Box<dyn Future<Output = PyResult<Py<PyAny>>> + Send>>;
/// A host or a socket's path, a port, and whether it is a Sentinel.
type Node = (String, Option<u16>, bool);

/// One operation. Its other methods take the index of one of the posts that `resume` gave.
#[pyclass(module = "ironbloom._native")]
pub struct Call {
    mailbox: Mailbox,
    /// It is never contended, but a Python class must be `Sync`.
    operation: Mutex<Operation>,
    posts: Vec<Post>,
    #[pyo3(get)]
    result: Option<Py<PyAny>>,
    /// The node that it will probably ask.
    #[pyo3(get)]
    node: Option<String>,
    #[pyo3(get)]
    timeout: f64,
}

#[pymethods]
impl Call {
    /// Runs it until it needs I/O, and returns each post's node. An empty list means that it is done.
    fn resume(&mut self) -> PyResult<Vec<Node>> {
        let operation = self.operation.get_mut().unwrap_or_else(PoisonError::into_inner);
        match self.mailbox.resume(operation.as_mut(), std::mem::take(&mut self.posts)) {
            Ok(result) => self.result = Some(result?),
            Err(posts) => self.posts = posts,
        }
        let node = |it: &Post| (it.node.host.to_string(), it.node.port, it.is_for_sentinel);
        Ok(self.posts.iter().map(node).collect())
    }

    fn pause(&self, post: usize) -> f64 {
        self.posts[post].pause().as_secs_f64()
    }

    fn time_left(&self, post: usize) -> f64 {
        self.posts[post].time_left().as_secs_f64()
    }

    fn take_bytes(&mut self, post: usize) -> PyResult<Vec<u8>> {
        Ok(self.posts[post].take_bytes()?)
    }

    fn feed(&mut self, post: usize, bytes: &[u8]) -> PyResult<bool> {
        Ok(self.posts[post].feed(bytes)?)
    }

    fn fail(&mut self, post: usize, cause: &str, may_pass: bool) {
        let post = &mut self.posts[post];
        post.trouble = Some(Trouble { cause: format!("{}: {cause}", post.node), may_pass });
    }
}

/// What is known of one client's server.
#[pyclass(frozen, module = "ironbloom._native")]
pub struct Server(Arc<Mutex<Routes>>);

impl Server {
    pub fn call<T: for<'py> IntoPyObject<'py>, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        key: &[u8],
        timeout: f64,
        begin: impl FnOnce(Remote) -> F,
    ) -> Call {
        let time = Duration::try_from_secs_f64(timeout).unwrap_or(Duration::MAX);
        let mut remote = Remote::new(self.0.clone(), time);
        let (node, timeout) = (remote.node_of(key).map(|it| it.to_string()), time.as_secs_f64());
        remote.sentinel_interval = SENTINEL_INTERVAL;
        let (mailbox, operation) = (remote.mailbox.clone(), begin(remote));
        let operation: Operation = Box::pin(async {
            let result = operation.await.map_err(of_server)?;
            Python::attach(|py| result.into_py_any(py))
        });
        Call {
            mailbox,
            operation: operation.into(),
            posts: Vec::new(),
            result: None,
            node,
            timeout,
        }
    }
}

#[pymethods]
impl Server {
    #[new]
    fn new(addresses: Vec<(String, Option<u16>)>, service: Option<String>) -> Self {
        let address = |(host, port): (String, _)| Address { host: host.into(), port };
        Self(Arc::new(Routes::new(addresses.into_iter().map(address).collect(), service).into()))
    }

    /// Sends commands that are safe to repeat to the key's node. A reply may be a ServerError.
    fn send(
        &self,
        key: &Bound<PyAny>,
        commands: Vec<Vec<Bound<PyAny>>>,
        timeout: f64,
    ) -> PyResult<Call> {
        let (mut requests, mut spelling) = (Vec::new(), Spelling::default());
        let key = spelling.of(key)?.bytes.to_vec();
        for words in commands {
            let mut command = redis::Cmd::new();
            for word in words {
                command.arg(spelling.of(&word)?.bytes);
            }
            requests.push(Request::new(&key, [command]));
        }
        Ok(self.call(&key, timeout, |mut remote| async move {
            let replies = Value::Array(remote.run_all(&requests).await?);
            Ok(Python::attach(|py| object(py, &replies))?)
        }))
    }
}

fn object(py: Python<'_>, reply: &Value) -> PyResult<Py<PyAny>> {
    match reply {
        Value::Int(number) => number.into_py_any(py),
        Value::BulkString(bytes) => bytes.into_py_any(py),
        Value::SimpleString(text) => text.as_bytes().into_py_any(py),
        Value::Okay => b"OK".into_py_any(py),
        Value::Array(parts) => {
            parts.iter().map(|part| object(py, part)).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
        _ => Refused::of(reply).map(|it| ServerError::new_err(it.0)).into_py_any(py),
    }
}
