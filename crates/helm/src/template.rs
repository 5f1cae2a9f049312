//! Runs `helm template` with an empty home and no credentials.

use std::time::{Duration, SystemTime};

use fitout_plan::{ChartFacts, ChartSource, Fault, RenderRequest, Rendered};
use tokio::task::spawn_blocking;

use crate::fetch::Fetched;
use crate::program::{Program, run};

const TIME_LIMIT: Duration = Duration::from_secs(30);

async fn render(helm: &Program, chart: &Fetched, request: &RenderRequest) -> Result<String, String> {
    let home = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let mut command = helm.command();
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", home.path());
    command.env("KUBECONFIG", home.path().join("none")).current_dir(home.path());
    command.args(["template", &request.release]).arg(&chart.path);
    command.args(["--namespace", &request.namespace, "--include-crds", "--skip-tests", "--values=-"]);
    command.args(request.kubernetes_version.iter().map(|version| format!("--kube-version={version}.0")));
    command.args(request.api_versions.iter().map(|api| format!("--api-versions={api}")));
    Ok(run(&mut command, &request.values, TIME_LIMIT).await?.stdout)
}

/// The second render tells what the chart makes up.
pub async fn render_twice(
    helm: &Program,
    chart: &Fetched,
    facts: ChartFacts,
    request: &RenderRequest,
) -> Result<Rendered, Fault> {
    let failed = |cause: String| Fault::invalid(format!("helm cannot render it: {cause}"));
    let first = render(helm, chart, request).await.map_err(failed)?;
    // In another second, so that a timestamp differs too.
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    tokio::time::sleep(Duration::from_secs(now.as_secs() + 1) - now).await;
    let second = render(helm, chart, request).await.map_err(failed)?;
    if matches!(&request.source, ChartSource::Local(local) if !local.is_unchanged()) {
        return Err(Fault::invalid("its files have changed since the stack file was read. Run this again"));
    }
    let parse = move || {
        let objects = fitout_spec::read_objects(&first)?;
        let again = if first == second { objects.clone() } else { fitout_spec::read_objects(&second)? };
        Rendered::of(facts, objects, again)
    };
    spawn_blocking(parse).await.unwrap_or_else(|error| Err(error.to_string())).map_err(Fault::invalid)
}
