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
