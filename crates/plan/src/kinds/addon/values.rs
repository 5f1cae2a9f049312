//! An add-on's configuration values: which keys differ, and what that puts at risk. No value is ever shown here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::POD_IDENTITY_AGENT;
use crate::core::{Assessment, Difference, Shown};
use crate::live::Sensitive;

pub const FIELD: &str = "configurationValues";
/// How many keys a plan lists.
const LISTED: usize = 40;
/// Every pod's network, names, credentials or volumes rest on these, and a wrong value breaks them at once.
const VITAL: [&str; 6] = ["vpc-cni", "kube-proxy", "coredns", POD_IDENTITY_AGENT, "aws-ebs-csi-driver", EFS];
/// Any restart of its node pods stalls mounts.
const EFS: &str = "aws-efs-csi-driver";

/// EKS gives values back as they were sent, in JSON or YAML. Null for no values.
fn parsed(values: Option<&Sensitive>) -> Value {
    let Some(Sensitive(text)) = values else { return Value::Null };
    let value = serde_json::from_str(text).or_else(|_| serde_saphyr::from_str(text));
    match value.unwrap_or_else(|_| Value::from(&**text)) {
        Value::Object(map) if map.is_empty() => Value::Null,
        value => value,
    }
}

/// As it is sent. EKS may read it as YAML, which would alter some characters unless they are escaped.
pub fn text(values: &Value) -> Sensitive {
    Sensitive(fitout_spec::escape_json(&values.to_string()))
}

type Keys = Vec<String>;

fn field(keys: &Keys) -> String {
    keys.iter().fold(FIELD.into(), |field, key| format!("{field}.{key}"))
}

fn at<'v>(values: &'v Value, keys: &[String]) -> Option<&'v Value> {
    keys.iter().try_fold(values, |value, key| value.get(key))
}

/// The innermost keys at which two values differ. A list is one value.
fn differing(have: Option<&Value>, want: Option<&Value>, keys: &mut Keys, found: &mut Vec<Keys>) {
    let sides = || [have, want].into_iter().flatten();
    let inner: BTreeSet<_> = sides().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    if have == want {
        return;
    }
    if inner.is_empty() || !sides().all(Value::is_object) {
        return found.push(keys.clone());
    }
    for key in inner {
        keys.push(key.clone());
        differing(have.and_then(|it| it.get(key)), want.and_then(|it| it.get(key)), keys, found);
        keys.pop();
    }
}

/// Sets a key, or removes it with the maps that it leaves empty.
fn set(values: &mut Value, keys: &[String], value: Option<&Value>) {
    match (keys, value) {
        (_, Some(value)) => *keys.iter().fold(values, |inner, key| &mut inner[key]) = value.clone(),
        ([key, rest @ ..], None) => {
            let Some(map) = values.as_object_mut() else { return };
            let Some(inner) = map.get_mut(key) else { return };
            set(inner, rest, None);
            if rest.is_empty() || inner.as_object().is_some_and(|inner| inner.is_empty()) {
                map.remove(key);
            }
        }
        ([], None) => {}
    }
}

pub struct Comparison {
    have: Value,
    /// With the live values of the keys that are ignored.
    want: Value,
    changed: Vec<Keys>,
}

impl Comparison {
    /// `None` if nothing differs that is not ignored.
    pub fn of(have: Option<&Sensitive>, want: Option<&Sensitive>, out: &Assessment) -> Option<Self> {
        let (have, mut want, mut found) = (parsed(have), parsed(want), Vec::new());
        let given = |values| Some(values).filter(|values: &&Value| !values.is_null());
        differing(given(&have), given(&want), &mut Vec::new(), &mut found);
        let (ignored, changed): (Vec<_>, Vec<_>) = found.into_iter().partition(|keys| out.ignores(&field(keys)));
        for keys in &ignored {
            set(&mut want, keys, at(&have, keys));
        }
        (!changed.is_empty()).then_some(Self { have, want, changed })
    }

    pub fn wanted(&self) -> Option<Sensitive> {
        (!self.want.is_null()).then(|| text(&self.want))
    }

