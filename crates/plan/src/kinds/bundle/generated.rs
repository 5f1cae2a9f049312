//! Values that a chart makes up at each render, such as passwords and certificates.
//!
//! With `keepGenerated`, the first ones go into a Secret of fitout's, the *keeper*, so that a deleted object comes back
//! with the values that the others still have.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fitout_spec::Stack;
use serde_json::{Map, Value, json};

use super::document::{Document, Hidden};
use super::tidy::HIDDEN;
use super::{Bundle, Item, wanted};
use crate::core::{Assessment, Context, Fault, Known, all, ignored_fields, is_ignored, names, unless_denied};
use crate::kinds::object::lookup::find;
use crate::kinds::object::path::Path;
use crate::kube::ObjectKind;

/// How many fields a refusal names.
const NAMED: usize = 20;

/// One generated value in one object.
pub struct Place<'b> {
    item: &'b Item,
    hidden: &'b Hidden,
}

impl Place<'_> {
    /// In the keeper. It is a stored format.
    fn key(&self) -> String {
        names::hash(&[&self.item.target.to_string(), &self.hidden.path.to_string()], 16)
    }

    fn is_in_secret(&self) -> bool {
        self.item.target.kind == ObjectKind::secret()
    }

    fn is_ignored(&self, stack: &Stack) -> bool {
        let (address, field) = (self.item.address(), self.hidden.path.to_string());
        let rules = Assessment { ignored: ignored_fields(stack, &address), ..Assessment::default() };
        is_ignored(stack, address.as_str()) || rules.ignores(&field)
    }

    /// `None` also if it is in a Secret that may not be read.
    fn live(&self, cx: &Context) -> Known<Option<Value>> {
        let object = unless_denied(find(cx, &self.item.target))?.ok().flatten();
        Ok(object.map(|it| self.hidden.path.get(it).clone()).filter(|value| !value.is_null()))
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.item.target, self.hidden.path)
    }
}

/// Those that no patch sets. A hook that is no Secret lasts for one run, so its values do not count.
pub fn places(bundle: &Bundle) -> Vec<Place<'_>> {
    let lasting = bundle.hooks.iter().filter(|item| item.target.kind == ObjectKind::secret()).chain(&bundle.members);
    let mut found = Vec::new();
    for item in lasting.filter(|item| item.document.hidden.iter().any(|it| it.generated.is_some())) {
        let object = wanted::outline(bundle, item);
        let open = item.document.hidden.iter().filter(|it| it.generated.is_some() && *it.path.get(&object) == HIDDEN);
        found.extend(open.map(|hidden| Place { item, hidden }));
    }
    found
}

/// The keeper, if the chart needs one; an error if the file does not say what to do with its generated values.
pub fn keeper(stack: &Stack, bundle: &Bundle) -> Result<Option<Arc<Document>>, Fault> {
    let mut places = places(bundle);
    places.retain(|place| !place.is_ignored(stack));
    if places.is_empty() {
        return Ok(None);
    }
    if !bundle.chart.as_ref().is_some_and(|chart| chart.spec.keep_generated) {
        let mut named: Vec<_> = places.iter().take(NAMED).map(ToString::to_string).collect();
        named.extend((places.len() > NAMED).then(|| format!("{} more", places.len() - NAMED)));
        return Err(Fault::invalid(format!(
            "it renders differently each time, in {}. Set `keepGenerated: true` to keep the first values, or give the \
             chart values of your own, or `ignore` those fields",
            named.join(", ")
        )));
    }
    let metadata = json!({ "name": format!("fitout-generated-{}", bundle.name()) });
    Ok(Some(Arc::new(Document::new(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata })))))
}

/// The data of the keeper.
pub fn kept_data(cx: &Context, bundle: &Bundle) -> Known<Value> {
    let (places, mut data) = (places(bundle), Map::new());
    for place in places.iter().filter(|place| !place.is_ignored(cx.stack)) {
        data.insert(place.key(), BASE64_STANDARD.encode(resolve(cx, bundle, &places, place)?.to_string()).into());
    }
    Ok(data.into())
}

/// The lasting value at this place; `None` if it is not one that lasts.
pub fn value(cx: &Context, bundle: &Bundle, item: &Item, path: &Path) -> Known<Option<Value>> {
    let places = places(bundle);
    let place = places.iter().find(|it| it.item.target == item.target && it.hidden.path == *path);
    place.map(|place| resolve(cx, bundle, &places, place)).transpose()
}

/// The places that would get their value from a new render.
pub fn newcomers(cx: &Context, bundle: &Bundle) -> Known<Vec<String>> {
    let places = places(bundle);
    let each = places.iter().filter(|place| !place.is_ignored(cx.stack));
    let new =
        all(each.map(|place| Ok(earlier_value(cx, bundle, &places, place)?.is_none().then(|| place.to_string()))))?;
    Ok(new.into_iter().flatten().collect())
}

fn resolve(cx: &Context, bundle: &Bundle, places: &[Place], place: &Place) -> Known<Value> {
    let earlier = earlier_value(cx, bundle, places, place)?;
    earlier.map_or_else(|| wanted::fresh_value(cx, bundle, place.item, &place.hidden.path), Ok)
}

/// The kept value, or else the live one. Places that the chart gives one value always get one, and there a Secret
/// leads: a CA that outlived its key is of no use.
fn earlier_value(cx: &Context, bundle: &Bundle, places: &[Place], place: &Place) -> Known<Option<Value>> {
    let keeper = bundle.keeper();
    let kept = keeper.map(|keeper| unless_denied(find(cx, &keeper.target))).transpose()?;
    if (place.is_ignored(cx.stack) || matches!(kept, Some(Err(_))))
        && let Some(live) = place.live(cx)?
    {
        return Ok(Some(live));
    }
    let mut twins: Vec<_> = places.iter().filter(|it| it.hidden.generated == place.hidden.generated).collect();
    let kept = kept.and_then(Result::ok).flatten().map_or(&Value::Null, |keeper| &keeper["data"]);
    let decode = |twin: &&Place| serde_json::from_slice(&BASE64_STANDARD.decode(kept[twin.key()].as_str()?).ok()?).ok();
    if let Some(value) = twins.iter().find_map(decode) {
        return Ok(Some(value));
    }
    if twins.iter().any(|twin| twin.is_in_secret()) {
        twins.retain(|twin| twin.is_in_secret());
    }
    for twin in twins {
        if let Some(live) = twin.live(cx)? {
            return Ok(Some(live));
        }
    }
    Ok(None)
}
