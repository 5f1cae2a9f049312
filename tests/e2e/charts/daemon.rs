//! Charts under `fitout run`.

use fitout_sandbox::wait_until;

use super::*;
use crate::daemon::running::Daemon;

#[test]
fn the_daemon_installs_a_chart_and_repairs_it_by_watch_while_the_registry_is_down() {
    let hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: prepare, annotations: {helm.sh/hook: pre-install}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: fixed}}";
    let world = World::applied(&stack(NODES));
    let chart = world.publish_chart(write_chart(&world, "1.0.0", &[hook, SETTINGS, CRD, OCTOPUS, secret]));
    let entry = APP.replace("chart: app", &format!("chart: '{}', version: 1.0.0", chart.oci));
    world.write(&stack(&format!("{NODES}\n{entry}")));
    let mut daemon = Daemon::start(&world, "");
    wait_until("the chart is installed", || !get(&world, "configmap", "settings").is_null());
    daemon.until_resource("Chart/app", "synced");
    for restart in [true, false] {
        for (kind, name) in [("configmap", "settings"), ("octopi", "otto"), ("secret", "db")] {
            kubectl(&world, &format!("delete {kind} {name} --wait=false"));
            wait_until(&format!("{name} is back"), || !get(&world, kind, name).is_null());
        }
        world.set_registry_up(false);
        daemon.stop();
        if restart {
            daemon = Daemon::start(&world, "");
            daemon.until_resource("Chart/app", "synced");
        }
    }
    let watches = world.kube_calls().into_iter().filter(|call| call.verb == "watch");
    assert!(watches.clone().all(|call| call.uri.contains("labelSelector=fitout")));
    assert!(watches.clone().all(|call| call.resource != "services") && watches.count() > 0);
    assert_at_rest_unattended(&world);
}

#[test]
fn the_daemon_follows_a_folder_of_manifests_and_heeds_a_pause_on_the_whole() {
    let world = World::new(&stack("namespaces: {shop: {}}\nmanifests: {maps: {path: maps, namespace: shop}}"));
    let map = |name: &str| {
        write_file(
            &world,
            &format!("maps/{name}.yaml"),
            &format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"),
        )
    };
    map("one");
    let mut daemon = Daemon::start(&world, "");
    daemon.until_resource("ConfigMap/shop/one", "synced");
    map("two");
    daemon.until_resource("ConfigMap/shop/two", "synced");
    world.run("pause Manifests/maps").exits(0);
    kubectl(&world, "delete configmap one");
    daemon.until_resource("ConfigMap/shop/one", "held");
    daemon.stop();
}
