//! Conversions that several services need.

use aws_smithy_types::DateTime;
use fitout_plan::{Fault, FaultKind};
use jiff::Timestamp;

pub fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().to_owned()).unwrap_or_default()
}

pub fn time(value: Option<DateTime>) -> Timestamp {
    value.and_then(|value| Timestamp::from_nanosecond(value.as_nanos()).ok()).unwrap_or_default()
}

/// `None` for no items: AWS refuses many empty lists and maps.
pub fn filled<T, C: FromIterator<T>>(items: impl IntoIterator<Item = T>) -> Option<C> {
    let mut items = items.into_iter().peekable();
    items.peek().is_some().then(|| items.collect())
}

/// The subject of a successful reply. A reply without it says nothing, least of all "absent".
pub fn subject<T>(value: Option<T>, action: &str) -> Result<T, Fault> {
    value.ok_or_else(|| Fault::new(FaultKind::Transient, format!("{action} gave an incomplete reply")))
}

/// A request part whose required fields the caller has all set.
pub fn built<T>(part: Result<T, aws_smithy_types::error::operation::BuildError>) -> Result<T, Fault> {
    part.map_err(|error| Fault::invalid(format!("cannot build an AWS request: {error}")))
}

/// Makes `read_tags` and `write_tags` for an SDK whose `Tag` requires a key and a value. Each SDK has its own type.
macro_rules! tag_conversions {
    ($tag:ty) => {
        fn read_tags(tags: &[$tag]) -> fitout_plan::Tags {
            tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect()
        }

        fn write_tags(tags: &fitout_plan::Tags) -> Result<Option<Vec<$tag>>, fitout_plan::Fault> {
            let each =
                tags.iter().map(|(key, value)| $crate::wire::built(<$tag>::builder().key(key).value(value).build()));
            $crate::wire::filled::<_, Result<_, _>>(each).transpose()
        }
    };
}

pub(crate) use tag_conversions;
