//! Finds helm, and runs it within limits.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use fitout_plan::Fault;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;
/// How much of helm's complaint is passed on.
const QUOTED_CHARS: usize = 1500;

/// Each process takes some 50 to 100 MiB, whichever stack it is for.
static PROCESSES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4))));

pub struct Program {
    path: PathBuf,
    /// Tells one helm from another without running it.
    pub identity: String,
}

/// What a run that succeeded has printed.
#[derive(Debug)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn find() -> Result<Self, Fault> {
        let name = std::env::var_os("FITOUT_HELM").filter(|name| !name.is_empty()).unwrap_or_else(|| "helm".into());
        let found =
            which::which(&name).ok().and_then(|path| Some((path.metadata().ok()?, std::path::absolute(path).ok()?)));
        let (file, path) = found.ok_or_else(|| {
            Fault::invalid(format!(
                "charts need helm, and `{}` is no program that can be run. Install helm 3 or 4, or set FITOUT_HELM to \
                 its path",
                name.display()
            ))
        })?;
        Ok(Self { identity: format!("{} {} {:?}", path.display(), file.len(), file.modified().ok()), path })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.env_remove(fitout_engine::NOTIFY_URL_VARIABLE);
        command
    }
}

async fn read_within_limit(stream: Option<impl AsyncRead + Unpin>) -> Result<String, String> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await.map_err(|error| error.to_string())?;
    }
    if bytes.len() as u64 > MAX_OUTPUT_BYTES {
        return Err(format!("helm printed more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20));
    }
    String::from_utf8(bytes).map_err(|_| "helm printed something that is not UTF-8 text".into())
}

/// What helm says is wrong, on one line.
fn complaint(stderr: &str) -> String {
    let error = stderr.find("Error: ").map_or(stderr, |at| &stderr[at + "Error: ".len()..]);
    let lines = error.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
    lines.collect::<Vec<_>>().join(" ").chars().take(QUOTED_CHARS).collect()
}

/// The time counts from when its turn comes. The process is killed if it passes a limit, or the caller gives up.
pub async fn run(command: &mut Command, input: &str, limit: Duration) -> Result<Printed, String> {
    let _turn = PROCESSES.acquire().await;
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = piped.spawn().map_err(|error| format!("cannot start helm: {error}"))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A helm that fails early reads none of it, and says why.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        Ok(())
    };
    let work = async {
        let ((), stdout, stderr) = tokio::try_join!(feed, read_within_limit(stdout), read_within_limit(stderr))?;
        match child.wait().await.map_err(|error| error.to_string())? {
            status if status.success() => Ok(Printed { stdout, stderr }),
            status if stderr.trim().is_empty() => Err(format!("helm ended with {status}")),
            _ => Err(complaint(&stderr)),
        }
    };
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| format!("helm took longer than the limit of {} s", limit.as_secs()))?
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shell(script: &str, limit: Duration) -> Result<Printed, String> {
        run(Command::new("sh").args(["-c", script]), "input", limit).await
    }

    #[test]
    fn helm_is_not_given_the_url_for_notifications() {
        let command = Program { path: "helm".into(), identity: String::new() }.command();
        assert_eq!(Vec::from_iter(command.as_std().get_envs()), [("FITOUT_NOTIFY_URL".as_ref(), None)]);
    }

    #[tokio::test]
    async fn a_run_ends_at_either_limit() {
        let long = Duration::from_secs(600);
        assert_eq!(shell("cat", long).await.unwrap().stdout, "input");
        assert!(shell("exec yes", long).await.unwrap_err().contains("limit of 32 MiB"));
        assert!(shell("exec sleep 600", Duration::from_millis(10)).await.unwrap_err().contains("took longer"));
    }

    #[tokio::test]
    async fn a_failure_is_one_whatever_was_printed() {
        let failed =
            shell("echo 'kind: A'; printf 'noise\\nError: bad\\n  value\\n' >&2; exit 1", Duration::from_secs(600));
        assert_eq!(failed.await.unwrap_err(), "bad value");
    }
}
