//! The shared handle: which apiserver is meant, and how a call reaches it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fitout_engine::TokenSource;
use fitout_plan::live::Cluster;
use fitout_plan::{Fault, FaultKind};
use futures::AsyncBufRead;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Method, Request};
use kube::client::Body;
use kube::core::Status;
use kube::core::response::StatusDetails;
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::failure::Failure;
use crate::proxy::Proxy;
use crate::transport::{eks_client, kubeconfig_client, load_kubeconfig};

/// Longer than the 30 s that an admission webhook may take.
const REPLY_TIMEOUT: Duration = Duration::from_secs(35);
/// How long one read is retried while the server is busy.
const READ_PATIENCE: Duration = Duration::from_secs(60);
/// How long calls wait for the first one's connection before they open their own.
const HEAD_START: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub enum Server {
    Eks { cluster: Arc<Cluster>, tokens: Arc<dyn TokenSource> },
    Kubeconfig { path: PathBuf, config: Arc<Config> },
}

impl Server {
    /// The proxy that it is reached through, if there is one.
    pub(crate) fn proxy(&self) -> Option<Proxy> {
        match self {
            Self::Eks { cluster, .. } => Proxy::of_environment(&cluster.endpoint.parse().ok()?),
            Self::Kubeconfig { config, .. } => Proxy::of_kubeconfig(config),
        }
    }
}

/// A server and a pool of connections to it.
pub(crate) struct Link {
    server: Server,
    client: Client,
    /// It leaves out the proxy that the environment names.
    is_direct: bool,
    dialled: AtomicBool,
    first_call_ended: CancellationToken,
}

impl Link {
    fn to(server: Server) -> Result<Arc<Self>, Fault> {
        Self::open(server.clone(), false).or_else(|fault| {
            let direct = Self::around_proxy(server).ok_or_else(|| fault.clone())?;
            tracing::warn!("trying the cluster directly: {fault}");
            Ok(direct)
        })
    }

    /// Version 0.1.0 used `HTTPS_PROXY` for AWS alone, and a host that reached its cluster that way still has to.
    fn around_proxy(server: Server) -> Option<Arc<Self>> {
        server.proxy().filter(|proxy| !proxy.from_kubeconfig).and_then(|_| Self::open(server, true).ok())
    }

    fn open(server: Server, is_direct: bool) -> Result<Arc<Self>, Fault> {
        let proxy = server.proxy().filter(|_| !is_direct);
        let client = match &server {
            Server::Eks { cluster, .. } => eks_client(cluster, proxy)?,
            Server::Kubeconfig { path, config } => kubeconfig_client(config, proxy)
                .map_err(|error| Fault::invalid(format!("kubeconfig {}: {error}", path.display())))?,
        };
        Ok(Arc::new(Self {
            server,
            client,
            is_direct,
            dialled: false.into(),
            first_call_ended: CancellationToken::new(),
        }))
    }

    async fn token(&self, rejected: Option<&str>) -> Result<Option<String>, Fault> {
        match &self.server {
            Server::Eks { tokens, .. } => tokens.token(rejected).await.map(Some),
            Server::Kubeconfig { .. } => Ok(None),
        }
    }
}

/// One cluster's API. Clones share their connections. It must be made and used inside a tokio runtime.
#[derive(Clone)]
pub struct Kubernetes {
    link: watch::Sender<Arc<Link>>,
}

impl Kubernetes {
    /// Makes no call, and never reads the ambient kubeconfig.
    pub fn connect(cluster: &Cluster, tokens: Arc<dyn TokenSource>) -> Result<Self, Fault> {
        Self::at(Server::Eks { cluster: Arc::new(cluster.clone()), tokens })
    }

    /// Uses the file's current context.
    pub async fn from_kubeconfig(path: &Path) -> Result<Self, Fault> {
        let config = Arc::new(load_kubeconfig(path).await?);
        Self::at(Server::Kubeconfig { path: path.into(), config })
    }

    pub(crate) fn at(server: Server) -> Result<Self, Fault> {
        Ok(Self { link: watch::Sender::new(Link::to(server)?) })
    }

    /// Moves every clone, lease and watch if the endpoint, its exposure or its CA has changed. A kubeconfig stays.
    pub(crate) fn follow(&self, cluster: &Cluster) -> Result<(), Fault> {
        if let Server::Eks { cluster: known, tokens } = &self.link().server
            && (known.endpoint != cluster.endpoint
                || known.certificate_authority != cluster.certificate_authority
                || known.public_endpoint != cluster.public_endpoint)
        {
            let server = Server::Eks { cluster: Arc::new(cluster.clone()), tokens: tokens.clone() };
            self.link.send_replace(Link::to(server)?);
        }
        Ok(())
    }

    pub(crate) fn link(&self) -> Arc<Link> {
        self.link.borrow().clone()
    }

    pub(crate) fn link_changes(&self) -> watch::Receiver<Arc<Link>> {
        self.link.subscribe()
    }

    /// Gives up on a link that has gone silent, since its pool would keep handing out the dead connection.
    pub(crate) fn redial(&self, silent: &Arc<Link>) {
        self.link.send_if_modified(|link| {
            Arc::ptr_eq(link, silent)
                && Link::open(link.server.clone(), link.is_direct).map(|fresh| *link = fresh).is_ok()
        });
    }

