//! Fields that a webhook rewrites as fitout writes them, such as images that it pins to a digest.
//!
//! While the file stays the same, the stamp vouches for them. Once it changes, they have to be compared by what fitout
//! last asked for, so such an object notes that in an annotation. No other object has one.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::fields::Departures;
use super::image;
use super::path::Path;
use crate::core::marks::REWRITTEN;

pub struct Rewrites<'a> {
    /// The live object with the values that fitout asked for.
    pub as_asked: Cow<'a, Value>,
    paths: Vec<Path>,
    /// The annotation lacks some of them.
    pub unnoted: bool,
}

impl<'a> Rewrites<'a> {
    pub fn find(want: &Value, live: &'a Value, stamped: bool) -> Self {
        let noted = Self::place().get(live).as_str().and_then(|text| serde_json::from_str(text).ok());
        let noted: Map<String, Value> = noted.unwrap_or_default();
        let mut found = Self { as_asked: Cow::Borrowed(live), paths: Vec::new(), unnoted: false };
        for path in Departures::still_owned(want, live) {
            let (wanted, note) = (path.get(want), noted.get(&path.to_string()));
            let asked =
                if stamped { Some(wanted.clone()) } else { note.cloned().or_else(|| unpinned(&path, want, live)) };
            let Some(asked) = asked else { continue };
            found.unnoted |= note.is_none();
            path.set(found.as_asked.to_mut(), asked);
            found.paths.push(path);
        }
        found
    }

    /// Of the annotation.
    pub fn place() -> Path {
        Path::of(&["metadata", "annotations", REWRITTEN])
    }

    pub fn note(&self, want: &mut Value) {
        let asked: Map<_, _> = self.paths.iter().map(|path| (path.to_string(), path.get(want).clone())).collect();
        if !asked.is_empty() {
            Self::place().set(want, Value::from(asked).to_string().into());
        }
    }
}

/// With no note to go by, a digest after a tag is taken for a webhook's, unless the file gives digests.
fn unpinned(path: &Path, want: &Value, live: &Value) -> Option<Value> {
    let (wanted, (name, _)) = (path.get(want).as_str()?, path.get(live).as_str()?.split_once('@')?);
    (path.last_field() == "image" && !wanted.contains('@') && image::version(name).is_some()).then(|| name.into())
}
