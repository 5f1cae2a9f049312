//! Standard input and output, and text that is hard to carry.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::day_two::support::*;
use crate::harness::{Run, World, stack};

const ACCOUNT: &str = "serviceAccounts: {default/web: {}}";

#[test]
fn a_result_that_cannot_be_written_fails_the_command_once_its_work_is_done() {
    let world = World::new(&stack(ACCOUNT));
    let offline = ["validate", "render", "schema", "graph", "iam-policy", "man", "completions bash", "--help"];
    let online = ["import cluster demo", "plan -o json", "plan -o markdown", "status", "apply --yes"];
    for args in offline.into_iter().chain(online) {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Run::from(world.fitout(args).stdout(full).output().unwrap()).exits(1).says("cannot write to standard output");
    }
    world.assert_at_rest();
}

#[test]
fn a_closed_pipe_is_no_failure_and_leaves_the_exit_status_alone() {
    let world = World::new(&stack(ACCOUNT));
    for (args, code) in [("schema", 0), ("plan --detailed-exitcode", 2)] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(Run::from(world.fitout(args).stdout(closed).output().unwrap()).exits(code).stderr, "");
    }
}

#[test]
fn a_command_that_waits_for_its_input_stops_on_a_signal() {
    let world = World::new(&stack(""));
    for args in ["validate -f -", "plan -f -", "apply --yes -f -", "repair -f -", "import eksctl -"] {
        for signal in [Signal::SIGINT, Signal::SIGTERM] {
            // Tests that run in a shell's background inherit an ignored SIGINT, and would pass it on.
            let mut command = world.command("env");
            command.args(["--default-signal", crate::harness::FITOUT]).args(args.split(' '));
            let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
            let mut input = child.stdin.take().unwrap();
            // More than a pipe holds, so that fitout is reading by the time this returns.
            input.write_all(&[b'#'; 1 << 20]).unwrap();
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
            assert_eq!(child.wait().unwrap().signal(), Some(signal as i32), "{args}");
        }
    }
}

#[test]
fn control_and_direction_characters_reach_the_cluster_whole_and_a_terminal_escaped() {
    const TEXT: &str = "a\u{85}b\u{2028} c\u{9b}d\u{202e}e\u{7f}\u{fffe}😀";
    let quoted = r#""a\u0085b\u2028 c\u009bd\u202ee\u007f\ufffe😀""#;
    let world = applied(&format!("serviceAccounts: {{default/web: {{annotations: {{note: {quoted}}}}}}}"));
    let note =
        || get(&world, "/api/v1/namespaces/default/serviceaccounts/web")["metadata"]["annotations"]["note"].take();
    assert_eq!(note(), TEXT);
    world.assert_at_rest();

    world.kubectl(&["annotate", "--overwrite", "serviceaccount/web", "note=plain"]);
    for args in ["render", "render -o json", "plan", "plan -o json", "plan -o markdown"] {
        let printed = world.run(args).exits(0).says("😀").stdout;
        assert!(!printed.contains(['\u{85}', '\u{2028}', '\u{9b}', '\u{202e}', '\u{7f}']), "{args}: {printed:?}");
    }
    let rendered: Value = serde_saphyr::from_str(&world.run("render").stdout).unwrap();
    assert_eq!(rendered["metadata"]["annotations"]["note"], TEXT);
    assert_eq!(repair(&world, 0).json()["changes"][0]["differences"][0]["to"], TEXT);
    assert_eq!(note(), TEXT);
}

#[test]
fn a_log_holds_no_direction_character() {
    let world = World::new(&stack(""));
    let provider = json!({"Url": "https://oidc.eks.us-east-1.amazonaws.com/id/a\u{202e}b", "ClientIDList": ["a"]});
    world.aws("iam", "CreateOpenIDConnectProvider", provider);
    let log = world.run("destroy --yes --log-level debug --log-format json").exits(0).says(r"a\u202eb").stderr;
    assert!(!log.contains('\u{202e}'), "{log}");
}

#[test]
fn only_a_likely_command_or_flag_is_suggested() {
    let world = World::new(&stack("nameservers: {}"));
    world.run("destory").exits(1).says("a similar subcommand exists: 'destroy'");
    world.run("apply --no-wiat").exits(1).says("a similar argument exists: '--no-wait'");
    world.run("plan -o jsno").exits(1).says("a similar value exists: 'json'");
    for args in ["deploy", "lint", "apply --no-color", "validate"] {
        let said = world.run(args).exits(1).stderr;
        assert!(!said.contains("similar") && !said.contains("did you mean"), "{said}");
    }
}