    /// A read that the server turns away for now is sent again, so a long list goes on from the page that it had
    /// reached.
    pub(crate) async fn send<T: DeserializeOwned>(&self, call: &Call<'_>) -> Result<T, Failure> {
        let (began, mut failures) = (Instant::now(), 0);
        loop {
            let failure = match self.send_within(REPLY_TIMEOUT, call).await {
                Err(failure) if call.method == Method::GET => failure,
                reply => return reply,
            };
            let pause = failure.pause_before_retry(failures).filter(|pause| began.elapsed() + *pause <= READ_PATIENCE);
            let Some(pause) = pause else { return Err(failure) };
            sleep(pause).await;
            failures += 1;
        }
    }

    pub(crate) async fn send_within<T: DeserializeOwned>(
        &self,
        limit: Duration,
        call: &Call<'_>,
    ) -> Result<T, Failure> {
        let body = self.exchange(limit, call, read_reply).await?;
        serde_json::from_slice(&body).map_err(|error| Failure::unreadable(call, &error))
    }

    pub(crate) async fn stream(&self, call: &Call<'_>) -> Result<impl AsyncBufRead + use<>, Failure> {
        self.exchange(REPLY_TIMEOUT, call, |client, request| async move { client.request_stream(request).await }).await
    }

    /// What the server means by an error that it sent in the middle of a watch.
    pub(crate) fn explain(&self, call: &Call<'_>, error: kube::Error) -> Failure {
        Failure::of(call, &self.link().server, error)
    }

    /// If the environment's proxy does not lead to the cluster and a direct connection does, that is kept.
    async fn exchange<T, Reply: Future<Output = kube::Result<T>>>(
        &self,
        limit: Duration,
        call: &Call<'_>,
        send: impl Fn(Client, Request<Vec<u8>>) -> Reply,
    ) -> Result<T, Failure> {
        let link = self.link();
        let failure = match self.exchange_over(&link, limit, call, &send).await {
            Err(failure)
                if failure.fault.kind == FaultKind::Unreachable && call.method == Method::GET && !link.is_direct =>
            {
                failure
            }
            reply => return reply,
        };
        let Some(direct) = Link::around_proxy(link.server.clone()) else { return Err(failure) };
        match self.exchange_over(&direct, limit, call, &send).await {
            Err(again) if again.code().is_none() => Err(failure),
            reply => {
                if !self.link.send_replace(direct).is_direct {
                    tracing::warn!("the cluster is reached directly, after this: {}", failure.fault);
                }
                reply
            }
        }
    }

    async fn exchange_over<T, Reply: Future<Output = kube::Result<T>>>(
        &self,
        link: &Arc<Link>,
        limit: Duration,
        call: &Call<'_>,
        send: &impl Fn(Client, Request<Vec<u8>>) -> Reply,
    ) -> Result<T, Failure> {
        let mut token = link.token(None).await?;
        let _first = if link.dialled.swap(true, Ordering::Relaxed) {
            let _ = timeout(HEAD_START, link.first_call_ended.cancelled()).await;
            None
        } else {
            Some(link.first_call_ended.clone().drop_guard())
        };
        let (mut may_resign, mut may_resend) = (token.is_some(), call.method == Method::GET);
        loop {
            let Ok(reply) = timeout(limit, send(link.client.clone(), request(call, token.as_deref())?)).await else {
                self.redial(link);
                let message = format!("{call}: no reply within {} s", limit.as_secs());
                return Err(Fault::new(FaultKind::Transient, message).into());
            };
            let failure = match reply {
                Ok(reply) => return Ok(reply),
                Err(error) => Failure::of(call, &link.server, error),
            };
            if failure.code() == Some(401) && std::mem::take(&mut may_resign) {
                token = link.token(token.as_deref()).await?;
            } else if !(failure.is_lost_reply() && std::mem::take(&mut may_resend)) {
                return Err(failure);
            }
        }
    }
}

/// The body of a success. kube's own helpers drop the headers of a refusal, and with them `Retry-After`.
async fn read_reply(client: Client, request: Request<Vec<u8>>) -> kube::Result<Vec<u8>> {
    let (head, body) = client.send(request.map(Body::from)).await?.into_parts();
    let body = body.collect_bytes().await?;
    if head.status.is_success() {
        return Ok(body.into());
    }
    let mut status: Status = serde_json::from_slice(&body)
        .unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&body).trim(), head.status.as_str()));
    status.code = head.status.as_u16();
    if let Some(seconds) = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok()) {
        let blank = || serde_json::from_str("{}").ok();
        status.details = status.details.or_else(blank).map(|it| StatusDetails { retry_after_seconds: seconds, ..it });
    }
    Err(kube::Error::Api(status.into()))
}

fn request(call: &Call<'_>, token: Option<&str>) -> Result<Request<Vec<u8>>, Fault> {
    let malformed = |error: http::Error| Fault::invalid(format!("{call}: {error}"));
    let mut request = Request::builder()
        .method(&call.method)
        .uri(&call.uri)
        .header(USER_AGENT, concat!("fitout/", env!("CARGO_PKG_VERSION")))
        .header(ACCEPT, call.accept)
        .header(CONTENT_TYPE, call.content_type);
    if let Some(token) = token {
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).map_err(|error| malformed(error.into()))?;
        bearer.set_sensitive(true);
        request = request.header(AUTHORIZATION, bearer);
    }
    request.body(call.body.clone()).map_err(malformed)
}
