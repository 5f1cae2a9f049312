//! `${{ … }}`, and the commands that show what it gives.

use super::*;

#[test]
fn one_apply_makes_a_file_system_and_all_that_names_it() {
    let keys = "vars: {colour: green}
fileSystems: {shared: {}}
roles:
  backup:
    trust: [{Effect: Allow, Action: 'sts:AssumeRole', Principal: {Service: backup.amazonaws.com}}]
    policyFile: policy.json
charts:
  app: {chart: app, namespace: shop, createNamespace: true, values: {colour: '${{ vars.colour }} ${{ FileSystem/shared.id }}'}}
manifests:
  ids:
    namespace: shop
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: ids}, data: {vpc: '${{ cluster.vpcId }}', role: '${{ IamRole/backup.arn }}'}}
      - {apiVersion: v1, kind: Secret, metadata: {name: ids}, stringData: {id: '${{ FileSystem/shared.id }}'}}";
    let encoded =
        "{apiVersion: v1, kind: Secret, metadata: {name: encoded}, data: {a: {{ .Values.colour | b64enc }} }}";
    let world = with_chart("", &[SETTINGS, encoded]);
    let policy = r#"{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "elasticfilesystem:Backup", "Resource": "${{ FileSystem/shared.arn }}"}]}"#;
    write_file(&world, "policy.json", policy);
    world.write(&v2(keys));
    let plan = world.run("plan --show-objects").exits(0).says("green (known after apply)");
    assert!(!plan.stdout.contains("f17007"), "{}", plan.stdout);
    world.run("output FileSystem/shared.id").exits(1).says("does not exist yet");
    world.run("apply --yes").exits(0);

    let output = |name: &str| world.run(&format!("output {name}")).exits(0).stdout.trim_end().to_owned();
    let id = output("FileSystem/shared.id");
    assert_eq!(get(&world, "configmap", "settings")["data"]["colour"], format!("green {id}"));
    assert_eq!(
        (secrets::value(&world, "ids", "id"), secrets::value(&world, "encoded", "a")),
        (id.clone(), format!("green {id}"))
    );
    let ids = serde_json::json!({"vpc": output("cluster.vpcId"), "role": output("IamRole/backup.arn")});
    assert_eq!(get(&world, "configmap", "ids")["data"], ids);
    let role = serde_json::json!({"RoleName": output("IamRole/backup.name")});
    let name = world.aws("iam", "ListRolePolicies", role.clone())["PolicyNames"][0].take();
    let document =
        world.aws("iam", "GetRolePolicy", serde_json::json!({"RoleName": role["RoleName"], "PolicyName": name}));
    assert!(document.to_string().contains(&output("FileSystem/shared.arn")), "{document}");
    world.run("output").exits(0).says(&format!("FileSystem/shared.id = {id}"));
    world.run("output FileSystem/shared.size").exits(1).says("it has arn, dnsName, id");
    world.assert_at_rest();
}

#[test]
fn an_unknown_name_or_a_circle_is_a_located_error_and_the_stack_can_be_printed_whole() {
    let map = |name: &str| format!("objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}]");
    let trusts = |other: &str| {
        format!(
            "{{trust: [{{Effect: Allow, Action: 'sts:AssumeRole', Principal: {{AWS: '${{{{ IamRole/{other}.arn }}}}'}}}}]}}"
        )
    };
    let cases = [
        (format!("roles: {{a: {}}}", trusts("aa")), "did you mean IamRole/a?"),
        (format!("roles: {{a: {}, b: {}}}", trusts("b"), trusts("a")), "in a circle"),
        (
            format!(
                "manifests: {{a: {{dependsOn: [Manifests/b], {}}}, b: {{dependsOn: [Manifests/a], {}}}}}",
                map("a"),
                map("b")
            ),
            "in a circle",
        ),
        (format!("manifests: {{a: {{dependsOn: [Manifests/a], {}}}}}", map("a")), "in a circle"),
        (format!("manifests: {{a: {{dependsOn: [Chart/none], {}}}}}", map("a")), "Chart/none is not in this stack"),
        (format!("manifests: {{a: {{{}}}, b: {{{}}}}}", map("a"), map("a")), "is also made by `manifests.a`"),
    ];
    let world = World::new("");
    for (keys, message) in cases {
        world.write(&v2(&keys));
        world.run("validate").exits(1).says("fitout.yaml:3:").says(message);
    }
    write_file(
        &world,
        "base.yaml",
        &v2(
            "vars: {team: a}\ntags: {Team: '${{ vars.team }}', Vpc: '${{ cluster.vpcId }}'}\nnamespaces: {a: {annotations: {text: '$${{ x }}'}}}",
        ),
    );
    world.write("extends: base.yaml\nvars: {team: b}\n");
    let printed =
        world.run("render --stack").exits(0).says("Team: b").says("${{ cluster.vpcId }}").says("$${{ x }}").stdout;
    world.write(&printed);
    assert_eq!(world.run("render --stack").exits(0).stdout, printed);
}
