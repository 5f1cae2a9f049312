//! The daemon under faults and drift, for long enough to show a leak.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use fitout_sandbox::Fault;

use crate::census::Census;
use crate::drift::DRIFTS;
use crate::process;
use crate::report::{self, median};
use crate::rig::Rig;
use crate::running::Daemon;

const STEP: Duration = Duration::from_secs(3);
const STEPS_BETWEEN_RESTARTS: usize = 60;
/// Their number shares no factor with that of the drifts, so each meets each.
const FAULTS: [fn() -> Fault; 4] = [
    || Fault::throttle().times(5),
    || Fault::server_error().times(3),
    || Fault::drop_reply().times(1),
    || Fault::deny().reads().times(1),
];

#[derive(Args)]
#[group(id = "soak")]
pub struct Settings {
    /// How long to keep injecting faults and drift
    #[arg(long, default_value = "15m", value_name = "TIME")]
    duration: humantime::Duration,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    let (sandbox, stack) = (&rig.sandbox, rig.bootstrapped()?);
    let wanted = Census::take(sandbox, &stack);
    let mut daemon = Daemon::start(rig, &stack.file, 1, Some("5s"))?;
    eprintln!("Soaking for {}", settings.duration);
    let (start, mut memory, mut failed_calls) = (Instant::now(), Vec::new(), 0);
    while start.elapsed() < *settings.duration {
        let step = memory.len();
        sandbox.clear_calls();
        sandbox.inject(FAULTS[step % FAULTS.len()]());
        DRIFTS[step % DRIFTS.len()](sandbox);
        if (step + 1).is_multiple_of(STEPS_BETWEEN_RESTARTS) {
            sandbox.restart_apiserver();
        }
        sleep(STEP);
        failed_calls += sandbox.calls().iter().filter(|call| call.error.is_some()).count();
        memory.push(daemon.memory()?.now);
    }
    ensure!(memory.len() >= 4, "--duration is too short to show a trend");

    sandbox.clear_faults();
    eprintln!("Waiting for the daemon to converge");
    let calm = Instant::now();
    daemon.wait_until("it has converged", STEP, |_| Census::take(sandbox, &stack) == wanted)?;
    let took = calm.elapsed().as_secs_f64();
    process::output(&mut rig.fitout("plan --detailed-exitcode", &stack.file))?;

    let quarter = |n: usize| median(memory[memory.len() * (n - 1) / 4..memory.len() * n / 4].iter().copied());
    let (early, late) = (quarter(2), quarter(4));
    let (passes, repairs) = (daemon.total("fitout_passes_total")?, daemon.total("fitout_repairs_total")?);
    let (steps, peak) = (memory.len(), daemon.memory()?.peak);
    report::heading(&format!("Soak ({})", settings.duration));
    report::table(
        "Rounds of a fault and a drift | AWS errors | Apiserver restarts | Passes | Repairs | Peak memory",
        [format!(
            "{steps} | {failed_calls} | {} | {passes} | {repairs} | {peak:.1} MiB",
            steps / STEPS_BETWEEN_RESTARTS
        )],
    );
    report::figures(&[
        ("Converged", format!("{took:.0} s after the last fault")),
        ("Memory", format!("{early:.1} MiB in the second quarter, {late:.1} MiB in the last")),
    ]);
    daemon.stop()
}
