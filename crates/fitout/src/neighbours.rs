//! The other stacks of a folder, which a stack of a later stage has to read.

use std::path::Path;

use fitout_aws::Shared;
use fitout_engine::{Member, Stages};
use fitout_spec::{Arn, Cluster};

use crate::cli::{Access, Files};
use crate::stacks::{self, Found};

/// The folder whose stacks count, whether `--file` names it or one file in it. A stream has none.
pub fn folder_of(file: &Path) -> Option<&Path> {
    match file.parent() {
        _ if stacks::is_stdin(file) => None,
        _ if file.is_dir() => Some(file),
        _ if !file.is_file() => None,
        Some(parent) if parent != Path::new("") => Some(parent),
        _ => Some(Path::new(".")),
    }
}

/// How messages name a file of the folder.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into()
}

/// A file that gives no stack to go by.
pub fn unreadable(path: &Path, reason: &str) -> Member {
    let cause = reason.lines().next().unwrap_or_default();
    let reason =
        format!("cannot be read, and may be of any stage: {cause}. If it is no stack, begin its name with `_`");
    Member { name: name_of(path), file: Err(reason) }
}

/// Stands for the stacks of a folder that cannot be listed.
pub fn unlisted(cause: &str) -> Member {
    Member { name: "the stack's folder".into(), file: Err(format!("cannot be read: {cause}")) }
}

/// Stands for the stacks that cannot be seen from a file that comes through a pipe.
pub fn unseen() -> Member {
    Member {
        name: "the stack file".into(),
        file: Err("comes from a stream, so its folder is unknown. Name it by its path".into()),
    }
}

/// All the stacks of the folder. Those that are not among the `loaded` are read now.
pub fn load(files: &Files, loaded: &[Found]) -> Vec<Member> {
    let Some(folder) = folder_of(&files.file) else { return vec![unseen()] };
    let paths = match fitout_spec::stack_files(folder) {
        Ok(paths) => paths,
        Err(cause) => return vec![unlisted(&cause.to_string())],
    };
    let member = |Found { path, result }| match result {
        Ok(file) => Member { name: name_of(&path), file: Ok((file.stack.clone(), file.loaded.digest.clone())) },
        Err(errors) => unreadable(&path, &errors.to_string()),
    };
    let known =
        |path: &Path| loaded.iter().find(|it| it.result.is_ok() && it.path.file_name() == path.file_name()).cloned();
    paths.iter().map(|path| member(known(path).unwrap_or_else(|| stacks::load_one(path)))).collect()
}

/// How a stack of the folder is reached. `--kubeconfig` is for the `reached` cluster only. `--role-arn` speaks for the
/// stacks that the command is given, and for another unless its file names a role, or an account that is not the role's.
fn access_for(cluster: &Cluster, files: &Files, access: &Access, reached: Option<&Cluster>) -> Access {
    let is_given = files.file.is_dir() && (files.clusters.is_empty() || files.clusters.contains(&cluster.name));
    let is_in_account = |role: &str| cluster.account_id.as_deref().is_none_or(|id| Arn::account_in(role) == Some(id));
    Access {
        role_arn: access.role_arn.clone().filter(|it| is_given || (cluster.role_arn.is_none() && is_in_account(it))),
        kubeconfig: access.kubeconfig.clone().filter(|_| reached.is_some_and(|it| stacks::may_be_one(it, cluster))),
        timeout: access.timeout,
    }
}

/// `reached` is the cluster that `--kubeconfig` is for.
pub fn stages(files: &Files, access: &Access, shared: &Shared, reached: Option<Cluster>) -> Stages {
    let (files, access, shared) = (files.clone(), access.clone(), shared.clone());
    Stages::new(Box::new(move |stack| {
        let (access, shared) = (access_for(&stack.cluster, &files, &access, reached.as_ref()), shared.clone());
        Box::pin(async move { Ok(crate::session::open(&stack, &access, &shared, false).await?.session) })
    }))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fitout_spec::Stack;

    use super::*;

    const ROLE: &str = "arn:aws:iam::222222222222:role/fitout";

    fn stack(keys: &str) -> Stack {
        let text = format!("apiVersion: fitout/v1\ncluster: {{name: main, region: us-east-1, {keys}}}");
        fitout_spec::load_str("it.yaml", &text).unwrap().stack
    }

    #[test]
    fn the_flags_do_not_reach_a_cluster_of_the_same_name_in_another_account() {
        let files = Files { file: "stacks/prod.yaml".into(), clusters: Vec::new() };
        let access = Access { role_arn: Some(ROLE.into()), kubeconfig: Some("prod".into()), timeout: Duration::ZERO };
        let (prod, unplaced) = (stack("accountId: '222222222222'"), stack(""));
        let uses_flags = |other: &Stack| {
            let found = access_for(&other.cluster, &files, &access, Some(&prod.cluster));
            (found.role_arn.is_some(), found.kubeconfig.is_some())
        };
        assert_eq!([&prod, &unplaced].map(uses_flags), [(true, true); 2]);
        assert_eq!(stacks::only_cluster([&prod, &unplaced].into_iter()).unwrap(), Some(prod.cluster.clone()));
        for staging in ["accountId: '111111111111'", "roleArn: 'arn:aws:iam::111111111111:role/fitout'"].map(stack) {
            assert_eq!(uses_flags(&staging), (false, false));
            assert!(stacks::only_cluster([&staging, &prod, &unplaced].into_iter()).is_err());
        }
    }
}
