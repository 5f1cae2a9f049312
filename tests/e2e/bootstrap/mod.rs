//! From an empty cluster to a healthy one.

use crate::harness::{STANDARD, World, stack};

#[test]
fn the_standard_stack_becomes_healthy_and_a_second_run_writes_nothing() {
    let world = World::applied(STANDARD);
    world.run("status").exits(0);
    world.assert_at_rest();
}

#[test]
fn an_edit_to_the_file_changes_only_what_it_names() {
    let world = World::applied(&stack("fileSystems: {shared: {backup: true}}"));
    world.edit("backup: true", "backup: false");
    let run = world.run("apply --yes -o json").exits(0).says("backup");
    assert_eq!(run.listed("changes"), ["FileSystem/shared update safe"]);
    assert_eq!(world.writes().iter().map(|call| &*call.action).collect::<Vec<_>>(), ["PutBackupPolicy"]);
}
