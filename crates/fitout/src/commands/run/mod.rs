//! `run`: follows the stack files, and keeps a worker of the daemon running for each.

mod files;
mod systemd;
mod tracked;
mod workers;

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use fitout_aws::Shared;
use fitout_daemon::{Daemon, Settings, StatusBoard};
use fitout_engine::Connect;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::LocalSet;
use tokio::time::{MissedTickBehavior, timeout};

use self::files::Folder;
use self::systemd::Systemd;
use self::workers::Workers;
use crate::cli::{Access, Run};
use crate::exit::Exit;

/// A file has settled when two looks in a row find the same bytes.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Within the 30 s that Kubernetes gives a pod to stop.
const STOP_WITHIN: Duration = Duration::from_secs(25);

pub async fn run(args: Run) -> anyhow::Result<Exit> {
    let stop = crate::signals::on_stop()?;
    let mut hangups = signal(SignalKind::hangup())?;
    let Run { files, listen, interval, dry_run, role_arn, kubeconfig, timeout: patience, locking } = args;
    let notifier = Some(crate::webhook::notifier().await?).filter(|_| !dry_run).unwrap_or_default();
    // Standard input may never end, and a signal must still stop the daemon.
    let has_kubeconfig = kubeconfig.is_some();
    let opening = tokio::task::spawn_blocking(move || Folder::open(files, has_kubeconfig));
    let Some(opened) = stop.run_until_cancelled(opening).await else { return Ok(Exit::Done) };
    let mut folder = opened??;
    let listener = TcpListener::bind(&listen).await.with_context(|| {
        format!("cannot listen on {listen}. Give --listen a free address and port, such as 127.0.0.1:9465")
    })?;
    let address: SocketAddr = listener.local_addr()?;
    tracing::info!("listening on http://{address}");

    let (shared, access) = (Shared::new(), Access { role_arn, kubeconfig, timeout: patience });
    let meters = shared.clone();
    let board = Arc::new(StatusBoard::new(move || meters.counts()));
    let stages = crate::neighbours::stages(&folder.files, &access, &shared, folder.only_cluster.clone());
    let connect: Connect = Box::new(move |stack| {
        let (access, shared) = (access.clone(), shared.clone());
        Box::pin(async move { Ok(crate::session::open(&stack, &access, &shared, false).await?.session) })
    });
    let settings = Settings {
        interval,
        dry_run,
        pass_timeout: patience,
        lock_timeout: locking.patience(),
        notifier: notifier.clone(),
    };
    let daemon = Daemon::new(settings, connect, stages, board.clone());
    let mut workers = Workers::new(Rc::new(daemon), stop.clone());
    let supervise = async {
        workers.follow(&folder);
        tokio::spawn(fitout_daemon::serve(listener, board.clone()));
        let systemd = Systemd::ready();
        let mut looks = tokio::time::interval(LOOK_EVERY);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                _ = looks.tick() => {
                    if folder.tick() {
                        workers.follow(&folder);
                    }
                }
                _ = hangups.recv() => {
                    tracing::info!("reloading on SIGHUP");
                    systemd.reloading(|| folder.look(true));
                    workers.follow(&folder);
                    workers.wake();
                }
            }
        }
        tracing::info!("stopping");
        systemd.stopping();
        board.stop();
        if timeout(STOP_WITHIN, workers.stopped()).await.is_err() {
            tracing::warn!("a call is still unanswered; its stack's leases are left to expire");
        }
        notifier.flush().await;
    };
    LocalSet::new().run_until(supervise).await;
    Ok(Exit::Done)
}
