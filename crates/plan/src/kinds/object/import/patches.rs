//! Keeping, as patches, what an imported workload has and no key says.

use fitout_workloads::installed::{Container, Settings, is_harmless, items};
use serde_json::Value;

use crate::core::{Address, Context, Known, all};
use crate::kinds::object::losses::losses;
use crate::kinds::object::path::Path;
use crate::kinds::object::rules::rights_beyond;
use crate::kube::{ObjectKind, ObjectRef};

enum Carried {
    As(Value),
    /// A variable whose value may not be printed.
    Withheld,
    /// It is left to the plan of the adoption, whose costly fields the file ignores.
    No,
}

fn carried(path: &Path, live: &Value, want: &Value, reveal: bool) -> Carried {
    let (have, wanted) = (path.get(live), path.get(want));
    let longer = |more: Vec<Value>| Carried::As([items(wanted), &more].concat().into());
    match path.last_field() {
        // Annotations have a key, and one that is not in it may not be printed. An adoption leaves it.
        _ if path.passes("metadata") => Carried::No,
        _ if path.passes("env") => match have["value"].as_str() {
            Some(value) if !reveal && !is_harmless(value) => Carried::Withheld,
            _ => Carried::As(have.clone()),
        },
        "args" => {
            let container = path.parent();
            let flags = Container(container.get(live)).flags_beyond(Container(container.get(want)));
            let arguments: Option<_> = flags.iter().map(|it| it.argument(reveal).map(Value::from)).collect();
            arguments.map_or(Carried::No, longer)
        }
        "rules" => longer(items(have).iter().filter(|it| !rights_beyond(it, wanted).is_empty()).cloned().collect()),
        "image" | "initContainers" | "roleRef" | "serviceAccountName" | "subjects" => Carried::No,
        // It may be one of fitout's own under another name, which would then run twice.
        _ if path.is_container() => Carried::No,
        _ if !reveal && (path.passes("command") || path.passes("lifecycle")) => Carried::No,
        _ => Carried::As(have.clone()),
    }
}

/// Adds the patches, and returns the variables that stay out of them, each with its object.
pub fn carry(cx: &Context, settings: &mut Settings, reveal: bool) -> Known<Vec<(Address, String)>> {
    let each = settings.objects().filter_map(|manifest| {
        let target = ObjectRef::of(ObjectKind::named(manifest.object["kind"].as_str()?)?, &manifest.object);
        Some(cx.view.object(target.clone()).map(|live| (target, manifest.object.clone(), live)))
    });
    let mut withheld = Vec::new();
    for (target, want, live) in all(each)? {
        let (Some(live), mut patch) = (live, Value::Null) else { continue };
        for path in losses(cx, live, &want)?.into_iter().map(|loss| loss.path) {
            match carried(&path, live, &want, reveal) {
                Carried::Withheld => withheld.push((Address::from(&target), path.to_string())),
                // What one version needs may break another.
                Carried::As(_) if !settings.is_pinned && path.passes("template") && !path.passes("env") => {}
                Carried::As(value) => {
                    let mut larger = patch.clone();
                    *path.make(&mut larger) = value;
                    if settings.set(&["patches", &target.to_string()], larger.clone()) {
                        patch = larger;
                    }
                }
                Carried::No => {}
            }
        }
    }
    Ok(withheld)
}
