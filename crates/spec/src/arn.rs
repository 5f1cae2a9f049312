//! Amazon Resource Names, taken apart in one place.

use std::fmt;

/// The parts of `arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arn<'a> {
    /// Such as `aws` or `aws-cn`.
    pub partition: &'a str,
    /// Such as `iam`.
    pub service: &'a str,
    /// Empty for a global service.
    pub region: &'a str,
    /// `aws` for what AWS itself publishes.
    pub account: &'a str,
    /// All the rest, such as `role/team/web`.
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    /// `None` for a bare name or id.
    pub fn parse(text: &'a str) -> Option<Self> {
        let parts: Vec<_> = text.splitn(6, ':').collect();
        let ["arn", partition, service, region, account, resource] = parts[..] else { return None };
        Some(Self { partition, service, region, account, resource })
    }

    /// The account in this text, if it is an ARN.
    pub fn account_in(text: &'a str) -> Option<&'a str> {
        Some(Self::parse(text)?.account)
    }

    /// What follows the last slash: a role's name without its path. A bare name stays as it is.
    pub fn name_in(text: &str) -> &str {
        text.rsplit('/').next().unwrap_or(text)
    }

    /// The path and name of the role that this text names, without the leading slash.
    pub fn role_in(text: &'a str) -> Option<&'a str> {
        Self::parse(text)?.resource.strip_prefix("role/")
    }

    /// For a session's ARN, the name of the role that was assumed. STS leaves its path out.
    pub fn assumed_role(self) -> Option<&'a str> {
        self.resource.strip_prefix("assumed-role/")?.split('/').next()
    }
}

impl fmt::Display for Arn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { partition, service, region, account, resource } = self;
        write!(f, "arn:{partition}:{service}:{region}:{account}:{resource}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_keeps_its_colons_and_prints_as_it_was_read() {
        let text = "arn:aws:logs:eu-west-1:111122223333:log-group:a:*";
        let arn = Arn::parse(text).unwrap();
        assert_eq!((arn.region, arn.account, arn.resource), ("eu-west-1", "111122223333", "log-group:a:*"));
        assert_eq!(arn.to_string(), text);
        assert_eq!(["alias/key", "arn:aws:iam"].map(Arn::parse), [None, None]);
    }

    #[test]
    fn a_role_is_told_from_a_session_and_a_user() {
        let [role, session, user] = ["role/team/web", "assumed-role/web/ci", "user/role/web"]
            .map(|resource| format!("arn:aws:iam::111122223333:{resource}"));
        let texts = [&*role, &session, &user];
        assert_eq!(texts.map(Arn::role_in), [Some("team/web"), None, None]);
        assert_eq!(texts.map(|text| Arn::parse(text)?.assumed_role()), [None, Some("web"), None]);
    }
}
