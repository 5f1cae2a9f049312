//! A daemon under test.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use fitout_sandbox::wait_until;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{daemon_set_uid, delete_daemon_set};
use crate::harness::World;

pub struct Daemon {
    child: Child,
    log: NamedTempFile,
    pub address: String,
}

impl Daemon {
    /// Returns once it is ready. Unless `args` gives an interval, it never polls.
    pub fn start(world: &World, args: &str) -> Self {
        let daemon = Self::spawn(Self::command(world, args));
        daemon.until_ready();
        daemon
    }

    pub fn command(world: &World, args: &str) -> Command {
        let interval = if args.contains("--interval") { "" } else { "--interval 1h" };
        world.fitout(&format!("run --listen 127.0.0.1:0 {interval} {args}"))
    }

    /// Returns once it listens.
    pub fn spawn(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = command.stderr(File::create(log.path()).unwrap()).spawn().unwrap();
        let mut daemon = Self { child, log, address: String::new() };
        daemon.until_logged("listening on http://127.0.0.1:");
        let log = daemon.log();
        let rest = log.split_once("listening on http://").unwrap().1;
        daemon.address = rest.chars().take_while(|c| c.is_ascii_digit() || ".:".contains(*c)).collect();
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn until_logged(&self, text: &str) {
        wait_until(&format!("the log says {text:?}"), || self.log().contains(text));
    }

    #[track_caller]
    pub fn until_ready(&self) {
        wait_until("the daemon is ready", || self.request("GET", "/readyz").0 == 200);
    }

    pub fn request(&self, method: &str, path: &str) -> (u16, String) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.request("GET", "/status").1).unwrap()
    }

    /// The first stack's status.
    pub fn stack(&self) -> Value {
        self.status()["stacks"][0].take()
    }

    /// Null for a resource that is not listed.
    pub fn resource(&self, address: &str) -> Value {
        let stack = self.stack();
        stack["resources"].as_array().unwrap().iter().find(|it| it["address"] == address).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn until_resource(&self, address: &str, status: &str) {
        wait_until(&format!("{address} is {status}"), || self.resource(address)["status"] == status);
    }

    /// The sum of the series of this name whose labels contain `labels`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        let text = self.request("GET", "/metrics").1;
        let series = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(labels));
        let values: Vec<f64> = series.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
        assert!(!values.is_empty(), "no {name} with {labels} in:\n{text}");
        values.iter().sum()
    }

    pub fn passes(&self, scope: &str) -> f64 {
        self.metric("fitout_passes_total", &format!("scope=\"{scope}\""))
    }

    /// Waits for this many more passes over the whole of the first stack.
    #[track_caller]
    pub fn until_polled(&self, times: usize) {
        for _ in 0..times {
            let last = self.stack()["lastPass"].take();
            wait_until("another whole pass", || self.stack()["lastPass"] != last);
        }
    }

    /// Deletes the DaemonSet, and waits until the daemon has put it back and said so.
    #[track_caller]
    pub fn assert_repairs(&self, world: &World) {
        let repairs = || self.metric("fitout_repairs_total", "");
        wait_until("the daemon knows the stack", || self.resource(super::DAEMON_SET)["status"] == "synced");
        let (uid, before) = (daemon_set_uid(world), repairs());
        delete_daemon_set(world);
        wait_until("the DaemonSet is back", || daemon_set_uid(world).is_some_and(|new| Some(new) != uid));
        wait_until("the repair is counted", || repairs() > before);
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Its exit status.
    #[track_caller]
    pub fn ended(&mut self) -> Option<i32> {
        wait_until("the daemon ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::SIGTERM);
        assert_eq!(self.ended(), Some(0));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
