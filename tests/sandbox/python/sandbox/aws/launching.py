"""Why a node group that EKS has accepted ends in CREATE_FAILED."""

from moto.ec2.models.instance_types import INSTANCE_TYPES

from sandbox.aws import compute, ec2, kms
from sandbox.aws.api import Call
from sandbox.aws.world import Cluster
from sandbox.kube import eks_objects
from sandbox.server import Json

JOIN_FAILURE = {"code": "NodeCreationFailure", "message": "Instances failed to join the kubernetes cluster"}
UNHEALTHY = {"code": "NodeCreationFailure", "message": "Unhealthy nodes in the kubernetes cluster"}
ENDPOINTS = ("ec2", "ecr.api", "ecr.dkr", "s3")


def launch_failure(reason: str) -> Json:
    return {"code": "AsgInstanceLaunchFailures", "message": f"Could not launch instances. {reason}"}


def routes_of(call: Call, subnet: Json) -> list[Json]:
    own = ec2.find(call, "DescribeRouteTables", "RouteTables", "association.subnet-id", subnet["SubnetId"])
    return [route for table in own for route in table["Routes"]]


def subnet_problem(call: Call, cluster: Cluster, subnet: Json) -> Json | None:
    name, routes = subnet["SubnetId"], routes_of(call, subnet)
    default = [route for route in routes if route.get("DestinationCidrBlock") == "0.0.0.0/0"]
    if any(route.get("GatewayId", "").startswith("igw-") for route in default) and not subnet["MapPublicIpOnLaunch"]:
        return {"code": "Ec2SubnetInvalidConfiguration", "message": f"{name} does not assign public IP addresses"}
    if cluster.view["kubernetesNetworkConfig"]["ipFamily"] == "ipv6" and not subnet.get("AssignIpv6AddressOnCreation"):
        return {"code": "Ec2SubnetMissingIpv6Assignment", "message": f"{name} does not assign IPv6 addresses"}
    if default:
        return None
    endpoints = ec2.find(call, "DescribeVpcEndpoints", "VpcEndpoints", "vpc-id", subnet["VpcId"])
    services = {each["ServiceName"].partition(f".{call.region}.")[2] for each in endpoints}
    return None if services >= set(ENDPOINTS) else JOIN_FAILURE


def volume_problem(call: Call, volume: Json) -> Json | None:
    if volume.get("Throughput", 0) * 4 > volume.get("Iops", 3000):
        return launch_failure("Throughput (MiBps) to iops ratio is too high; maximum is 0.250000 MiBps per iops")
    if volume.get("Encrypted") and not kms.admits_auto_scaling(
        call, volume.get("KmsKeyId", call.regional.default_volume_key)
    ):
        return launch_failure("Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state")
    return None


def template_problem(call: Call, types: list[str], zones: list[str], data: Json) -> Json | None:
    """What fails a roll as well."""
    if "KeyName" in data and not ec2.find(call, "DescribeKeyPairs", "KeyPairs", "key-name", data["KeyName"]):
        return launch_failure(f"The key pair '{data['KeyName']}' does not exist")
    if name := data.get("Placement", {}).get("GroupName"):
        group = call.regional.placement_groups.get(name)
        if not group or (group["Strategy"] == "cluster" and len(zones) > 1):
            return launch_failure(f"The placement group '{name}' cannot be used")
    target = data.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
    if name := target.get("CapacityReservationId"):
        held = call.regional.reservations.get(name, {})
        if ([held.get("InstanceType")], [held.get("AvailabilityZone")]) != (types, zones):
            return launch_failure("The instance does not match the capacity reservation")
    adapters = sum(each.get("InterfaceType") == "efa" for each in data.get("NetworkInterfaces", []))
    if any(adapters > compute.efa_interfaces(each) for each in types):
        return launch_failure("EFA interfaces are not supported on this instance type")
    volumes = (mapping.get("Ebs", {}) for mapping in data.get("BlockDeviceMappings", []))
    return next(filter(None, (volume_problem(call, volume) for volume in volumes)), None)


def can_assign_ipv6(call: Call, role: Json) -> bool:
    policies = call.moto("iam", "ListRolePolicies", RoleName=role["RoleName"])["PolicyNames"]
    documents = (call.moto("iam", "GetRolePolicy", RoleName=role["RoleName"], PolicyName=each) for each in policies)
    return any("AssignIpv6Addresses" in each["PolicyDocument"] for each in documents)


def network_problem(call: Call, cluster: Cluster, role: Json, types: list[str]) -> Json | None:
    addon = cluster.addons.get("vpc-cni")
    if not addon and not eks_objects.has_cni(call.world.kubelet.plane.client):
        return UNHEALTHY
    if cluster.view["kubernetesNetworkConfig"]["ipFamily"] != "ipv6":
        return None
    has_own_role = addon and (addon.view.get("serviceAccountRoleArn") or addon.view["podIdentityAssociations"])
    is_xen = any(INSTANCE_TYPES[each].get("Hypervisor") == "xen" for each in types)
    return UNHEALTHY if is_xen or not (has_own_role or can_assign_ipv6(call, role)) else None


def problem(call: Call, cluster: Cluster, role: Json, types: list[str], subnets: list[Json], data: Json) -> Json | None:
    """The first reason why no node would come up."""
    zones = sorted({subnet["AvailabilityZone"] for subnet in subnets})
    if lacking := [zone for zone in zones if not any(compute.is_offered(each, zone) for each in types)]:
        return launch_failure(f"Your requested instance type is not supported in your requested zone ({lacking[0]})")
    # aws-auth gets the ARN as it was given, and a node signs in without the path.
    if cluster.view["accessConfig"]["authenticationMode"] == "CONFIG_MAP" and role["Path"] != "/":
        return JOIN_FAILURE
    in_subnets = next(filter(None, (subnet_problem(call, cluster, subnet) for subnet in subnets)), None)
    return template_problem(call, types, zones, data) or in_subnets or network_problem(call, cluster, role, types)
