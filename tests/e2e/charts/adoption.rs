//! Taking over a Helm release.

use super::*;

const LOGIN: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login},
  stringData: {user: '{{ .Values.admin }}', token: '{{ randAlphaNum 20 }}'}}";
const HOOK: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}}";

const BALANCER: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: LoadBalancer, ports: [{port: 80}]}}";

fn installed(extra: &[&str]) -> World {
    let world = with_chart(NODES, &[SETTINGS, DEPLOYMENT, LOGIN, HOOK, BALANCER]);
    world.run("apply --yes").exits(0);
    let chart = world.dir().join("app");
    let install = [
        "install",
        "app",
        chart.to_str().unwrap(),
        "-n",
        "shop",
        "--create-namespace",
        "--set=colour=red,admin=secret-admin",
    ];
    let output = world.helm(&[&install, extra].concat());
    assert!(output.status.success(), "{output:?}");
    world.write(&stack(&format!(
        "{NODES}\n{}",
        APP.replace("values: {", "keepGenerated: true, values: {admin: secret-admin, ")
    )));
    world.clear_calls();
    world
}

#[test]
fn a_release_is_adopted_in_place_as_either_helm_leaves_it() {
    for apply_mode in ["--server-side=true", "--server-side=false"] {
        let world = installed(&[apply_mode]);
        let state = || (get(&world, "deployment", "web")["spec"].take(), get(&world, "secret", "login")["data"].take());
        let before = state();
        world.run("apply --yes").exits(1).says("conflict: the release shop/app");
        world.assert_no_writes();
        world.run("apply --yes --adopt --allow safe").exits(0);
        assert_eq!(state(), before);
        assert!(written(&world).iter().all(|it| !it.ends_with(" hook")));
        assert!(!world.helm(&["uninstall", "app", "-n", "shop"]).status.success());
        world.assert_at_rest();

        world.edit("red", "blue");
        world.run("apply --yes").exits(0);
        assert_in_order(&written(&world), &["configmaps hook", "configmaps settings"]);
        world.run("destroy --yes").exits(0);
        assert!(get(&world, "deployment", "web").is_null() && !get(&world, "namespace", "shop").is_null());
    }
}

#[test]
fn another_version_is_adopted_as_an_upgrade_and_import_leaves_secrets_out() {
    let world = installed(&[]);
    write_chart(&world, "2.0.0", &[SETTINGS, LOGIN, HOOK, BALANCER]);
    let plan = world.run("plan --adopt").exits(0).says("Chart/app  adopt (disruptive)");
    plan.says("left over as they are: Deployment web, Service web").says("pre-upgrade");

    let import = world.run("import cluster demo --region us-east-1 --stack other").exits(0);
    let import =
        import.says("colour: red").says("version: \"1.0.0\"").says("values.admin of the Helm release shop/app");
    assert!(!import.stdout.contains("secret-admin") && !import.stderr.contains("secret-admin"));
    write_file(&world, "imported.yaml", &import.stdout);
    world.run("plan --adopt -f imported.yaml").exits(1).says("Fill it in");
}
