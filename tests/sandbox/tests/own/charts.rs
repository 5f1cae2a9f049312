use std::fs;
use std::path::Path;

use fitout_sandbox::{Published, Sandbox};

use crate::sandbox;

/// Publishes the chart `note`, which makes one ConfigMap that holds `text`.
fn publish(sandbox: &Sandbox, text: &str) -> Published {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("templates")).unwrap();
    fs::write(folder.path().join("Chart.yaml"), "apiVersion: v2\nname: note\nversion: 1.0.0+a\n").unwrap();
    let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: note}}\ndata: {{text: {text}}}\n");
    fs::write(folder.path().join("templates/note.yaml"), template).unwrap();
    sandbox.publish_chart(folder.path())
}

/// The digest of what `helm pull` gets from the repository, and from the registry.
fn pull(sandbox: &Sandbox, chart: &Published, flags: &[&str]) -> [Option<String>; 2] {
    [&[&chart.name, "--repo", &chart.repository][..], &[&chart.oci, "--plain-http"]].map(|source| {
        let folder = tempfile::tempdir().unwrap();
        let pull = ["pull", "--version", &chart.version, "--destination", folder.path().to_str().unwrap()];
        sandbox.helm(&[&pull, source, flags].concat());
        let archive = fs::read_dir(folder.path()).unwrap().next()?.unwrap().path();
        let sum = sandbox.command("sha256sum").arg(archive).output().unwrap().stdout;
        Some(format!("sha256:{}", String::from_utf8_lossy(&sum[..64])))
    })
}

fn from_both(chart: &Published) -> [Option<String>; 2] {
    [Some(chart.digest.clone()), Some(chart.digest.clone())]
}

#[test]
fn helm_pulls_and_installs_what_was_published_last() {
    let sandbox = sandbox();
    let (first, chart) = (publish(&sandbox, "old"), publish(&sandbox, "new"));
    assert_ne!(first.digest, chart.digest);
    assert_eq!(pull(&sandbox, &chart, &[]), from_both(&chart));
    let install = sandbox.helm(&["install", "note", "note", "--repo", &chart.repository]);
    assert!(install.status.success(), "{install:?}");
    assert_eq!(sandbox.kube_get("/api/v1/namespaces/default/configmaps/note").unwrap()["data"]["text"], "new");
    assert!(sandbox.kube_calls().is_empty());
}

#[test]
fn the_registry_goes_down_and_asks_for_a_login() {
    let sandbox = sandbox();
    let chart = publish(&sandbox, "text");
    sandbox.set_registry_up(false);
    assert_eq!(pull(&sandbox, &chart, &[]), [None, None]);
    assert!(sandbox.registry_requests() >= 2);

    sandbox.set_registry_up(true);
    sandbox.require_registry_login("user", "right");
    assert_eq!(pull(&sandbox, &chart, &["--username=user", "--password=wrong"]), [None, None]);
    assert_eq!(pull(&sandbox, &chart, &["--username=user", "--password=right"]), from_both(&chart));
}

#[test]
fn a_reset_forgets_charts_logins_and_caches() {
    let sandbox = sandbox();
    let chart = publish(&sandbox, "text");
    assert!(sandbox.helm(&["repo", "add", "ours", &chart.repository]).status.success());
    let script = r#"touch "$FITOUT_CACHE_DIR/entry" && "$FITOUT_HELM" repo list"#;
    let lists_repositories = || sandbox.command("sh").args(["-c", script]).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&lists_repositories()).contains("ours"));
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().count();
    assert_eq!(entries(sandbox.cache_dir()), 1);
    sandbox.require_registry_login("user", "password");
    sandbox.set_registry_up(false);

    sandbox.reset();
    assert_eq!((sandbox.registry_requests(), entries(sandbox.cache_dir())), (0, 0));
    assert!(!String::from_utf8_lossy(&lists_repositories()).contains("ours"));
    assert_eq!(pull(&sandbox, &chart, &[]), [None, None]);
    let chart = publish(&sandbox, "text");
    assert_eq!(pull(&sandbox, &chart, &[]), from_both(&chart));
}
