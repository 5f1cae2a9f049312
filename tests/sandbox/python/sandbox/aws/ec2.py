"""EC2's refusals and rewriting over moto's security groups, with network interfaces and images of its own."""

import ipaddress
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from sandbox.aws.api import Call, check_tags, handles, require, tag_map
from sandbox.aws.errors import AwsError
from sandbox.aws.world import new_id
from sandbox.server import Json

INVALID = "InvalidParameterValue"
GROUP_TEXT = re.compile(r"[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}")


def filtered(call: Call, items: list[Json], fields: dict[str, Callable[[Json], list[str]]]) -> list[Json]:
    def values(item: Json, name: str) -> list[str]:
        tags = tag_map(item.get("Tags", []))
        if name.startswith("tag:"):
            return [value for key, value in tags.items() if key == name[4:]]
        return list(tags) if name == "tag-key" else fields[name](item)

    for rule in call.get("Filters", []):
        name, patterns = rule["Name"], [each.replace("[", "[[]") for each in rule.get("Values", [])]
        require(name in fields or name.startswith(("tag:", "tag-key")), INVALID, f"The filter '{name}' is invalid")
        items = [
            item for item in items if any(fnmatchcase(have, want) for have in values(item, name) for want in patterns)
        ]
    return items


def creation_tags(call: Call) -> dict[str, str]:
    tags = tag_map([tag for each in call.get("TagSpecifications", []) for tag in each.get("Tags", [])])
    check_tags(tags, INVALID, any_character=True)
    return tags


def find(call: Call, listing: str, key: str, name: str, value: str) -> list[Json]:
    return list(call.moto("ec2", listing, Filters=[{"Name": name, "Values": [value]}])[key])


def find_subnet(call: Call, subnet_id: str) -> Json | None:
    return next(iter(find(call, "DescribeSubnets", "Subnets", "subnet-id", subnet_id)), None)


def find_group(call: Call, group_id: str) -> Json | None:
    return next(iter(find(call, "DescribeSecurityGroups", "SecurityGroups", "group-id", group_id)), None)


@handles("ec2")
def create_security_group(call: Call) -> Json:
    name, vpc = call["GroupName"], call.get("VpcId")
    require(name and GROUP_TEXT.fullmatch(name) and not name.startswith("sg-"), INVALID, "Invalid security group name")
    require(GROUP_TEXT.fullmatch(call["Description"]), INVALID, "Invalid security group description")
    require(vpc, "VPCIdNotSpecified", "No default VPC for this user")
    creation_tags(call)
    # Every VPC has a default group.
    siblings = find(call, "DescribeSecurityGroups", "SecurityGroups", "vpc-id", vpc)
    require(siblings, "InvalidVpcID.NotFound", f"The vpc ID '{vpc}' does not exist")
    taken = any(group["GroupName"].lower() == name.lower() for group in siblings)
    require(not taken, "InvalidGroup.Duplicate", f"The security group '{name}' already exists for VPC '{vpc}'")
    return call.forward()


@handles("ec2", "AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress")
def authorize(call: Call) -> Json:
    for permission in call.get("IpPermissions", []):
        ports = (permission.get("FromPort", 0), permission.get("ToPort", 0))
        require(all(-1 <= port <= 65535 for port in ports), INVALID, f"Invalid port range {ports}")
        for ranges, key in (("IpRanges", "CidrIp"), ("Ipv6Ranges", "CidrIpv6")):
            for source in permission.get(ranges, []):
                require(GROUP_TEXT.fullmatch(source.get("Description", "")), INVALID, "Invalid rule description")
                try:
                    source[key] = str(ipaddress.ip_network(source[key], strict=False))
                except ValueError as error:
                    raise AwsError(INVALID, f"CIDR block {source[key]} is malformed") from error
    return call.forward()


@handles("ec2", "RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress")
def revoke(call: Call) -> Json:
    if wanted := call.get("SecurityGroupRuleIds"):
        require(find_group(call, call["GroupId"]), "InvalidGroup.NotFound", "The security group does not exist")
        rules = find(call, "DescribeSecurityGroupRules", "SecurityGroupRules", "group-id", call["GroupId"])
        own = {rule["SecurityGroupRuleId"] for rule in rules if rule["IsEgress"] == call.action.endswith("Egress")}
        for rule_id in wanted:
            require(rule_id in own, "InvalidSecurityGroupRuleId.NotFound", f"The rule ID '{rule_id}' does not exist")
    return call.forward()


@handles("ec2")
def delete_security_group(call: Call) -> Json:
    group_id = call.get("GroupId")
    attached = [group["GroupId"] for each in all_interfaces(call) for group in each["Groups"]]
    referred = [
        pair.get("GroupId")
        for group in call.moto("ec2", "DescribeSecurityGroups")["SecurityGroups"]
        if group["GroupId"] != group_id
        for permission in group.get("IpPermissions", []) + group.get("IpPermissionsEgress", [])
        for pair in permission.get("UserIdGroupPairs", [])
    ]
    require(group_id not in attached + referred, "DependencyViolation", f"resource {group_id} has a dependent object")
    return call.forward()


def add_interface(call: Call, subnet: Json, groups: list[str], description: str) -> Json:
    """An interface that another service manages."""
    interfaces = call.regional.interfaces
    interface: Json = {
        "NetworkInterfaceId": new_id("eni"),
        "Description": description,
        "Groups": [{"GroupId": group} for group in groups],
        "PrivateIpAddress": str(ipaddress.ip_network(subnet["CidrBlock"])[4 + len(interfaces) % 10]),
        "OwnerId": call.account,
        "Status": "in-use",
        "RequesterManaged": True,
    } | {key: subnet[key] for key in ("SubnetId", "VpcId", "AvailabilityZone")}
    interfaces[interface["NetworkInterfaceId"]] = interface
    return interface


def all_interfaces(call: Call) -> list[Json]:
    return [*call.regional.interfaces.values(), *call.moto("ec2", "DescribeNetworkInterfaces")["NetworkInterfaces"]]


@handles("ec2")
def describe_network_interfaces(call: Call) -> Json:
    found = {each["NetworkInterfaceId"]: each for each in all_interfaces(call)}
    wanted = call.get("NetworkInterfaceIds") or list(found)
    for each in wanted:
        require(each in found, "InvalidNetworkInterfaceID.NotFound", f"The networkInterface ID '{each}' does not exist")
    fields: dict[str, Callable[[Json], list[str]]] = {
        "network-interface-id": lambda each: [each["NetworkInterfaceId"]],
        "group-id": lambda each: [group["GroupId"] for group in each["Groups"]],
        "subnet-id": lambda each: [each["SubnetId"]],
        "vpc-id": lambda each: [each["VpcId"]],
        "status": lambda each: [each["Status"]],
        "description": lambda each: [each.get("Description", "")],
    }
    return {"NetworkInterfaces": filtered(call, [found[each] for each in wanted], fields)}
