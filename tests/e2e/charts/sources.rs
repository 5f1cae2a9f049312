//! Where charts come from, and what happens when they do not.

use super::*;
use crate::harness::Run;

fn remote(source: &str) -> String {
    stack(&format!("charts: {{app: {{{source}, version: 1.0.0, namespace: shop, createNamespace: true}}}}"))
}

#[test]
fn a_chart_is_fetched_once_with_the_users_login_and_held_to_its_digest() {
    let world = World::new("");
    let chart = world.publish_chart(write_chart(&world, "1.0.0", &[SETTINGS]));
    world.require_registry_login("me", "my-password");
    let host = chart.oci.trim_start_matches("oci://").split('/').next().unwrap();
    let cases = [
        (format!("chart: '{}'", chart.oci), vec!["registry", "login", host, "--plain-http"]),
        (format!("chart: app, repository: '{}'", chart.repository), vec!["repo", "add", "ours", &chart.repository]),
    ];
    for (source, login) in cases {
        world.write(&remote(&format!("{source}, digest: 'sha256:{}'", "0".repeat(64))));
        world.run("plan").exits(1).says("cannot fetch version 1.0.0");
        assert!(world.helm(&[&login[..], &["--username=me", "--password=my-password"]].concat()).status.success());
        world.run("plan").exits(1).says(&format!("the chart has the digest {}", chart.digest));
        world.write(&remote(&format!("{source}, digest: '{}'", chart.digest)));
        world.run("apply --yes").exits(0);
        let requests = world.registry_requests();
        world.assert_at_rest();
        assert_eq!(world.registry_requests(), requests);
    }
    assert!(!contents(world.cache_dir()).contains("my-password"));
}

#[test]
fn a_chart_that_cannot_be_had_is_never_an_empty_one() {
    let other = "manifests: {other: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}]}}";
    let world = with_chart(&format!("{APP}\n{other}"), &[SETTINGS]);
    world.run("apply --yes").exits(0);
    world.clear_calls();
    let without_helm = |args: &str| Run::from(world.fitout(args).env("FITOUT_HELM", "/no/helm").output().unwrap());
    without_helm("apply --yes").exits(1).says("Install helm 3 or 4");
    for (template, cause) in [("{{ fail \"no luck\" }}", "no luck"), ("# nothing", "renders no object")] {
        write_chart(&world, "1.0.0", &[template]);
        world.run("apply --yes").exits(1).says(cause);
    }
    assert_eq!(written(&world), [""; 0]);
    world.kubectl(&["delete", "configmap", "other"]);
    world.run("repair").exits(1);
    assert_eq!(written(&world), ["patch configmaps other"]);

    without_helm("validate").exits(0);
    without_helm("destroy --yes").exits(0);
    assert!(get(&world, "configmap", "settings").is_null());
    world.write(&stack(other));
    without_helm("apply --yes").exits(0);
}

#[test]
fn a_damaged_cache_is_filled_again_and_helm_needs_none_of_its_own() {
    let world = World::new("");
    let chart = world.publish_chart(write_chart(&world, "1.0.0", &[SETTINGS]));
    world.write(&remote(&format!("chart: app, repository: '{}'", chart.repository)));
    Run::from(world.fitout("apply --yes").env("HELM_CACHE_HOME", "/dev/null/helm").output().unwrap()).exits(0);
    for folder in ["archives", "renders"] {
        for entry in std::fs::read_dir(world.cache_dir().join("charts").join(folder)).unwrap() {
            std::fs::write(entry.unwrap().path(), "{}").unwrap();
        }
    }
    world.assert_at_rest();
}
