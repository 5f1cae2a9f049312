"""Turns the plain cluster into one as other tools and settings make it."""

from collections.abc import Callable

from sandbox.aws.api import Call
from sandbox.aws.world import Cluster
from sandbox.kube import eks_objects
from sandbox.server import Json


def network_of(call: Call) -> Json:
    return call.regional.network or {}


def without_cni(call: Call, _: Cluster) -> None:
    eks_objects.remove_cni(call.world.kubelet.plane.client)


def isolated(call: Call, cluster: Cluster) -> None:
    """Moves the control plane to subnets of its own, with no route out."""
    vpc, subnets = network_of(call)["vpc"], []
    table = call.moto("ec2", "CreateRouteTable", VpcId=vpc)["RouteTable"]["RouteTableId"]
    for index, zone in enumerate("abc"):
        block = f"10.0.{224 + index}.0/24"
        made = call.moto("ec2", "CreateSubnet", VpcId=vpc, CidrBlock=block, AvailabilityZone=call.region + zone)
        subnets.append(made["Subnet"]["SubnetId"])
        call.moto("ec2", "AssociateRouteTable", RouteTableId=table, SubnetId=subnets[-1])
    cluster.view["resourcesVpcConfig"]["subnetIds"] = subnets


def terraform_aws_eks(call: Call, cluster: Cluster) -> None:
    isolated(call, cluster)
    without_cni(call, cluster)
    cluster.view["tags"] = {"terraform-aws-modules": "eks"}
    for subnets, role in (("private_subnets", "internal-elb"), ("public_subnets", "elb")):
        tag = {"Key": f"kubernetes.io/role/{role}", "Value": "1"}
        call.moto("ec2", "CreateTags", Resources=network_of(call)[subnets], Tags=[tag])


def ipv6(call: Call, cluster: Cluster) -> None:
    cluster.view["kubernetesNetworkConfig"] = {"ipFamily": "ipv6", "serviceIpv6Cidr": "fd12:3456:789a::/108"}
    for subnet in cluster.view["resourcesVpcConfig"]["subnetIds"]:
        call.moto("ec2", "ModifySubnetAttribute", SubnetId=subnet, AssignIpv6AddressOnCreation={"Value": True})


def config_map(_: Call, cluster: Cluster) -> None:
    """The sandbox's own identities keep their access, which stands for their lines in aws-auth."""
    cluster.view["accessConfig"] = {"authenticationMode": "CONFIG_MAP"}


def auto_mode(call: Call, cluster: Cluster) -> None:
    without_cni(call, cluster)
    cluster.view |= {"computeConfig": {"enabled": True}, "accessConfig": {"authenticationMode": "API"}}
    labels = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "eks.amazonaws.com/compute-type": "auto"}
    taints = [{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]
    name = "i-0a1b2c3d4e5f60789"
    call.world.kubelet.register(name, f"aws:///{call.region}a/{name}", labels, taints, cluster.view["version"], True)


def guarded_account(call: Call, _: Cluster) -> None:
    call.world.settings.metadata_tags_by_default = call.world.settings.has_organisation_policy = True


SCENERIES: dict[str, Callable[[Call, Cluster], None]] = {
    each.__name__: each
    for each in (without_cni, isolated, terraform_aws_eks, ipv6, config_map, auto_mode, guarded_account)
}
