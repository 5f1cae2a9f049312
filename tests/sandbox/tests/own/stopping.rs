use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use fitout_sandbox::{Sandbox, wait_until};
use serde_json::json;

const AS_OWNER: &str = "FITOUT_SANDBOX_TEST_OWNER";
const MARK: &str = "started ";

/// The test runs itself again as the process that owns the sandbox.
#[test]
fn nothing_outlives_an_owner_that_is_killed() {
    if std::env::var_os(AS_OWNER).is_some() {
        let sandbox = Sandbox::start();
        println!("{MARK}{}", json!([sandbox.folder(), [sandbox.aws_url(), sandbox.kubernetes_url()]]));
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut owner = Command::new(std::env::current_exe().unwrap())
        .args(["nothing_outlives_an_owner_that_is_killed", "--nocapture"])
        .env(AS_OWNER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines().map(Result::unwrap);
    let started = lines.find_map(|line| line.split_once(MARK).map(|parts| parts.1.to_owned())).unwrap();
    let (folder, urls): (PathBuf, Vec<String>) = serde_json::from_str(&started).unwrap();
    let listens = |url: &String| TcpStream::connect(url.split_once("://").unwrap().1).is_ok();
    assert!(folder.exists() && urls.iter().all(listens));

    owner.kill().unwrap();
    owner.wait().unwrap();
    wait_until("the sandbox is gone", || !folder.exists() && !urls.iter().any(listens));
}
