//! The cluster can be reached through a proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::harness::{Run, World, stack};

const STACK: &str = "serviceAccounts: {default/app: {role: {policyArns: [AmazonS3ReadOnlyAccess]}}}";
const LOGIN: &str = "ann:hunter2";
const BASIC: &str = "Proxy-Authorization: Basic YW5uOmh1bnRlcjI=";

/// Speaks HTTP CONNECT and SOCKS 5 on loopback. Whatever it is asked for, it leads to the sandbox's apiserver alone.
struct Proxy {
    address: String,
    tunnels: Arc<AtomicUsize>,
}

impl Proxy {
    fn start(world: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), tunnels: Arc::default() };
        let (server, tunnels) = (world.kubernetes_url().replace("https://", ""), proxy.tunnels.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, tunnels) = (server.clone(), tunnels.clone());
                thread::spawn(move || serve(client, &server, &tunnels));
            }
        });
        proxy
    }

    /// How many it has opened since it was last asked.
    fn take_tunnels(&self) -> usize {
        self.tunnels.swap(0, Ordering::Relaxed)
    }
}

fn serve(mut client: TcpStream, server: &str, tunnels: &AtomicUsize) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    if reader.fill_buf()?.first() == Some(&5) {
        // A greeting that offers no login, then a request for an IPv4 address.
        reader.read_exact(&mut [0; 3])?;
        client.write_all(&[5, 0])?;
        reader.read_exact(&mut [0; 10])?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    } else {
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        if !head.contains(&format!("CONNECT {server} HTTP/1.1")) || !head.contains(&BASIC.into()) {
            return client.write_all(b"HTTP/1.1 407 Who?\r\n\r\n");
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    tunnels.fetch_add(1, Ordering::Relaxed);
    let mut upstream = TcpStream::connect(server)?;
    let mut replies = upstream.try_clone()?;
    thread::spawn(move || io::copy(&mut replies, &mut client));
    io::copy(&mut reader, &mut upstream)?;
    upstream.shutdown(Shutdown::Both)
}

fn run(world: &World, args: &str, https_proxy: &str, no_proxy: &str) -> Run {
    let run = Run::from(world.fitout(args).env("HTTPS_PROXY", https_proxy).env("NO_PROXY", no_proxy).output().unwrap());
    assert!(!run.stdout.contains("hunter") && !run.stderr.contains("hunter"), "{}", run.stderr);
    run
}

#[test]
fn https_proxy_leads_to_the_cluster_unless_no_proxy_has_it() {
    let world = World::new(&stack(STACK));
    let proxy = Proxy::start(&world);
    let url = format!("http://{LOGIN}@{}", proxy.address);
    run(&world, "apply --yes --log-level trace", &url, "").exits(0);
    world.kubectl(&["get", "serviceaccount", "app"]);
    assert!(proxy.take_tunnels() > 0);
    run(&world, "plan --detailed-exitcode", &url, "example.org,127.0.0.0/8").exits(0);
    assert_eq!(proxy.take_tunnels(), 0);

    // A host that reaches the cluster by itself goes on working.
    let refused = run(&world, "plan", &url.replace("hunter2", "hunter3"), "").exits(0).says("reached directly");
    refused
        .says(&format!("through the proxy http://{}", proxy.address))
        .says("authorization required")
        .says("NO_PROXY");
    run(&world, "plan", &url.replace("http:", "https:"), "").exits(0).says("Set HTTPS_PROXY to an http:// URL");
    world.set_endpoint(&fitout_sandbox::Cluster::demo(), fitout_sandbox::Endpoint::Refusing);
    run(&world, "plan", &url, "").exits(1).says("through the proxy");
}

#[test]
fn a_kubeconfigs_proxy_url_outranks_the_environment() {
    let world = World::new(&stack(STACK));
    let (proxy, ambient) = (Proxy::start(&world), Proxy::start(&world));
    let config = world.kubectl_json(&["config", "view", "--raw", "--flatten"]);
    let with = |args: &str, proxy_url: Option<String>, no_proxy: &str| {
        let mut config = config.clone();
        config["clusters"][0]["cluster"]["proxy-url"] = proxy_url.into();
        std::fs::write(world.dir().join("kubeconfig"), config.to_string()).unwrap();
        run(
            &world,
            &format!("{args} --kubeconfig kubeconfig"),
            &format!("http://{LOGIN}@{}", ambient.address),
            no_proxy,
        )
    };
    let at = |start: &str| Some(format!("{start}{}", proxy.address));
    with("apply --yes", at(&format!("http://{LOGIN}@")), "127.0.0.1").exits(0);
    assert!(proxy.take_tunnels() > 0);
    with("plan --detailed-exitcode", at("socks5://"), "").exits(0);
    assert!(proxy.take_tunnels() > 0);
    // A server on loopback is the near end of a tunnel.
    with("plan --detailed-exitcode", None, "").exits(0);

    with("plan", at("http://"), "").exits(1).says("authorization required").says("check the kubeconfig's proxy-url");
    for scheme in ["ftp", "https"] {
        with("plan", at(&format!("{scheme}://{LOGIN}@")), "").exits(1).says("must begin with http:// or socks5://");
    }
    assert_eq!((proxy.take_tunnels(), ambient.take_tunnels()), (0, 0));
}
