//! What the apiserver answers.

use fitout_plan::live::{Budget, Controller, Pod, Replicas, Scale};
use fitout_plan::{Fault, FaultKind, KubeAnswer, KubeQuery};
use serde_json::json;

use super::{App, Limit, Owner, Replica, Trouble, World};

fn refusal(app: &App) -> Option<String> {
    (app.trouble == Trouble::Refused).then(|| "pods are forbidden: violates PodSecurity".into())
}

/// `key=value` or `key`, or nothing for all.
fn matches(selector: &str, pod: &Pod) -> bool {
    match selector.split_once('=') {
        Some((key, value)) => pod.labels.get(key).is_some_and(|it| it == value),
        None => selector.is_empty() || pod.labels.contains_key(selector),
    }
}

impl World {
    fn pods_in(&self, namespace: &str, test: impl Fn(&Replica) -> bool) -> Vec<Pod> {
        let pods =
            self.pods.iter().filter(|pod| (namespace.is_empty() || pod.live.namespace == namespace) && test(pod));
        pods.map(|pod| pod.live.clone()).collect()
    }

    fn needs_new_right(&self, resource: &str) -> Result<(), Fault> {
        match self.released_rbac {
            true => Err(Fault::new(FaultKind::Denied, format!("grant this caller the right to read {resource}"))),
            false => Ok(()),
        }
    }

    fn app_of(&self, controller: &Controller) -> Option<&App> {
        self.apps.iter().find(|app| app.name == controller.name)
    }

    fn scale_of(&self, controller: &Controller) -> Result<Scale, Fault> {
        let Some(app) = self.app_of(controller) else { return Ok(Scale::Gone) };
        let refusal = match app.owner {
            Owner::Deployment => refusal(app),
            Owner::StatefulSet => self.needs_new_right("statefulsets/scale").map(|()| None)?,
            Owner::Custom => return Ok(Scale::Unknown),
        };
        Ok(Scale::Wants { replicas: app.wanted, selector: format!("app={}", app.name), refusal, node_name: None })
    }

    fn replicas(&self, owner: Owner) -> impl Iterator<Item = Replicas> {
        self.apps.iter().enumerate().filter(move |(_, app)| app.owner == owner).map(|(at, app)| Replicas {
            controller: app.controller(),
            wanted: app.wanted,
            ready: self.pods_of(at).filter(|pod| pod.live.ready).count(),
            images: Vec::new(),
        })
    }

    fn budgets(&self) -> Vec<Budget> {
        let each = self.apps.iter().flat_map(|app| app.budgets.iter().enumerate().map(move |it| (app, it)));
        each.map(|(app, (at, budget))| Budget {
            namespace: app.namespace.clone(),
            name: format!("{}-{at}", app.name),
            selector: json!({"matchLabels": {"app": app.name}}),
            disruptions_allowed: budget.allowed as i32,
            desired_healthy: budget.desired_healthy as i32,
            expected_pods: budget.expected as i32,
            operated: budget.limit == Limit::Operated,
        })
        .collect()
    }

    pub fn read_kube(&self, query: &KubeQuery) -> Result<KubeAnswer, Fault> {
        use KubeAnswer as A;
        use KubeQuery as Q;
        Ok(match query {
            Q::Objects { kind, selector } => A::Objects(self.list(*kind, selector)),
            Q::Object { target } => A::Object(self.objects.get(target).cloned()),
            Q::Apis {} => A::Apis(Default::default()),
            Q::Served { .. } => A::Served(false),
            Q::Nodes {} => A::Nodes(self.nodes.values().map(|it| it.live.clone()).collect()),
            Q::Pods { namespace } => A::Pods(self.pods_in(namespace, |_| true)),
            Q::PodsOn { node } => A::PodsOn(self.pods_in("", |pod| pod.is_on(node))),
            Q::PodsLabelled { namespace, selector } => {
                A::PodsLabelled(self.pods_in(namespace, |pod| matches(selector, &pod.live)))
            }
            Q::PodsOfAccount { namespace, account } => {
                A::PodsOfAccount(self.pods_in(namespace, |pod| pod.account.as_ref() == Some(account)))
            }
            Q::Scale { controller } => A::Scale(self.scale_of(controller)?),
            Q::CreationFailure { controller } => {
                self.needs_new_right("events")?;
                A::CreationFailure(self.app_of(controller).and_then(refusal))
            }
            Q::Deployments {} => {
                let controller = Controller { name: "cluster-autoscaler".into(), ..Controller::default() };
                let autoscaler = Replicas { controller, wanted: 1, ready: 1, images: Vec::new() };
                A::Deployments(
                    self.replicas(Owner::Deployment).chain(self.has_autoscaler.then_some(autoscaler)).collect(),
                )
            }
            Q::StatefulSets {} => {
                self.needs_new_right("statefulsets")?;
                A::StatefulSets(self.replicas(Owner::StatefulSet).collect())
            }
            Q::NodePools {} => A::NodePools(None),
            Q::Budgets {} => A::Budgets(self.budgets()),
            Q::Volumes {} => A::Volumes(Vec::new()),
            other => panic!("nothing in these stacks needs {other:?}"),
        })
    }
}