    /// fitout cannot know what a key does, so in a vital add-on only a few that are known to be harmless pass.
    pub fn is_disruptive(&self, addon: &str) -> bool {
        let harmless = |keys: &Keys| {
            let number = |values| at(values, keys).and_then(Value::as_u64);
            let last = keys.last().map(|key| key.to_lowercase().replace('_', "")).unwrap_or_default();
            keys.iter().any(|key| key == "podLabels" || key == "podAnnotations")
                || last.ends_with("loglevel")
                // The add-ons that have this key run two replicas by default.
                || (last == "replicacount" && number(&self.want).unwrap_or(2) >= number(&self.have).unwrap_or(2))
        };
        addon == EFS || (VITAL.contains(&addon) && !self.changed.iter().all(harmless))
    }

    /// The digests of the whole, then each key. A digest of one short value could be guessed.
    pub fn differences(&self) -> Vec<Difference> {
        let whole = |values: &Value| Shown::secret((!values.is_null()).then(|| text(values)).as_ref());
        let key = |keys: &Keys| {
            let side = |values, words: &str| Shown::of(at(values, keys).map(|_| words));
            Difference {
                field: field(keys),
                from: side(&self.have, "(old value)"),
                to: side(&self.want, "(new value)"),
            }
        };
        let keys = self.changed.iter().filter(|keys| !keys.is_empty()).take(LISTED).map(key);
        [Difference { field: FIELD.into(), from: whole(&self.have), to: whole(&self.want) }]
            .into_iter()
            .chain(keys)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(have: &str, want: &str, ignored: &[&str]) -> Option<Comparison> {
        let out =
            Assessment { ignored: ignored.iter().map(|it| format!("{FIELD}{it}")).collect(), ..Default::default() };
        Comparison::of(Some(&Sensitive(have.into())), Some(&Sensitive(want.into())), &out)
    }

    #[test]
    fn each_key_that_differs_is_named_and_no_value_is() {
        let found =
            compared("{env: {A: s3cret, B: same}, old: [s3cret]}", "{env: {A: 2, B: same}, new: {C: s3cret}}", &[]);
        let line = |it: &Difference| format!("{} {} {}", it.field, it.from.text(false), it.to.text(false));
        let lines: Vec<_> = found.unwrap().differences().iter().map(line).collect();
        let keys = [
            r#"configurationValues.env.A "(old value)" "(new value)""#,
            r#"configurationValues.new.C (none) "(new value)""#,
            r#"configurationValues.old "(old value)" (none)"#,
        ];
        assert_eq!(lines[1..], keys);
        assert!(lines[0].starts_with("configurationValues (sha256:"), "{lines:?}");
    }

    #[test]
    fn only_a_vital_addon_is_disrupted_and_not_by_a_harmless_key() {
        for (addon, have, want, disruptive) in [
            ("vpc-cni", "{}", "env: {AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG: 'true'}", true),
            ("vpc-cni", "{}", "{env: {AWS_VPC_K8S_CNI_LOGLEVEL: INFO}, podLabels: {a: b}}", false),
            ("vpc-cni", "env: {A: b}", "podLabels: {a: b}", true),
            ("coredns", "{}", "replicaCount: 3", false),
            ("coredns", "replicaCount: 3", "{}", true),
            (EFS, "{}", "node: {logLevel: 4}", true),
            ("metrics-server", "{}", "args: [a]", false),
        ] {
            assert_eq!(compared(have, want, &[]).unwrap().is_disruptive(addon), disruptive, "{addon} {want}");
        }
    }

    #[test]
    fn an_ignored_key_keeps_its_live_value_or_its_absence() {
        assert!(compared("env: {A: 1}", "env: {A: 2}", &[".env.A"]).is_none());
        assert!(compared("a: 1", "{}", &[""]).is_none());
        let found = compared("{env: {A: 1}, b: 1}", "{b: 2, c: {d: 1}}", &[".env", ".c.d"]).unwrap();
        assert_eq!(found.wanted().unwrap().0, r#"{"b":2,"env":{"A":1}}"#);
    }
}
