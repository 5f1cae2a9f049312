//! What the AWS CLI takes from a profile either works, or gets a message that says what to do.

use fitout_sandbox::{ACCOUNT, Fault};
use serde_json::json;

use super::role;
use crate::harness::{Run, World, stack};

/// Plans as the profile `work`.
fn plan_with(world: &World, config: &str, variables: &[(&str, &str)]) -> Run {
    std::fs::write(world.dir().join("config"), config).unwrap();
    let mut plan = world.fitout("plan");
    plan.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    plan.env("AWS_CONFIG_FILE", "config").env("AWS_PROFILE", "work").envs(variables.iter().copied());
    plan.output().unwrap().into()
}

const KEYS: &str = "aws_access_key_id = SANDBOXADMIN\naws_secret_access_key = sandbox";
const EXPORT: &str = "aws configure export-credentials --profile 'work' --format env";

#[test]
fn a_profile_that_needs_the_cli_gets_the_command_that_exports_its_keys() {
    let world = World::new(&stack(""));
    let assuming = format!("[profile work]\nrole_arn = arn:aws:iam::{ACCOUNT}:role/admin\nsource_profile = base");
    world.inject(Fault::deny().on("sts", "AssumeRole"));
    let mfa = format!("{assuming}\nmfa_serial = arn:aws:iam::{ACCOUNT}:mfa/me\n[profile base]\n{KEYS}");
    let run = plan_with(&world, &mfa, &[]).exits(1).says("asks for no MFA code").says(EXPORT);
    assert!(!run.stderr.contains("sso login"), "{}", run.stderr);

    let session = format!("login_session = arn:aws:iam::{ACCOUNT}:user/me");
    for config in [format!("[profile work]\n{session}"), format!("{assuming}\n[profile base]\n{session}")] {
        let run = plan_with(&world, &config, &[]).exits(1).says("`aws login`").says(EXPORT);
        assert!(!run.stderr.contains("feature"), "{}", run.stderr);
        // What the message advises outranks the profile.
        let exported = [("AWS_ACCESS_KEY_ID", "SANDBOXADMIN"), ("AWS_SECRET_ACCESS_KEY", "sandbox")];
        plan_with(&world, &config, &exported).exits(0);
    }
    // No stack's policy has this, as it is the profile that assumes the role.
    world.take_permissions();
}

#[test]
fn a_credential_process_that_fails_is_named_as_the_cause() {
    let world = World::new(&stack(""));
    let run = plan_with(&world, "[profile work]\ncredential_process = false", &[]).exits(1);
    let run = run.says("Run the credential_process of the profile work by hand");
    assert!(!run.stderr.contains("sso login"), "{}", run.stderr);
}

#[test]
fn a_session_with_tags_is_told_to_allow_tagging() {
    let world = World::new(&stack(""));
    let trust = json!([{ "Effect": "Allow", "Principal": { "AWS": "*" }, "Action": "sts:AssumeRole" }]);
    let arn = role(&world, "deployer", trust, &[]);
    let said = format!("User: pod is not authorized to perform: sts:TagSession on resource: {arn}");
    world.inject(Fault::error(403, "AccessDenied", &said).on("sts", "AssumeRole"));
    world.run(&format!("plan --role-arn {arn}")).exits(1).says("allow sts:TagSession beside sts:AssumeRole");
}

/// The sandbox's apiserver stands in for a host whose certificate is from a private authority. It is not AWS, so
/// getting its answer shows that the handshake passed.
#[test]
fn a_ca_bundle_is_taken_from_the_environment_or_the_profile() {
    let world = World::new(&stack(""));
    let authority = "{{index (index .clusters 0).cluster \"certificate-authority-data\" | base64decode}}";
    let authority = world.kubectl(&["config", "view", "--raw", "--flatten", "-o", &format!("go-template={authority}")]);
    let junk = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    std::fs::write(world.dir().join("good.pem"), format!("{junk}{authority}")).unwrap();
    std::fs::write(world.dir().join("junk.pem"), junk).unwrap();
    let plan = |setting: &str, variable: &str| {
        let variables = [("AWS_ENDPOINT_URL", world.kubernetes_url()), ("AWS_CA_BUNDLE", variable)];
        plan_with(&world, &format!("[profile work]\n{KEYS}\n{setting}"), &variables).exits(1)
    };
    plan("", "").says("invalid peer certificate").says("AWS_CA_BUNDLE");
    plan("ca_bundle = good.pem", "").says("the reply was HTTP 40");
    plan("ca_bundle = junk.pem", "good.pem").says("the reply was HTTP 40");
    plan("ca_bundle = junk.pem", "").says("ca_bundle names junk.pem").says("it holds no certificate");
    plan("", "gone.pem").says("AWS_CA_BUNDLE names gone.pem").says("No such file");
}
