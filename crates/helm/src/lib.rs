//! Fetches and renders charts with the `helm` program, which never reaches the cluster.
//!
//! A render comes from this process's memory, or else from the cache on disk, or else from two runs of helm. The disk
//! has no value of a Secret, so a request for those always ends in memory.

#![deny(missing_docs)]

mod cache;
mod facts;
mod fetch;
mod program;
mod template;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fitout_engine::ChartProvider;
use fitout_plan::{Fault, FaultKind, RenderRequest, Rendered};
use parking_lot::Mutex;

use self::cache::Cache;
use self::program::Program;

/// One pass may ask for a release with and without outputs, and with and without the stack's CRDs.
const KEPT_FOR_EACH_RELEASE: usize = 4;
/// A failure stands for this long, so that a daemon's passes do not each run into it.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// One stack's way to helm. It looks for the program only when a chart is asked for.
#[derive(Default)]
pub struct Helm {
    releases: Mutex<BTreeMap<String, Arc<Release>>>,
}

#[derive(Default)]
struct Release {
    /// Newest last.
    answers: Mutex<Vec<Answer>>,
    /// Held while it is rendered, so that all callers get the same generated values.
    turn: tokio::sync::Mutex<()>,
}

struct Answer {
    /// As if it did not ask for hidden values.
    request: RenderRequest,
    result: Result<Arc<Rendered>, Fault>,
    given_at: Instant,
}

impl Release {
    /// A caller that may not wait takes a failure of any age.
    fn recall(&self, request: &RenderRequest, may_wait: bool) -> Option<Result<Arc<Rendered>, Fault>> {
        let (plain, answers) = (RenderRequest { with_hidden: false, ..request.clone() }, self.answers.lock());
        let matching = || answers.iter().rev().filter(|answer| answer.request == plain);
        let serves = |it: &&Answer| it.result.as_ref().is_ok_and(|it| !request.with_hidden || it.has_hidden_values());
        let stands = |it: &&Answer| it.result.is_err() && (!may_wait || it.given_at.elapsed() < RETRY_AFTER);
        matching().find(serves).or_else(|| matching().find(stands)).map(|answer| answer.result.clone())
    }

    fn remember(&self, request: &RenderRequest, result: &Result<Arc<Rendered>, Fault>) {
        let (request, mut answers) = (RenderRequest { with_hidden: false, ..request.clone() }, self.answers.lock());
        answers.retain(|it| it.request != request || (it.result.is_ok() && result.is_err()));
        answers.push(Answer { request, result: result.clone(), given_at: Instant::now() });
        if answers.len() > KEPT_FOR_EACH_RELEASE {
            answers.remove(0);
        }
    }
}

#[async_trait]
impl ChartProvider for Helm {
    async fn render(&self, request: &RenderRequest, may_wait: bool) -> Result<Arc<Rendered>, Fault> {
        let release = self.releases.lock().entry(request.release.clone()).or_default().clone();
        if let Some(known) = release.recall(request, may_wait) {
            return known;
        }
        let _turn = match release.turn.try_lock() {
            Ok(turn) => turn,
            Err(_) if may_wait => release.turn.lock().await,
            Err(_) => return Err(Fault::new(FaultKind::OutOfReach, "another pass is rendering it")),
        };
        if let Some(known) = release.recall(request, may_wait) {
            return known;
        }
        let result = produce(request, may_wait).await.map(Arc::new);
        if !result.as_ref().is_err_and(|fault| fault.kind == FaultKind::OutOfReach) {
            release.remember(request, &result);
        }
        result
    }
}

async fn produce(request: &RenderRequest, may_fetch: bool) -> Result<Rendered, Fault> {
    let (helm, cache) = (Program::find()?, Cache::open()?);
    let chart = fetch::chart(&helm, &cache, request, may_fetch).await?;
    let key = |reads_apis| cache::render_key(&helm, &chart.hash, request, reads_apis);
    let cached = [false, true].into_iter().find_map(|reads_apis| cache.render(&key(reads_apis)));
    if let Some(rendered) = cached.filter(|it| !request.with_hidden || it.has_hidden_values()) {
        return Ok(rendered);
    }
    let mut facts = facts::read(&chart)?;
    // A chart may run its values as templates.
    facts.reads_apis |= request.values.contains("APIVersions");
    if let Some(version) =
        request.version.as_ref().filter(|it| it.trim_start_matches('v') != facts.version.trim_start_matches('v'))
    {
        return Err(Fault::invalid(format!("the chart has the version {}, and `version` is {version}", facts.version)));
    }
    let key = key(facts.reads_apis);
    let rendered = template::render_twice(&helm, &chart, facts, request).await?;
    cache.put_render(&key, &rendered)?;
    Ok(rendered)
}
