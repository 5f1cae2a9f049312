//! The metrics, drawn from the board at each scrape so that a stack that has left leaves no series behind.
//! Their names and labels are a promise to users.

use std::collections::BTreeSet;

use fitout_engine::summary::Condition;
use fitout_plan::Impact;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::schedule::Loop;
use crate::status::{Events, Role, SharedStatus};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub type Durations = Family<[(&'static str, &'static str); 1], Histogram>;
type Labels = Vec<(&'static str, String)>;

pub fn durations() -> Durations {
    let family =
        Durations::new_with_constructor(|| Histogram::new([0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 120.]));
    for in_loop in Loop::ALL {
        drop(family.get_or_create(&[("scope", in_loop.into())]));
    }
    family
}

fn family<M: Default>(registry: &mut Registry, name: &str, help: &str) -> Family<Labels, M>
where
    Family<Labels, M>: Metric,
{
    let family = Family::default();
    registry.register(name, help, family.clone());
    family
}

pub fn render(
    stacks: &[SharedStatus],
    file_errors: usize,
    durations: &Durations,
    aws_counts: &[(&str, u64, u64)],
) -> Result<String, std::fmt::Error> {
    let mut registry = Registry::with_prefix("fitout");
    let mut counter = |name, help| family::<Counter>(&mut registry, name, help);
    let passes = counter("passes", "Passes that have ended");
    let drift = counter("drift", "Times that a resource was found to differ from the file");
    let repairs = counter("repairs", "Changes made");
    let calls = counter("aws_calls", "Requests to AWS, with pages and retries");
    let throttles = counter("aws_throttles", "Requests that AWS throttled");
    let mut gauge = |name, help| family::<Gauge>(&mut registry, name, help);
    let last_success = gauge("last_success_timestamp_seconds", "When a whole pass last went well, or 0");
    let held = gauge("held_changes", "Changes that wait for a person, a window or the end of a pause");
    let failing = gauge("failing_resources", "Resources that failed, or need one that did");
    let contested = gauge("contested_resources", "Resources whose repair another writer keeps undoing");
    let drifted = gauge("drifted_resources", "Resources that differ from the file and are not held");
    let unhealthy = gauge("unhealthy_resources", "Resources that do not work, or whose health cannot be read");
    let events = gauge("events", "Whether drift events are in this state");
    let interval = gauge("interval_seconds", "The longest time between two whole passes, as things stand, or 0");
    let observer = gauge("observer", "Whether this replica looks at the stack in a dry run");
    let leader = gauge("leader", "Whether this replica is the stack's active one");
    let paused = gauge("paused", "Pauses in force on the stack or its resources");
    let report_only = gauge("report_only", "Whether this replica repairs nothing, as its file is not the current one");
    let config_errors: Gauge = Gauge::default();
    config_errors.set(file_errors as i64);
    registry.register("config_errors", "Stack files that cannot be used", config_errors);
    registry.register("pass_duration_seconds", "How long passes take", durations.clone());

    for (service, made, throttled) in aws_counts {
        let labels = vec![("service", service.to_string())];
        calls.get_or_create(&labels).inc_by(*made);
        throttles.get_or_create(&labels).inc_by(*throttled);
    }
    // Clusters of one name in two accounts share their series, so values add up.
    for shown in stacks.iter().map(SharedStatus::lock) {
        let labels = |more: &[(&'static str, &str)]| -> Labels {
            [("stack", &*shown.stack)].iter().chain(more).map(|(key, value)| (*key, value.to_string())).collect()
        };
        for in_loop in Loop::ALL {
            for (ok, result) in [(true, "ok"), (false, "failed")] {
                let count = shown.counts.passes.get(&(in_loop, ok)).copied().unwrap_or(0);
                passes.get_or_create(&labels(&[("scope", in_loop.into()), ("result", result)])).inc_by(count);
            }
        }
        // A counter that is born at 1 hides its first step from `increase`.
        let kinds = shown.resources.iter().map(|it| (it.address.kind_name(), &0));
        for (family, counts) in [(&drift, &shown.counts.drift), (&repairs, &shown.counts.repairs)] {
            for (kind, count) in counts.iter().map(|(kind, count)| (*kind, count)).chain(kinds.clone()) {
                family.get_or_create(&labels(&[("kind", kind)])).inc_by(*count);
            }
        }
        for &impact in Impact::ALL {
            let count = shown.held.iter().filter(|it| it.impact == impact).count();
            held.get_or_create(&labels(&[("impact", impact.name())])).inc_by(count as i64);
        }
        let count =
            |wanted: &[Condition]| shown.resources.iter().filter(|it| wanted.contains(&it.status)).count() as i64;
        failing.get_or_create(&labels(&[])).inc_by(count(&[Condition::Failed, Condition::Blocked]));
        contested.get_or_create(&labels(&[])).inc_by(count(&[Condition::Contested]));
        let differing: BTreeSet<_> = shown.drift.iter().map(|change| &change.address).collect();
        drifted.get_or_create(&labels(&[])).inc_by(differing.len() as i64);
        unhealthy.get_or_create(&labels(&[])).inc_by(shown.unhealthy.len() as i64);
        let is_silent = matches!(shown.events, Events::Silent(_));
        for (state, holds) in [("flowing", shown.events == Events::Flowing), ("silent", is_silent)] {
            events.get_or_create(&labels(&[("state", state)])).inc_by(holds.into());
        }
        let longest = interval.get_or_create(&labels(&[])).clone();
        longest.set(longest.get().max(shown.interval_seconds.unwrap_or(0) as i64));
        observer.get_or_create(&labels(&[])).inc_by((shown.role == Role::Observer).into());
        leader.get_or_create(&labels(&[])).inc_by((shown.role == Role::Leader).into());
        paused.get_or_create(&labels(&[])).inc_by(shown.pauses.len() as i64);
        report_only.get_or_create(&labels(&[])).inc_by(shown.report_only.is_some().into());
        let second = shown.last_success.map_or(0, |time| time.as_second());
        let earlier = last_success.get(&labels(&[])).map(|it| it.get());
        last_success.get_or_create(&labels(&[])).set(earlier.map_or(second, |earlier| earlier.min(second)));
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok(text)
}
