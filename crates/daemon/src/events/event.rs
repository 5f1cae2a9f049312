//! What the daemon takes from one message. The calls' shapes differ and are partly undocumented, so it goes by none of
//! them: any string in a call may be a name.

use std::collections::BTreeSet;

use fitout_engine::USER_AGENT;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// That of an ARN. Anything longer is a document.
const LONGEST_NAME: usize = 2048;
const LONGEST_WORD: usize = 256;
/// The calls and notices that concern a cluster as a whole.
const ABOUT_CLUSTER: [&str; 4] = ["UpdateCluster", "DeleteCluster", "EKS Cluster", "EKS Managed Update"];

/// Who made which call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub editor: Option<String>,
    /// Such as `AttachRolePolicy`.
    pub name: String,
}

impl Call {
    /// Much tagging is automatic, and none explains another kind of difference.
    pub fn may_explain(&self, tags_differ: bool) -> bool {
        tags_differ || !self.name.to_lowercase().contains("tag")
    }
}

/// A write in AWS, or a notice from EKS.
#[derive(Debug)]
pub struct Event {
    /// Such as `iam`.
    pub service: String,
    /// Every string that may be a resource's name, id or ARN, in lower case.
    pub names: BTreeSet<String>,
    pub call: Call,
    /// Cut to the second.
    pub time: Option<Timestamp>,
    pub is_fitouts: bool,
    pub is_about_cluster: bool,
}

impl Event {
    /// `None` for a refused call, and for anything that is no event.
    pub fn parse(body: &str) -> Option<Self> {
        let envelope: Value = serde_json::from_str(body).ok()?;
        let detail = &envelope["detail"];
        let (service, what, subjects) = match detail["eventSource"].as_str() {
            _ if !detail["errorCode"].is_null() => return None,
            Some(source) => {
                let subjects = ["requestParameters", "responseElements", "resources"].map(|key| &detail[key]);
                (source.split('.').next()?, &detail["eventName"], subjects.to_vec())
            }
            None => (envelope["source"].as_str()?.strip_prefix("aws.")?, &envelope["detail-type"], vec![detail]),
        };
        let mut names = BTreeSet::new();
        subjects.into_iter().chain([&envelope["resources"]]).for_each(|value| collect_names(value, &mut names));
        let (identity, user_agent) = (&detail["userIdentity"], detail["userAgent"].as_str().unwrap_or_default());
        let editor = identity["arn"].as_str().or(identity["invokedBy"].as_str());
        let (what, cut) = (what.as_str().unwrap_or_default(), |text: &str| text.chars().take(LONGEST_WORD).collect());
        // The EFS driver makes one for each volume, which leaves the file system as it is.
        if what.ends_with("AccessPoint") {
            names.retain(|name| !name.contains("fs-"));
        }
        Some(Self {
            service: service.into(),
            names,
            call: Call { editor: editor.map(cut), name: cut(what) },
            time: detail["eventTime"].as_str().and_then(|time| time.parse().ok()),
            is_fitouts: user_agent.split_whitespace().any(|word| word.starts_with(USER_AGENT)),
            is_about_cluster: ABOUT_CLUSTER.iter().any(|it| what.starts_with(it)),
        })
    }
}

/// The parser has limited the depth.
fn collect_names(value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        Value::Object(fields) => fields.values().for_each(|field| collect_names(field, names)),
        Value::String(text) if text.len() <= LONGEST_NAME => {
            // What EKS had in a URL is still encoded.
            let name = percent_decode_str(text).decode_utf8_lossy().to_lowercase();
            if name.starts_with("arn:") || name.contains("://") {
                names.extend(name.split([':', '/']).map(String::from));
            }
            names.insert(name);
        }
        _ => {}
    }
}
