//! A real server on a free loopback port, stopped when dropped.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

use super::client::Client;

/// Cargo builds the library next to the test binaries.
pub fn module_path() -> PathBuf {
    let name = format!("{}ironbloom{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    env::current_exe().unwrap().with_file_name(name)
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Polls until `done`. The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The config of a server whose AOF is always up to date.
pub const AOF: &str = "appendonly yes\nappendfsync always";

/// How to start a server.
pub struct Launch {
    directory: TempDir,
    config: String,
    wrapper: Vec<String>,
}

impl Launch {
    /// With no module.
    pub fn bare() -> Self {
        let config = "bind 127.0.0.1\nsave \"\"\nlogfile server.log\nrepl-diskless-sync-delay 0\n";
        Self { directory: TempDir::new().unwrap(), config: config.to_owned(), wrapper: vec![] }
    }

    /// With ironbloom, and `DEBUG` allowed.
    pub fn ironbloom() -> Self {
        Self::bare().module(&module_path(), "").config("enable-debug-command yes")
    }

    pub fn module(self, path: &Path, arguments: &str) -> Self {
        self.config(&format!("loadmodule {path:?} {arguments}"))
    }

    /// Adds lines to the config file.
    pub fn config(mut self, lines: &str) -> Self {
        self.config += &format!("{lines}\n");
        self
    }

    /// Starts the server through a program that executes it in its own place, such as `env`.
    pub fn through(self, command: &str) -> Self {
        Self { wrapper: command.split(' ').map(str::to_owned).collect(), ..self }
    }

    /// Puts a file in the server's directory.
    pub fn file(self, name: &str, contents: &[u8]) -> Self {
        fs::write(self.directory.path().join(name), contents).unwrap();
        self
    }

    #[track_caller]
    pub fn start(self) -> Server {
        self.try_start().unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// The server, or its log if it exits.
    pub fn try_start(self) -> Result<Server, String> {
        fs::write(self.directory.path().join("server.conf"), self.config).unwrap();
        let mut server =
            Server { directory: self.directory, wrapper: self.wrapper, port: 0, process: None };
        server.launch().map(|()| server)
    }
}

pub struct Server {
    directory: TempDir,
    wrapper: Vec<String>,
    pub port: u16,
    process: Option<Child>,
}

impl Server {
    pub fn start() -> Self {
        Launch::ironbloom().start()
    }

    pub fn with(config: &str) -> Self {
        Launch::ironbloom().config(config).start()
    }

    fn launch(&mut self) -> Result<(), String> {
        let binary = env::var_os("REDIS_SERVER").unwrap_or("redis-server".into());
        loop {
            self.port = free_port();
            fs::write(self.path("server.log"), "").unwrap();
            let mut words = self.wrapper.iter().map(Into::into).chain([binary.clone()]);
            let mut command = Command::new(words.next().unwrap());
            command.args(words).arg(self.path("server.conf"));
            command.args(["--port", &self.port.to_string()]);
            let config = fs::read_to_string(self.path("server.conf")).unwrap();
            if config.contains("cluster-enabled yes") {
                command.args(["--cluster-port", &free_port().to_string()]);
            }
            let mut greeting = "Ready to accept connections";
            if config.contains("sentinel monitor") {
                command.arg("--sentinel");
                greeting = "+monitor";
            }
            let process = command
                .current_dir(self.directory.path())
                .stdout(Stdio::null())
                .stderr(fs::File::options().append(true).open(self.path("server.log")).unwrap())
                .spawn()
                .unwrap_or_else(|error| panic!("cannot run {binary:?}: {error}; set REDIS_SERVER"));
            self.process = Some(process);
            let mut exited = false;
            wait_until("the server starts or exits", || {
                exited = self.has_exited();
                exited || self.log().contains(greeting)
            });
            // Another test may have taken a port since it was free.
            match exited {
                false => return Ok(()),
                true if self.log().contains("Address already in use") => {}
                true => return Err(self.log()),
            }
        }
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    /// Kills the server and starts it on the same files, with a new port.
    #[track_caller]
    pub fn restart(&mut self) -> Client {
        self.kill();
        self.launch().unwrap_or_else(|log| panic!("the server did not restart:\n{log}"));
        self.client()
    }

    /// Kills the server and starts it on the same data, with another launch's config.
    #[track_caller]
    pub fn restart_as(&mut self, launch: Launch) -> Client {
        fs::write(self.path("server.conf"), launch.config).unwrap();
        self.restart()
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    /// The log so far, which then starts afresh, so that an expected panic in it fails nothing.
    pub fn take_log(&self) -> String {
        let log = self.log();
        fs::write(self.path("server.log"), "").unwrap();
        log
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port)
    }

    /// One of the sizes that Linux gives for the process, in bytes.
    #[cfg(target_os = "linux")]
    pub fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process_id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("server.log")).unwrap()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        // The module survives a panic, so no reply would show one.
        let log = self.log();
        if log.contains("panicked") || log.contains("BUG REPORT") {
            eprintln!("{}", log.lines().take(150).collect::<Vec<_>>().join("\n"));
            assert!(thread::panicking(), "the server logged a panic or a crash");
        }
    }
}
