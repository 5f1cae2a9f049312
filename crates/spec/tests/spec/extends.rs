use fitout_spec::{Errors, Loaded, load, load_str};

use crate::HEADER;

/// Writes the files into a folder and loads the first. Errors name files relative to that folder.
fn load_first(files: &[(&str, &str)]) -> Result<Loaded, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let relative = |errors: Errors| errors.to_string().replace(&format!("{}/", folder.path().display()), "");
    load(&folder.path().join(files[0].0)).map_err(relative)
}

#[test]
fn maps_merge_and_lists_replace_through_a_chain_of_bases() {
    let loaded = load_first(&[
        (
            "prod.yaml",
            "extends: bases/eu.yaml\ncluster: {name: demo}\ntags:\nnodeGroups: {a: {instanceTypes: \
         [c6i.large], scaling: {max: 9}}}",
        ),
        ("bases/eu.yaml", "extends: all.yaml\ncluster: {region: us-east-1}"),
        (
            "bases/all.yaml",
            "apiVersion: fitout/v1\ntags: {k: v}\nnodeGroups: {a: {instanceTypes: [m5.large], \
         scaling: {min: 2, max: 3}}}",
        ),
    ])
    .unwrap();
    let flat = format!(
        "{HEADER}tags: {{k: v}}\nnodeGroups: {{a: {{instanceTypes: [c6i.large], scaling: {{min: 2, max: 9}}}}}}"
    );
    let flat = load_str("flat.yaml", &flat).unwrap();
    assert_eq!((&loaded.stack, &loaded.digest), (&flat.stack, &flat.digest));
    let names: Vec<_> = loaded.files.iter().map(|file| file.file_name().unwrap()).collect();
    assert_eq!(names, ["prod.yaml", "eu.yaml", "all.yaml"]);
}

#[test]
fn each_error_is_located_in_the_file_that_holds_it() {
    let printed = load_first(&[
        ("prod.yaml", "extends: _base.yaml\ncluster: {accountId: 12}"),
        ("_base.yaml", &format!("{HEADER}identity: keys")),
    ])
    .unwrap_err();
    let places: Vec<_> = printed.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(places, ["_base.yaml:3:1:", "prod.yaml:2:11:"]);
}

#[test]
fn a_circle_a_missing_base_and_an_empty_one_are_refused() {
    let circle = load_first(&[("a.yaml", "extends: b.yaml"), ("b.yaml", "extends: ./a.yaml")]).unwrap_err();
    assert_eq!(circle, "b.yaml:1:1: extends: the files extend each other in a circle: a.yaml -> b.yaml -> ./a.yaml");
    let child = format!("{HEADER}extends: b.yaml");
    assert!(load_first(&[("a.yaml", &child)]).unwrap_err().starts_with("a.yaml:3:1: extends: cannot read"));
    assert!(
        load_first(&[("a.yaml", &child), ("b.yaml", "")]).unwrap_err().starts_with("b.yaml:1:1: the file is empty")
    );
}
