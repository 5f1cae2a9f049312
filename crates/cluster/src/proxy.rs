//! Which proxy, if any, leads to an apiserver. The rules are kubectl's.

use std::fmt;
use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use kube::Config;

/// Prints without its credentials.
pub struct Proxy {
    /// Where it is, and how to sign in to it.
    pub route: Intercept,
    /// A kubeconfig names it, and not the environment.
    pub from_kubeconfig: bool,
}

impl Proxy {
    /// The one that `HTTPS_PROXY` names, unless `NO_PROXY` has the server.
    pub fn of_environment(server: &Uri) -> Option<Self> {
        let route = Matcher::from_env().intercept(server).filter(|_| server.scheme_str() == Some("https"))?;
        Some(Self { route, from_kubeconfig: false })
    }

    /// `proxy-url` outranks the environment, which does not apply to the near end of a tunnel.
    pub fn of_kubeconfig(config: &Config) -> Option<Self> {
        let server = &config.cluster_url;
        match &config.proxy_url {
            Some(url) => {
                let route = Matcher::builder().all(url.to_string()).build().intercept(server)?;
                Some(Self { route, from_kubeconfig: true })
            }
            None if server.host().is_some_and(is_loopback) => None,
            None => Self::of_environment(server),
        }
    }

    /// What to do when no connection comes about.
    pub fn advice(&self) -> &'static str {
        if self.from_kubeconfig {
            "check the kubeconfig's proxy-url, and that the proxy may reach the server"
        } else {
            "check HTTPS_PROXY and that the proxy may reach the endpoint, or add the endpoint's host to NO_PROXY"
        }
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A password with a raw `@` leaves its end in the authority, so that is not printed whole.
        let uri = self.route.uri();
        write!(f, "the proxy {}://{}", uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default())?;
        uri.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
