//! The prompt and the live progress, on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fitout_sandbox::{Transition, wait_until};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{ONE_ACCOUNT, ONE_GROUP, live};
use crate::harness::{World, stack};

pub const PROMPT: &str = "Apply this plan to us-east-1/demo/default? Type yes to go on:";

pub struct Terminal {
    fitout: Child,
    keyboard: File,
    written: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn run(world: &World, args: &str) -> Self {
        let pty = openpty(&Winsize { ws_row: 50, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let fitout = world.fitout(args).env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keyboard, written) = (File::from(pty.master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), written.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { fitout, keyboard, written }
    }

    fn text(&self) -> String {
        console::strip_ansi_codes(&String::from_utf8_lossy(&self.written.lock().unwrap())).into_owned()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        wait_until(&format!("the terminal shows {text:?}"), || self.text().contains(text));
    }

    pub fn answer(&mut self, keys: &str) {
        self.shows(PROMPT);
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        assert_eq!(self.fitout.wait().unwrap().code(), Some(code), "{}", self.text());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.fitout.kill().and_then(|()| self.fitout.wait());
    }
}

#[test]
fn only_yes_lets_the_plan_go_ahead() {
    let world = World::new(&stack(ONE_ACCOUNT));
    for keys in ["no\n", "\n", "\x04"] {
        let mut terminal = Terminal::run(&world, "apply");
        terminal.answer(keys);
        terminal.exits(1);
        terminal.shows("cancelled. Nothing was written");
    }
    world.assert_no_writes();

    let mut terminal = Terminal::run(&world, "apply");
    terminal.shows("+ IamRole/default/app  create (safe)");
    terminal.answer("yes\n");
    terminal.exits(0);
    terminal.shows(live::text(&live::role(&world, "default/app")["Arn"]));
    // With nothing to do, there is nothing to ask.
    Terminal::run(&world, "apply").exits(0);
}

#[test]
fn a_wait_is_a_live_line_with_its_time_and_reason_and_an_interrupt_ends_it() {
    let world = World::new(&stack(ONE_GROUP));
    world.set_transition(Transition::NodeGroup, Duration::from_secs(3600));
    let mut terminal = Terminal::run(&world, "apply --yes");
    terminal.shows("IamRole/nodes: done after");
    wait_until("the line is redrawn as its clock runs", || {
        let text = terminal.text();
        let parts: Vec<_> = text.split(" NodeGroup/main  node group main-").collect();
        let times = parts[..parts.len() - 1].iter().filter_map(|before| before.split_whitespace().last());
        times.collect::<std::collections::BTreeSet<_>>().len() >= 2
    });
    kill(Pid::from_raw(terminal.fitout.id().cast_signed()), Signal::SIGINT).unwrap();
    terminal.exits(1);
    terminal.shows("fitout was stopped");
    assert!(!terminal.text().contains("NodeGroup/main: done"));
    assert_eq!(world.kube_get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/fitout-lock-default"), None);
}
