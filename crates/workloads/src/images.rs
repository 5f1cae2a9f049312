//! Which image each component runs. The containers' arguments are known to suit these tags.

use std::collections::BTreeMap;

use fitout_spec::{Stack, WorkloadCommon};

use crate::{Context, Error};

const PUBLIC_REGISTRY: &str = "public.ecr.aws";
/// The value of `registry` that stands for EKS's own in the cluster's region.
const EKS_REGISTRY: &str = "eks";

/// Key, repository and tag. The keys are stored in clusters, so they never change.
const IMAGES: [(&str, &str, &str); 12] = [
    ("ebsCsi.driver", "ebs-csi-driver/aws-ebs-csi-driver", "v1.64.0"),
    ("ebsCsi.provisioner", "csi-components/csi-provisioner", "v6.3.0-eksbuild.4"),
    ("ebsCsi.attacher", "csi-components/csi-attacher", "v4.12.0-eksbuild.5"),
    ("ebsCsi.resizer", "csi-components/csi-resizer", "v2.2.1-eksbuild.3"),
    ("ebsCsi.snapshotter", "csi-components/csi-snapshotter", "v8.6.0-eksbuild.5"),
    ("ebsCsi.registrar", "csi-components/csi-node-driver-registrar", "v2.17.0-eksbuild.5"),
    ("ebsCsi.livenessProbe", "csi-components/livenessprobe", "v2.19.0-eksbuild.5"),
    ("efsCsi.driver", "efs-csi-driver/amazon/aws-efs-csi-driver", "v3.4.1"),
    ("efsCsi.provisioner", "csi-components/csi-provisioner", "v6.3.0-eksbuild.2"),
    ("efsCsi.registrar", "csi-components/csi-node-driver-registrar", "v2.17.0-eksbuild.3"),
    ("efsCsi.livenessProbe", "csi-components/livenessprobe", "v2.19.0-eksbuild.3"),
    ("nodeTerminationHandler.handler", "aws-ec2/aws-node-termination-handler", "v1.25.6"),
];

/// This release's tag for each image, under keys such as `ebsCsi.provisioner`.
pub fn default_images() -> BTreeMap<String, String> {
    IMAGES.iter().map(|(key, _, tag)| ((*key).to_owned(), (*tag).to_owned())).collect()
}

pub(crate) fn image(cx: &Context, workload: WorkloadCommon, component: &str) -> String {
    let key = format!("{}.{component}", workload.key);
    let (_, path, built_in) = IMAGES.iter().find(|image| image.0 == key).expect("every component is in the table");
    let own = workload.images.get(component).cloned().unwrap_or_default();
    let repository =
        own.repository.unwrap_or_else(|| match (workload.registry, eks_registry(&cx.stack.cluster.region)) {
            (Some(EKS_REGISTRY), Some(host)) => format!("{host}/eks/{}", path.rsplit('/').next().unwrap_or(path)),
            (registry, _) => format!("{}/{path}", registry.unwrap_or(PUBLIC_REGISTRY)),
        });
    let version = workload.version.filter(|_| ["driver", "handler"].contains(&component));
    let version = version.map(|version| format!("v{}", version.trim_start_matches('v')));
    let tag = own.tag.or(version);
    format!("{repository}:{}", tag.as_ref().or(cx.default_images.get(&key)).map_or(*built_in, String::as_str))
}

/// The value of `registry` that puts a component's image in this repository, if it takes one and there is one.
pub(crate) fn registry_of<'a>(workload: &str, component: &str, repository: &'a str, region: &str) -> Option<&'a str> {
    let (_, path, _) = IMAGES.iter().find(|image| image.0 == format!("{workload}.{component}"))?;
    if eks_registry(region).is_some_and(|host| repository.starts_with(&format!("{host}/eks/"))) {
        return Some(EKS_REGISTRY);
    }
    repository.strip_suffix(path)?.strip_suffix('/').filter(|registry| *registry != PUBLIC_REGISTRY)
}

pub(crate) fn check_registries(stack: &Stack) -> Vec<Error> {
    let region = &stack.cluster.region;
    let message = format!("fitout does not know EKS's registry in {region}; set each repository under `images`");
    let unknown = |workload: &WorkloadCommon| workload.registry == Some(EKS_REGISTRY) && eks_registry(region).is_none();
    let workloads = stack.workloads.enabled().filter(unknown);
    workloads.map(|workload| Error::new(&["workloads", workload.key, "registry"], &message)).collect()
}

fn eks_registry(region: &str) -> Option<String> {
    let account = match region {
        "us-east-1" | "us-east-2" | "us-west-1" | "us-west-2" | "ca-central-1" | "sa-east-1" | "eu-west-1"
        | "eu-west-2" | "eu-west-3" | "eu-central-1" | "eu-north-1" | "ap-south-1" | "ap-northeast-1"
        | "ap-northeast-2" | "ap-northeast-3" | "ap-southeast-1" | "ap-southeast-2" => "602401143452",
        "af-south-1" => "877085696533",
        "ap-east-1" => "800184023465",
        "ap-south-2" => "900889452093",
        "ap-southeast-3" => "296578399912",
        "ap-southeast-4" => "491585149902",
        "ca-west-1" => "761377655185",
        "cn-north-1" => "918309763551",
        "cn-northwest-1" => "961992271922",
        "eu-central-2" => "900612956339",
        "eu-south-1" => "590381155156",
        "eu-south-2" => "455263428931",
        "il-central-1" => "066635153087",
        "me-central-1" => "759879836304",
        "me-south-1" => "558608220178",
        "us-gov-east-1" => "151742754352",
        "us-gov-west-1" => "013241004608",
        _ => return None,
    };
    let china = if region.starts_with("cn-") { ".cn" } else { "" };
    Some(format!("{account}.dkr.ecr.{region}.amazonaws.com{china}"))
}
