//! The check behind `cargo upgrade-check`, with this build standing in for both releases.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fitout_sandbox::shipped_rbac;
use fitout_sandbox::upgrade::{Outcome, Upgrade};

use crate::harness::{FITOUT, World};

const MINIMAL: &str = include_str!("../../../config/minimal.yaml");

/// The promises that an upgrade to `new` breaks, each with its cause.
fn broken(world: &World, new: &Path) -> Vec<String> {
    let rbac = shipped_rbac();
    let outcome = Upgrade { old: Path::new(FITOUT), new, rbac: &rbac }.check(world, &world.file()).unwrap();
    let Outcome::Checked(promises) = outcome else { panic!("{outcome:?}") };
    promises.into_iter().filter_map(|it| Some(format!("{}: {}", it.name, it.breach?))).collect()
}

#[test]
fn the_upgrade_check_passes_this_build_and_fails_one_that_replaces_nodes() {
    let world = World::new(MINIMAL);
    assert_eq!(broken(&world, Path::new(FITOUT)), [""; 0]);

    // A release that takes the same file to ask for another instance type.
    let (changed, wrapper) = (world.dir().join("changed.yaml"), world.dir().join("wrapper"));
    std::fs::write(&changed, MINIMAL.replace("m6i.large", "m7i.large")).unwrap();
    let script = format!("#!/usr/bin/env bash\nexec '{FITOUT}' \"${{@:1:$#-1}}\" '{}'\n", changed.display());
    std::fs::write(&wrapper, script).unwrap();
    std::fs::set_permissions(&wrapper, Permissions::from_mode(0o755)).unwrap();
    let broken = broken(&world, &wrapper);
    for (promise, cause) in [
        ("the new plan is safe", "replace NodeGroup/main (disruptive)"),
        ("the new repair succeeds", "exit status: 2"),
        ("no pod is moved", "pods/eviction default/bystander"),
        ("no pod is moved", "is gone"),
        ("no node group is made", "eks:CreateNodegroup"),
        ("no node changes", "is gone"),
        ("the old plan is still safe", "NodeGroup/main"),
    ] {
        assert!(broken.iter().any(|it| it.starts_with(promise) && it.contains(cause)), "{promise}: {broken:#?}");
    }
}
