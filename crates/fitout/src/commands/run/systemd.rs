//! Tells systemd how the daemon is doing. Without `NOTIFY_SOCKET` it does nothing.

use sd_notify::NotifyState;
use tokio_util::task::AbortOnDropHandle;

pub struct Systemd {
    _watchdog: Option<AbortOnDropHandle<()>>,
}

impl Systemd {
    pub fn ready() -> Self {
        notify(&[NotifyState::Ready]);
        // It shares the one thread with every stack, so whatever blocks them silences it too.
        let watchdog = sd_notify::watchdog_enabled().map(|limit| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    notify(&[NotifyState::Watchdog]);
                    tokio::time::sleep(limit / 3).await;
                }
            }))
        });
        Self { _watchdog: watchdog }
    }

    pub fn reloading(&self, reload: impl FnOnce()) {
        let now = NotifyState::monotonic_usec_now().ok();
        notify(&[NotifyState::Reloading].into_iter().chain(now).collect::<Vec<_>>());
        reload();
        notify(&[NotifyState::Ready]);
    }

    pub fn stopping(&self) {
        notify(&[NotifyState::Stopping]);
    }
}

fn notify(state: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}
