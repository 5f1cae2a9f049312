//! The rules that fill Karpenter's interruption queue.

use fitout_spec::{Interruption, InterruptionQueue, Stack};
use serde_json::{Value, json};

use super::{WantedRule, pattern};
use crate::core::{Builder, Section};
use crate::kinds::queue::{self, KARPENTER, WantedQueue};
use crate::kinds::tagged::Naming;

fn pattern_of(event: &Interruption) -> Value {
    json!({ "source": [event.source], "detail-type": [event.detail_type] })
}

/// One for each event, in their order.
pub fn namings(stack: &Stack) -> Vec<Naming> {
    let given = |key| stack.workloads.karpenter.as_ref()?.queue.rules.get(key).cloned();
    let is_in_file = stack.workloads.karpenter().is_some();
    let naming = |key| Naming { key: format!("{KARPENTER}/{key}"), given: given(key), elsewhere: None, is_in_file };
    InterruptionQueue::EVENTS.map(|event| naming(event.key)).into()
}

/// Adds the rules if the file has Karpenter's queue.
pub fn declare(builder: &mut Builder) {
    let Some(queue) = builder.get::<WantedQueue>(&queue::address(KARPENTER)) else { return };
    for (event, naming) in InterruptionQueue::EVENTS.iter().zip(namings(builder.stack)) {
        builder.add(Section::Access, WantedRule { naming, pattern: pattern_of(event), queue: queue.clone() });
    }
}

/// The key of the event that a pattern matches, if it matches all of that one and nothing else.
pub fn interruption_of(live: &Value) -> Option<&'static str> {
    let live = pattern::meaning(live);
    InterruptionQueue::EVENTS.iter().find(|event| pattern::meaning(&pattern_of(event)) == live).map(|event| event.key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wider_or_narrower_pattern_is_no_event_of_karpenters() {
        let health = json!({ "detail-type": ["AWS Health Event"], "source": ["aws.health"] });
        assert_eq!(interruption_of(&health), Some("health"));
        let mut narrower = health;
        narrower["detail"] = json!({ "service": ["EC2"] });
        for other in [narrower, json!({ "source": ["aws.health"] }), Value::Null] {
            assert_eq!(interruption_of(&other), None, "{other}");
        }
    }
}
