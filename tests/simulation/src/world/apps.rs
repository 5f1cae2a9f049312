//! Other people's workloads: their controllers, and the life of their pods.

use fitout_plan::live::{Controller, Demands, ObjectKind, ObjectRef, Pod, Toleration};

use super::{Millis, Protection, SECOND, THEIRS, World};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Owner {
    #[default]
    Deployment,
    StatefulSet,
    /// An operator's kind with no scale subresource.
    Custom,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tolerates {
    #[default]
    Nothing,
    /// The taint `dedicated`.
    Dedicated,
    /// A cordon too.
    Everything,
}

/// What befalls an app's new pods. Those that run already go on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trouble {
    #[default]
    None,
    Refused,
    NeverReady,
    /// They are slow to start, and slow to end.
    Slow,
}

/// Something that befell an app and was not fitout's doing, by the read that would reveal it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blow {
    /// One pod stopped serving.
    Pod,
    /// One pod stopped serving, as its node failed or went.
    Node,
    Scale,
    Budget,
}

/// A workload, alone in its namespace.
#[derive(Debug, Default)]
pub struct App {
    pub namespace: String,
    pub name: String,
    pub owner: Owner,
    pub wanted: usize,
    pub selector: Option<(&'static str, &'static str)>,
    pub tolerates: Tolerates,
    pub budgets: Vec<Protection>,
    /// The service account of its new pods, which IRSA gives that account's role.
    pub account: Option<String>,
    pub trouble: Trouble,
    /// Raising it starts a rollout.
    pub revision: usize,
    pub was_scaled_down: bool,
    pub blows: Vec<(Millis, Blow)>,
}

impl App {
    pub fn controller(&self) -> Controller {
        let (api_version, kind) = match self.owner {
            Owner::Deployment => ("apps/v1", "Deployment"),
            Owner::StatefulSet => ("apps/v1", "StatefulSet"),
            Owner::Custom => ("example.com/v1", "Pool"),
        };
        let (namespace, name) = (self.namespace.clone(), self.name.clone());
        Controller { api_version: api_version.into(), kind: kind.into(), namespace, name }
    }

    fn demands(&self) -> Demands {
        let exists = |key: &str| Toleration { key: key.into(), operator: "Exists".into(), ..Toleration::default() };
        let tolerations = match self.tolerates {
            Tolerates::Nothing => Vec::new(),
            Tolerates::Dedicated => vec![exists("dedicated")],
            Tolerates::Everything => vec![exists("")],
        };
        let node_selector = self.selector.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Demands { node_selector, tolerations, ..Demands::default() }
    }
}

#[derive(Default)]
pub struct Replica {
    pub live: Pod,
    /// Its place in [`World::apps`].
    pub app: usize,
    pub account: Option<String>,
    pub crashing: bool,
    pub made_at: Millis,
    pub scheduled_at: Millis,
    /// When it became Ready, or is due to.
    pub ready_at: Millis,
    pub(super) gone_at: Option<Millis>,
    revision: usize,
}

impl Replica {
    pub fn is_on(&self, node: &str) -> bool {
        self.live.node.as_deref() == Some(node)
    }
}

impl World {
    /// Whether it really takes traffic, whatever it says.
    pub fn serves(&self, pod: &Replica) -> bool {
        let node = pod.live.node.as_ref().and_then(|name| self.nodes.get(name));
        pod.live.ready && !pod.live.terminating && node.is_some_and(|it| it.live.ready)
    }

    /// Without those that are ending.
    pub fn pods_of(&self, app: usize) -> impl Iterator<Item = &Replica> {
        self.pods.iter().filter(move |pod| pod.app == app && !pod.live.terminating)
    }

    pub fn serving(&self, app: usize) -> usize {
        self.pods_of(app).filter(|pod| self.serves(pod)).count()
    }

    /// Whether fitout has no way to ask how many pods the app wants.
    pub fn is_opaque(&self, app: usize) -> bool {
        let owner = self.apps[app].owner;
        owner == Owner::Custom || (owner == Owner::StatefulSet && self.released_rbac)
    }

    pub fn scale(&mut self, app: usize, wanted: usize) {
        let it = &mut self.apps[app];
        it.was_scaled_down |= wanted < it.wanted;
        it.wanted = wanted;
        it.blows.push((self.now, Blow::Scale));
    }

    pub fn crash(&mut self, at: usize) {
        self.note_loss(at);
        let pod = &mut self.pods[at];
        (pod.crashing, pod.live.ready, pod.live.trouble) = (true, false, Some("CrashLoopBackOff".into()));
        pod.live.failing = true;
    }

    pub fn heal(&mut self, app: usize) {
        self.apps[app].trouble = Trouble::None;
        for pod in self.pods.iter_mut().filter(|pod| pod.app == app && pod.crashing) {
            (pod.crashing, pod.ready_at) = (false, self.now + 2 * SECOND);
        }
    }

    /// Rolls the app out again, on the newest of the stack's accounts if it uses one.
    pub fn restart(&mut self, app: usize) {
        self.apps[app].revision += 1;
        self.move_to_newest_account(app);
    }

    fn move_to_newest_account(&mut self, app: usize) {
        let accounts = self.objects.iter().filter(|(it, _)| {
            let in_namespace = it.namespace.as_ref() == Some(&self.apps[app].namespace);
            it.kind == ObjectKind::ServiceAccount && in_namespace && !it.name.contains(THEIRS)
        });
        let newest = accounts.max_by_key(|(_, it)| it["metadata"]["uid"].as_str().map(|uid| (uid.len(), uid)));
        self.apps[app].account = newest.map(|(it, _)| it.name.clone());
    }

