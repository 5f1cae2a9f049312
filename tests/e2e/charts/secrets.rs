//! Values that must reach no output or disk, and those that a chart makes up.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::harness::Run;

const PASSWORD: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: '{{ .Values.password }}'}}";
const CERTIFICATE: &str = r#"
{{- $ca := genCA "ca" 30 }}
{{- $own := genSignedCert "web" nil (list "web.shop.svc") 30 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {ca.crt: {{ $ca.Cert | b64enc }}, tls.crt: {{ $own.Cert | b64enc }}, tls.key: {{ $own.Key | b64enc }} }
"#;

pub fn value(world: &World, secret: &str, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(get(world, "secret", secret)["data"][key].as_str().unwrap()).unwrap())
        .unwrap()
}

#[track_caller]
fn assert_untold(world: &World, runs: &[Run], secrets: &[&str]) {
    let told = runs.iter().map(|run| format!("{}{}", run.stdout, run.stderr)).collect::<String>()
        + &contents(world.cache_dir());
    for secret in secrets {
        assert!(!told.contains(secret) && !told.contains(&BASE64_STANDARD.encode(secret)), "{secret} is told");
    }
}

#[test]
fn a_secret_is_kept_right_and_never_told_and_a_pass_at_rest_starts_no_helm() {
    let world = with_chart(&APP.replace("colour: red", "password: first-secret"), &[PASSWORD]);
    let log = world.dir().join("runs.log");
    let helm = wrap_helm(&world, &format!("echo \"$AWS_ACCESS_KEY_ID\" >> {}", log.display()));
    let run = |args: &str| {
        Run::from(world.fitout(&format!("{args} --log-level trace")).env("FITOUT_HELM", &helm).output().unwrap())
    };
    let mut runs =
        vec![run("plan --show-objects --show-sensitive").exits(0), run("render").exits(0), run("apply --yes").exits(0)];
    assert_eq!(value(&world, "db", "password"), "first-secret");
    assert_eq!(std::fs::read_to_string(&log).unwrap().trim(), "", "a render had credentials");
    std::fs::remove_file(&log).unwrap();
    runs.extend([run("plan --detailed-exitcode").exits(0), run("repair").exits(0), run("status").exits(0)]);
    assert!(!log.exists(), "helm ran at rest");

    kubectl(&world, r#"patch secret db -p {"stringData":{"password":"by-hand-secret","added":"stays-secret"}}"#);
    runs.extend([run("plan --show-sensitive").exits(0).says("data.password"), run("repair -o json").exits(0)]);
    assert_eq!([value(&world, "db", "password"), value(&world, "db", "added")], ["first-secret", "stays-secret"]);
    world.edit("first-secret", "second-secret");
    runs.extend([run("plan -o markdown").exits(0).says("data.password"), run("apply --yes").exits(0)]);
    assert_eq!(value(&world, "db", "password"), "second-secret");
    world.assert_at_rest();
    assert_untold(&world, &runs, &["first-secret", "second-secret", "by-hand-secret", "stays-secret"]);
}

#[test]
fn a_secret_of_the_file_changes_with_it_and_its_mark_does_not() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: first-secret}}";
    let world = World::applied(&stack(&format!(
        "namespaces: {{shop: {{}}}}\nmanifests: {{a: {{namespace: shop, objects: [{secret}]}}}}"
    )));
    let marks = || get(&world, "secret", "db")["metadata"]["annotations"].take();
    let before = marks();
    world.edit("first-secret", "second-secret");
    let runs = ["render", "render --stack", "plan -o json --show-sensitive", "apply --yes"]
        .map(|args| world.run(args).exits(0));
    assert_eq!((value(&world, "db", "password"), marks()), ("second-secret".into(), before));
    assert_untold(&world, &runs, &["first-secret", "second-secret"]);
    world.assert_at_rest();
}

#[test]
fn a_generated_certificate_is_refused_or_else_kept_through_any_loss() {
    let documents = [CERTIFICATE, &webhook("{{ $ca.Cert | b64enc }}"), DEPLOYMENT, SETTINGS, CRD, OCTOPUS];
    let world = with_chart(&format!("{NODES}\n{APP}"), &documents);
    let refusal = world.run("apply --yes").exits(1).says("Secret/shop/tls data.tls.key");
    let mut runs = vec![refusal.says("webhooks[guard.example.com].clientConfig.caBundle").says("keepGenerated")];
    world.assert_no_writes();
    world.edit("values:", "keepGenerated: true, values:");
    runs.push(world.run("apply --yes").exits(0));
    let state = || {
        let ca_bundle =
            get(&world, "validatingwebhookconfiguration", "guard")["webhooks"][0]["clientConfig"]["caBundle"].take();
        (get(&world, "secret", "tls")["data"].take(), ca_bundle)
    };
    let first = state();
    assert_eq!(first.0["ca.crt"], first.1);
    for lost in ["secret/tls validatingwebhookconfiguration/guard", "secret/fitout-generated-app"] {
        kubectl(&world, &format!("delete {lost}"));
        runs.extend([world.run("plan --show-objects").exits(0), world.run("repair").exits(0)]);
        assert_eq!(state(), first);
    }
    world.edit("red", "blue");
    runs.push(world.run("apply --yes").exits(0));
    assert_eq!(state(), first);
    world.assert_at_rest();
    assert_untold(&world, &runs, &[&value(&world, "tls", "tls.key"), &first.1.as_str().unwrap()[..200]]);

    kubectl(&world, "delete secret/tls secret/fitout-generated-app");
    world.run("repair").exits(0);
    let second = state();
    assert!(second.1 != first.1 && second.0["ca.crt"] == second.1);
}

#[test]
fn a_timestamp_is_noticed_and_can_be_ignored() {
    let stamped = "{apiVersion: v1, kind: ConfigMap, metadata: {name: built}, data: {at: '{{ now | unixEpoch }}'}}";
    let world = with_chart(APP, &[stamped]);
    world.run("plan").exits(1).says("ConfigMap/shop/built data.at");
    world.write(&stack(&format!("{APP}\nignore: [{{resource: ConfigMap/shop/built, fields: [data.at]}}]")));
    world.run("apply --yes").exits(0);
    assert!(get(&world, "configmap", "built")["data"]["at"].as_str().unwrap().parse::<u64>().is_ok());
    world.assert_at_rest();
}
