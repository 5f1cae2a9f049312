//! What an AWS profile may say that the SDK does not act on.

use aws_config::profile::{Profile, ProfileSet};

use crate::errors::{TRUST_THE_PROXY, UNTRUSTED};

/// `None` for files that cannot be parsed, which the SDK reports when it needs them.
async fn load() -> Option<ProfileSet> {
    aws_config::profile::load(&Default::default(), &Default::default(), &Default::default(), None).await.ok()
}

/// A setting of the selected profile.
pub async fn setting(key: &str) -> Option<String> {
    load().await?.get(key).filter(|value| !value.is_empty()).map(Into::into)
}

/// The selected profile, then those that it takes its credentials from.
fn chain(profiles: &ProfileSet) -> impl Iterator<Item = &Profile> {
    let selected = profiles.get_profile(profiles.selected_profile());
    // A profile may name itself.
    std::iter::successors(selected, |profile| profiles.get_profile(profile.get("source_profile")?))
        .take(profiles.profiles().count())
}

/// The message for credentials that failed to load with this cause.
pub async fn explain(cause: &str) -> String {
    let failed = format!("the AWS credentials could not be loaded: {cause}");
    if cause.contains(UNTRUSTED) {
        return format!("{failed}. {TRUST_THE_PROXY}");
    }
    let profiles = load().await.unwrap_or_default();
    let with = |key: &str| chain(&profiles).find(|profile| profile.get(key).is_some()).map(Profile::name);
    let selected = profiles.selected_profile().replace('\'', r"'\''");
    let export = format!("aws configure export-credentials --profile '{selected}'");
    let instead = format!("Let the AWS CLI do that: `eval \"$({export} --format env)\"`");
    match (with("login_session"), with("mfa_serial"), with("credential_process")) {
        // The SDK's own words for this are about a cargo feature.
        (Some(name), ..) if cause.contains("credentials-login") => format!(
            "the AWS profile {name} signs in with `aws login`, whose session fitout cannot read. {instead}. Those keys \
             last minutes, so for a long run use another profile with `credential_process = {export} --format process`"
        ),
        (_, Some(name), _) => {
            format!("{failed}. The profile {name} has mfa_serial, and fitout asks for no MFA code. {instead}")
        }
        (.., Some(name)) => {
            format!("{failed}. Run the credential_process of the profile {name} by hand, and see what it needs")
        }
        _ => format!("{failed}. Sign in again (`aws sso login`), or correct the profile that AWS_PROFILE names"),
    }
}
