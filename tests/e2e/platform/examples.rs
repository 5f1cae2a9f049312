//! The example stacks in `config/`.

use std::path::Path;

use fitout_sandbox::Cluster;

use crate::harness::{World, stack};

#[test]
fn every_example_applies_becomes_healthy_and_rests() {
    let config = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config");
    let is_example = |path: &Path| match path.extension() {
        // Their charts are upstream's, so the controllers' tests apply them with others.
        _ if path.ends_with("whole.yaml") || path.ends_with("argo-cd.yaml") => false,
        Some(extension) => extension == "yaml",
        None => !path.ends_with("deploy"),
    };
    let examples: Vec<_> =
        config.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|path| is_example(path)).collect();
    assert!(examples.len() >= 4, "{examples:?}");
    for example in examples {
        let files = if example.is_dir() { fitout_spec::stack_files(&example).unwrap() } else { vec![example] };
        // The sandbox's clusters share one apiserver, so each stack gets a sandbox to itself.
        for file in files {
            let world = World::new(&stack(""));
            let cluster = fitout_spec::load(&file).unwrap().stack.cluster;
            world.delete_cluster(&Cluster::demo());
            world.add_cluster(&Cluster::named(&cluster.name).region(&cluster.region));
            let run = |args: &str| world.run(&format!("{args} -f {}", file.display())).exits(0);
            assert!(!run("validate").stderr.contains("warning"), "{}", file.display());
            run("apply --yes");
            run("status");
            run("plan --detailed-exitcode");
        }
    }
}
