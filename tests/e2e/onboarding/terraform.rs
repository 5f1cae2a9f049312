//! `import cluster` and `plan --adopt` name all that a former owner must not delete.

use std::collections::BTreeSet;
use std::fs::File;

use fitout_sandbox::{ACCOUNT, Cluster, Fault};
use serde_json::{Value, json};

use super::{node_group, node_role, role};
use crate::harness::{Run, World, stack};

const SECRET: &str = "hunter2";

/// Makes things as Terraform would, and notes each as `terraform show -json` does.
struct Made<'a> {
    world: &'a World,
    resources: Vec<Value>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

impl Made<'_> {
    fn note(&mut self, address: &str, mut values: Value) {
        values["description"] = SECRET.into();
        self.resources.push(json!({ "address": address, "mode": "managed", "values": values }));
    }

    fn group(&self, name: &str) -> String {
        let vpc = self.world.network(&Cluster::demo()).vpc;
        let request = json!({ "GroupName": name, "Description": name, "VpcId": vpc });
        let id = text(&self.world.aws("ec2", "CreateSecurityGroup", request)["GroupId"]);
        let rule =
            json!({ "IpProtocol": "tcp", "FromPort": 2049, "ToPort": 2049, "IpRanges": [{ "CidrIp": "10.0.0.0/16" }] });
        self.world.aws("ec2", "AuthorizeSecurityGroupIngress", json!({ "GroupId": id, "IpPermissions": [rule] }));
        id
    }

    fn nodes(&mut self) {
        let (world, group) = (self.world, self.group("nodes"));
        let arn = node_role(world, "workers");
        let statement = json!({ "Effect": "Allow", "Action": "logs:PutLogEvents", "Resource": "*" });
        let document = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
        world.aws(
            "iam",
            "PutRolePolicy",
            json!({ "RoleName": "workers", "PolicyName": "logs", "PolicyDocument": document }),
        );
        let policy = world.aws("iam", "CreatePolicy", json!({ "PolicyName": "own", "PolicyDocument": document }));
        let policy = text(&policy["Policy"]["Arn"]);
        world.aws("iam", "AttachRolePolicy", json!({ "RoleName": "workers", "PolicyArn": policy }));
        let request = json!({ "LaunchTemplateName": "main", "LaunchTemplateData": { "SecurityGroupIds": [group] } });
        let template = world.aws("ec2", "CreateLaunchTemplate", request)["LaunchTemplate"]["LaunchTemplateId"].take();
        node_group(world, "main", &arn, json!({ "launchTemplate": { "id": template, "version": "1" } }));

        self.note("aws_eks_cluster.this", json!({ "id": "demo" }));
        self.note("aws_eks_node_group.main", json!({ "id": "demo:main" }));
        self.note("aws_iam_role.node", json!({ "id": "workers", "arn": arn }));
        self.note("aws_iam_role_policy.logs", json!({ "role": "workers" }));
        self.note("aws_iam_policy.own[0]", json!({ "id": policy }));
        self.note(r#"aws_iam_role_policy_attachment.all["workers"]"#, json!({ "role": "workers" }));
        self.note(r#"aws_iam_role_policy_attachment.all["ci"]"#, json!({ "role": "ci" }));
        self.note("aws_launch_template.main", json!({ "id": template, "user_data": SECRET }));
        self.note("aws_security_group.nodes", json!({ "id": group }));
    }

    fn storage(&mut self) {
        let (world, group) = (self.world, self.group("nfs"));
        let id = world.aws("efs", "CreateFileSystem", json!({ "CreationToken": "shared" }))["FileSystemId"].take();
        world.settle();
        for (at, subnet) in world.network(&Cluster::demo()).private_subnets.iter().enumerate() {
            let request = json!({ "FileSystemId": id, "SubnetId": subnet, "SecurityGroups": [group] });
            let target = world.aws("efs", "CreateMountTarget", request)["MountTargetId"].take();
            self.note(&format!("aws_efs_mount_target.shared[{at}]"), json!({ "id": target }));
        }
        world.apply(&format!(
            "apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {{name: efs, annotations: {{meta.helm.sh/release-name: classes, meta.helm.sh/release-namespace: default}}}}
provisioner: efs.csi.aws.com
parameters: {{provisioningMode: efs-ap, fileSystemId: {id}, directoryPerms: '700'}}"
        ));
        self.note("aws_efs_file_system.shared", json!({ "id": id }));
        self.note("module.nfs[0].aws_security_group.this", json!({ "id": group }));
        self.note("module.nfs[0].aws_security_group_rule.this[0]", json!({ "security_group_id": group }));
        self.note("helm_release.classes", json!({ "name": "classes", "namespace": "default", "values": [SECRET] }));
        self.note("helm_release.shop", json!({ "name": "shop", "namespace": "default" }));
    }

    fn identities(&mut self) {
        let world = self.world;
        let cluster = world.aws("eks", "DescribeCluster", json!({ "name": "demo" }));
        let url = text(&cluster["cluster"]["identity"]["oidc"]["issuer"]);
        let request = json!({ "Url": url, "ClientIDList": ["sts.amazonaws.com"] });
        let provider = world.aws("iam", "CreateOpenIDConnectProvider", request)["OpenIDConnectProviderArn"].take();
        let subject = format!("{}:sub", url.trim_start_matches("https://"));
        let irsa = json!([{
            "Effect": "Allow",
            "Principal": { "Federated": provider },
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": { "StringEquals": { subject: "system:serviceaccount:default:app" } },
        }]);
        let arn = role(world, "app", irsa, &[]);
        world.kubectl(&["create", "serviceaccount", "app"]);
        world.kubectl(&["annotate", "serviceaccount", "app", &format!("eks.amazonaws.com/role-arn={arn}")]);
        world.aws("eks", "CreateAddon", json!({ "clusterName": "demo", "addonName": "coredns" }));
        world.settle();
        self.note("aws_iam_openid_connect_provider.this", json!({ "id": provider }));
        self.note("aws_eks_addon.coredns", json!({ "id": "demo:coredns" }));
        self.note("kubernetes_secret.app", json!({ "metadata": [{ "name": "app" }], "data": { "key": SECRET } }));
    }

    fn save(self) {
        let (inside, root): (Vec<_>, Vec<_>) =
            self.resources.into_iter().partition(|it| text(&it["address"]).starts_with("module."));
        let root = json!({ "resources": root, "child_modules": [{ "resources": inside }] });
        let values = json!({ "outputs": { "password": { "value": SECRET } }, "root_module": root });
        let state = json!({ "format_version": "1.0", "values": values });
        std::fs::write(self.world.dir().join("state.json"), state.to_string()).unwrap();
    }
}

/// What the `removed` and `moved` blocks name.
fn released(run: &Run) -> Vec<&str> {
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET));
    run.stdout.lines().chain(run.stderr.lines()).filter_map(|line| line.strip_prefix("  from = ")).collect()
}