    fn note_loss(&mut self, at: usize) {
        if self.serves(&self.pods[at]) {
            self.apps[self.pods[at].app].blows.push((self.now, Blow::Pod));
        }
    }

    pub(super) fn terminate(&mut self, at: usize) {
        let is_slow = self.apps[self.pods[at].app].trouble == Trouble::Slow;
        let gone_at = self.now + self.rng.u64(if is_slow { 10..35 } else { 1..3 }) * SECOND;
        let pod = &mut self.pods[at];
        pod.live.terminating = true;
        pod.gone_at.get_or_insert(gone_at);
        let name = pod.live.name.clone();
        self.happens("cluster", format_args!("{name} is terminating"));
    }

    fn make_pod(&mut self, at: usize, name: Option<String>) {
        if self.apps[at].trouble == Trouble::Refused {
            return;
        }
        let account = |app: &App| {
            app.account.as_ref().map(|name| ObjectRef::new(ObjectKind::ServiceAccount, Some(&app.namespace), name))
        };
        if account(&self.apps[at]).is_none_or(|it| !self.objects.contains_key(&it)) {
            self.move_to_newest_account(at);
        }
        let (uid, app) = (self.new_id("pod"), &self.apps[at]);
        let name = name.unwrap_or_else(|| format!("{}-{uid}", app.name));
        let (mut controller, mut labels) = (app.controller(), vec![("app".into(), app.name.clone())]);
        match app.owner {
            Owner::Deployment => {
                let hash = format!("r{}", app.revision);
                (controller.kind, controller.name) = ("ReplicaSet".into(), format!("{}-{hash}", app.name));
                labels.push(("pod-template-hash".into(), hash));
            }
            Owner::StatefulSet => labels.push(("statefulset.kubernetes.io/pod-name".into(), name.clone())),
            Owner::Custom => {}
        }
        let annotations = account(app).map(|it| &self.objects[&it]["metadata"]["annotations"]);
        let live = Pod {
            namespace: app.namespace.clone(),
            name,
            uid,
            created_at: self.timestamp(),
            labels: labels.into_iter().collect(),
            controller: Some(controller),
            demands: app.demands(),
            trouble: Some("Unschedulable".into()),
            failing: true,
            irsa_role: annotations.and_then(|it| it["eks.amazonaws.com/role-arn"].as_str()).map(Into::into),
            ..Pod::default()
        };
        let (account, revision, crashing) = (app.account.clone(), app.revision, app.trouble == Trouble::NeverReady);
        self.pods.push(Replica { live, app: at, account, revision, crashing, made_at: self.now, ..Replica::default() });
        self.stir();
    }

    /// A pod is made again only once its namesake is gone. A rollout takes one at a time.
    fn run_stateful_set(&mut self, app: usize) {
        let names: Vec<_> = (0..self.apps[app].wanted).map(|it| format!("{}-{it}", self.apps[app].name)).collect();
        let is_outdated = |pod: &Replica| pod.revision != self.apps[app].revision && self.serving(app) == names.len();
        let is_spare = |pod: &Replica| {
            pod.app == app && !pod.live.terminating && (!names.contains(&pod.live.name) || is_outdated(pod))
        };
        if let Some(at) = self.pods.iter().rposition(is_spare) {
            self.note_loss(at);
            self.terminate(at);
        }
        for name in names {
            if self.pods.iter().all(|pod| pod.live.name != name) {
                self.make_pod(app, Some(name));
            }
        }
    }

    /// A rollout adds one pod, and takes an old one away when that costs no Ready replica.
    fn run_replicas(&mut self, app: usize) {
        let App { wanted, revision, .. } = self.apps[app];
        let all = self.pods_of(app).count();
        let old = self.pods_of(app).filter(|pod| pod.revision != revision).count();
        let most = wanted + old.min(1);
        for _ in 0..most.saturating_sub(all).min(wanted.saturating_sub(all - old)) {
            self.make_pod(app, None);
        }
        let may_go = |pod: &Replica| {
            let is_spare = pod.revision != revision && (!pod.live.ready || self.serving(app) > wanted);
            pod.app == app && !pod.live.terminating && (all > most || (all > wanted && is_spare))
        };
        let candidates = self.pods.iter().enumerate().filter(|(_, pod)| may_go(pod));
        if let Some((at, _)) = candidates.min_by_key(|(_, pod)| (pod.live.ready, pod.revision)) {
            self.note_loss(at);
            self.terminate(at);
        }
    }

    pub(super) fn run_apps(&mut self) {
        let (now, before) = (self.now, self.pods.len());
        self.pods.retain(|pod| pod.gone_at.is_none_or(|at| now < at));
        if self.pods.len() < before {
            self.stir();
        }
        for at in 0..self.pods.len() {
            let pod = &mut self.pods[at];
            if pod.live.node.is_some()
                && !pod.live.ready
                && !pod.crashing
                && pod.gone_at.is_none()
                && now >= pod.ready_at
            {
                (pod.live.ready, pod.live.trouble, pod.live.failing, pod.ready_at) = (true, None, false, now);
                let (name, app) = (pod.live.name.clone(), pod.app);
                let (serving, wanted) = (self.serving(app), self.apps[app].wanted);
                self.happens("cluster", format_args!("{name} is Ready ({serving} of {wanted})"));
            }
        }
        for app in 0..self.apps.len() {
            match self.apps[app].owner {
                Owner::StatefulSet => self.run_stateful_set(app),
                _ => self.run_replicas(app),
            }
        }
    }
}
