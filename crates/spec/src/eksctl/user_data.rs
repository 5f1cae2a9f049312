//! What a node runs and is told before it joins.

use serde_json::{Value, json};

use super::draft::{Draft, Source};
use super::image::Image;
use super::network;
use crate::tree::{Node, Weight};
use crate::{KeyPath, free_form};

const OVERRIDE: &str = "overrideBootstrapCommand";
const BASH: &str = "#!/bin/bash\n";
const PRE_BOOTSTRAP: &str = "preBootstrapCommands";
/// Where eksctl writes its helper script and the kubelet's settings for Ubuntu.
const EKSCTL_FILES: [&str; 3] = ["/etc/eksctl", "/var/lib/cloud/scripts/eksctl", "bootstrap.helper.sh"];

pub(super) fn carry(draft: &mut Draft, group: &Source, to: &KeyPath, image: &Image) {
    for command in draft.items(group, PRE_BOOTSTRAP) {
        script(draft, &command, to, image);
    }
    let max_pods = draft.given(group, "maxPodsPerNode").and_then(|source| {
        let pods = source.text().parse::<u32>().inspect_err(|_| draft.skip(&source, "is not a whole number")).ok();
        Some((source, pods.filter(|pods| *pods > 0)?))
    });
    if image.is_bottlerocket() {
        bottlerocket(draft, group, to, max_pods);
    } else if let Some((source, pods)) = max_pods {
        draft.set(&source, to.key("kubelet").key("maxPods"), pods);
    }
    if image.joins_by_script() {
        return draft.get(group, OVERRIDE).into_iter().for_each(|command| script(draft, &command, to, image));
    }
    let Some(source) = draft.given(group, OVERRIDE) else { return };
    match node_config(group).filter(|_| image.takes_node_config()) {
        Some(config) => nodeadm(draft, &source, &config, to),
        None => draft.skip(&source, "is no NodeConfig for AL2023; say what it does in `kubelet` and `scripts`"),
    }
}

fn script(draft: &mut Draft, command: &Source, to: &KeyPath, image: &Image) {
    let Some(text) = command.node.text() else { return };
    draft.accept(command);
    let is_complete = if image.ignores_interpreter() { text.starts_with(BASH) } else { text.starts_with("#!") };
    draft.push(command, to.key("scripts"), if is_complete { text.to_owned() } else { format!("{BASH}{text}") });
}

/// Whether one of the group's commands names a file that eksctl writes and fitout does not.
pub(super) fn needs_eksctl_files(group: &Source) -> bool {
    let earlier = group.node.get(PRE_BOOTSTRAP).and_then(Node::list).unwrap_or_default();
    let mut commands = earlier.iter().chain(group.node.get(OVERRIDE)).filter_map(Node::text);
    commands.any(|command| EKSCTL_FILES.iter().any(|file| command.contains(file)))
}

/// The `spec` of the NodeConfig that the group has in place of a bootstrap command.
pub(super) fn node_config(group: &Source) -> Option<Node> {
    let document = free_form::document(group.node.get(OVERRIDE)?, &mut Weight::default()).ok()?;
    let is_it = document.get("kind")?.text() == Some("NodeConfig");
    document.get("spec").filter(|spec| is_it && spec.map().is_some()).cloned()
}

fn nodeadm(draft: &mut Draft, from: &Source, spec: &Node, to: &KeyPath) {
    for (key, section) in spec.map().into_iter().flatten() {
        match (key.as_str(), section.map()) {
            // fitout writes this from the live cluster.
            ("cluster", _) => {}
            ("kubelet", Some(parts)) => {
                for (name, part) in parts {
                    match part.map().filter(|_| name == "config") {
                        Some(fields) => fields.iter().for_each(|(field, value)| {
                            draft.set(from, to.key("kubelet").key(field), free_form::typed(value, field));
                        }),
                        None => draft.set(from, to.key("nodeConfig").key(key).key(name), free_form::typed(part, name)),
                    }
                }
            }
            _ => draft.set(from, to.key("nodeConfig").key(key), free_form::typed(section, key)),
        }
    }
}

fn bottlerocket(draft: &mut Draft, group: &Source, to: &KeyPath, max_pods: Option<(Source, u32)>) {
    let section = draft.get(group, "bottlerocket");
    let given = section.as_ref().and_then(|section| draft.given(section, "settings"));
    let mut settings = given.as_ref().map_or(json!({}), |source| free_form::typed(source.node, ""));
    // SSH leads into the admin container, so eksctl starts that with it.
    let admin = section.and_then(|section| draft.flag(&section, "enableAdminContainer"));
    let admin = admin.or_else(|| network::allows_ssh(group).then(|| (group.clone(), true)));
    let derived = [
        (&["kubernetes", "max-pods"][..], max_pods.map(|(source, pods)| (source, Value::from(pods)))),
        (&["host-containers", "admin", "enabled"], admin.map(|(source, on)| (source, on.into()))),
    ];
    for (keys, setting) in derived {
        let Some((source, value)) = setting else { continue };
        match slot(&mut settings, keys) {
            Some(slot) => *slot = value,
            None => draft.note(source.path, "the Bottlerocket settings are not a map where this belongs"),
        }
    }
    if settings != json!({}) {
        draft.set(given.as_ref().unwrap_or(group), to.key("bottlerocket"), settings);
    }
}

/// The value under these keys, made if absent. `None` if something on the way is no map.
fn slot<'a>(settings: &'a mut Value, keys: &[&str]) -> Option<&'a mut Value> {
    keys.iter().try_fold(settings, |parent, key| Some(parent.as_object_mut()?.entry(*key).or_insert(json!({}))))
}