#[test]
fn all_that_an_imported_stack_needs_is_released_from_terraform_and_nothing_else() {
    let world = World::new("");
    let mut made = Made { world: &world, resources: Vec::new() };
    made.nodes();
    made.storage();
    made.identities();
    made.save();
    let wanted = [
        "aws_efs_file_system.shared",
        "aws_efs_mount_target.shared",
        "aws_eks_addon.coredns",
        "aws_eks_node_group.main",
        "aws_iam_openid_connect_provider.this",
        "aws_iam_policy.own",
        "aws_iam_role.node",
        "aws_iam_role_policy.logs",
        r#"aws_iam_role_policy_attachment.all["workers"]"#,
        "aws_iam_role_policy_attachment.fitout_all",
        "aws_launch_template.main",
        "aws_security_group.nodes",
        "helm_release.classes",
        "module.nfs",
    ];

    let import = world.run("import cluster demo --region us-east-1 --terraform-state state.json").exits(0);
    assert_eq!(released(&import), wanted);
    assert!(!import.stdout.contains("removed"), "{}", import.stdout);
    world.write(&import.stdout);

    let plain = world.run("plan --adopt -o json").exits(0).json();
    let things = plain["handover"]["resources"].as_array().unwrap();
    let listed: BTreeSet<_> =
        things.iter().map(|it| format!("{} {}", text(&it["relation"]), text(&it["type"]))).collect();
    let owned = "Addon FileSystem HelmRelease IamRole InlinePolicy MountTarget NodeGroup Object PolicyAttachment \
                 SecurityGroup SecurityGroupRule";
    let needed = "IamPolicy LaunchTemplate OidcProvider SecurityGroup SecurityGroupRule";
    let types =
        [("owns", owned), ("restsOn", needed)].map(|(how, all)| all.split(' ').map(move |it| format!("{how} {it}")));
    for line in types.into_iter().flatten() {
        assert!(listed.contains(&line), "{line} is not in {listed:#?}");
    }
    assert_eq!(plain["handover"]["terraformBlocks"], Value::Null);
    for command in ["plan --adopt", "plan --adopt -o markdown", "import cluster demo --region us-east-1"] {
        let run = things.iter().fold(world.run(command).exits(0), |run, thing| run.says(&text(&thing["id"])));
        assert!(!run.stdout.contains(" more"), "{}", run.stdout);
    }
    world.assert_no_writes();

    const PLAN: &str = "plan --adopt --terraform-state state.json";
    let plan = world.run(PLAN).exits(0).says("Not in this Terraform state").says("IamRole                 app");
    assert_eq!(released(&plan), wanted);
    world.run("apply --yes --adopt --allow safe").exits(0);
    let mut piped = world.fitout("plan --adopt --terraform-state - -o terraform --log-level trace");
    let blocks = Run::from(piped.stdin(File::open(world.dir().join("state.json")).unwrap()).output().unwrap()).exits(0);
    assert_eq!(released(&blocks), wanted);
    assert_eq!(blocks.stdout.matches("destroy = false").count(), wanted.len() - 1);
    let json = world.run(&format!("{PLAN} -o json")).exits(0);
    assert!(!json.stdout.contains(SECRET));
    assert_eq!(json.json()["handover"]["terraformBlocks"], blocks.stdout.trim_end());
    assert_eq!(world.run("plan -o json").exits(0).json()["handover"], Value::Null);

    world.inject(Fault::server_error().on("efs", "DescribeMountTargets"));
    let broken = world.run(&format!("{PLAN} -o terraform")).exits(1).says("cannot list what the stack owns");
    assert_eq!(broken.stdout, "");
}

#[test]
fn workloads_access_and_identities_are_found_by_the_ids_that_terraform_keeps() {
    let admin = format!("arn:aws:iam::{ACCOUNT}:role/admins");
    let world = World::new(&stack(&format!(
        "nodeGroups: {{main: {{instanceTypes: [m6i.large]}}}}
workloads: {{ebsCsi: {{namespace: storage}}}}
fileSystems: {{shared: {{accessPoints: {{web: {{path: /web, uid: 1000}}}}}}}}
addons: {{eks-pod-identity-agent: {{}}}}
serviceAccounts: {{default/jobs: {{identity: podIdentity}}}}
accessEntries: {{admins: {{principalArn: '{admin}'}}}}"
    )));
    node_role(&world, "admins");
    world.kubectl(&["create", "namespace", "storage"]);
    let outputs = world.run("apply --yes -o json").exits(0).json()["outputs"].take();
    let associations = world.aws("eks", "ListPodIdentityAssociations", json!({ "clusterName": "demo" }));
    let object = |name: &str, namespace: &str| json!({ "metadata": [{ "name": name, "namespace": namespace }] });
    let entry = |principal: &Value| json!({ "cluster_name": "demo", "principal_arn": principal });
    let association = json!({ "association_id": associations["associations"][0]["associationId"] });
    let leaving = [
        ("aws_efs_access_point.web", json!({ "id": outputs["AccessPoint/shared/web"]["id"] })),
        ("aws_eks_access_entry.admins", entry(&json!(admin))),
        ("aws_eks_access_entry.nodes", entry(&outputs["IamRole/nodes"]["arn"])),
        ("aws_eks_access_policy_association.admins", entry(&json!(admin))),
        ("aws_eks_pod_identity_association.jobs", association),
        ("kubernetes_csi_driver_v1.ebs", object("ebs.csi.aws.com", "")),
        ("kubernetes_daemonset.node", object("ebs-csi-node", "storage")),
        ("kubernetes_deployment.controller", object("ebs-csi-controller", "storage")),
        ("kubernetes_namespace.storage", object("storage", "")),
    ];
    let mut made = Made { world: &world, resources: Vec::new() };
    leaving.iter().for_each(|(address, values)| made.note(address, values.clone()));
    made.note("kubernetes_daemonset.elsewhere", object("ebs-csi-node", "kube-system"));
    made.save();
    let run = world.run("plan --adopt --terraform-state state.json -o terraform").exits(0);
    assert_eq!(released(&run), leaving.map(|(address, _)| address));
    run.says("# The stack rests on Object Namespace/storage");
}

#[test]
fn a_borrowed_role_is_listed_with_its_policies_or_with_a_warning_if_they_may_not_be_read() {
    let arn = format!("arn:aws:iam::{ACCOUNT}:role/theirs");
    let world = World::new(&stack(&format!("serviceAccounts: {{default/app: {{role: {{arn: '{arn}'}}}}}}")));
    node_role(&world, "theirs");
    world.run("plan --adopt").exits(0).says("rests on").says("theirs/arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy");
    world.inject(Fault::deny().on("iam", "ListAttachedRolePolicies"));
    world.run("plan --adopt").says("the list may lack the policies of the role theirs");
}

#[test]
fn a_state_that_cannot_be_used_is_refused_before_any_call() {
    let world = World::new(&stack(""));
    std::fs::write(world.dir().join("raw"), json!({ "version": 4, "lineage": SECRET }).to_string()).unwrap();
    for (args, problem) in [
        ("plan --adopt --terraform-state raw", "--terraform-state raw: it is a state file itself"),
        ("import cluster demo --terraform-state raw", "terraform show -json"),
        ("plan --adopt --terraform-state gone", "cannot read it"),
        ("plan --adopt --terraform-state - -f -", "cannot both be standard input"),
        ("plan --terraform-state raw", "--adopt"),
        ("plan --adopt -o terraform", "--terraform-state"),
    ] {
        let run = world.run(args).exits(1).says(problem);
        assert!(run.stdout.is_empty() && released(&run).is_empty());
    }
    assert!(world.calls().is_empty());
}
