"""EFS. It is held here because moto lacks its states, half its updates and most of its refusals."""

import json
import re
import time
import uuid

from sandbox.aws import ec2, iam, kms
from sandbox.aws.api import Call, check_tags, handles, require, tag_list, tag_map
from sandbox.aws.errors import AwsError
from sandbox.aws.world import FileSystem, new_id
from sandbox.server import Json

BAD, STATE = "BadRequest", "LifeCycleState"
COOLDOWN = 24 * 3600
PROVISIONED = "ProvisionedThroughputInMibps"


def file_system(call: Call, name: str | None = None) -> FileSystem:
    wanted = (name or call["FileSystemId"]).rpartition("/")[2]
    require(wanted in call.regional.file_systems, "FileSystemNotFound", f"File system '{wanted}' does not exist.", 404)
    return call.regional.file_systems[wanted]


def available(call: Call) -> FileSystem:
    found = file_system(call)
    state = found.view[STATE]
    require(state == "available", "IncorrectFileSystemLifeCycleState", f"The file system is {state}", 409)
    return found


def pass_through(call: Call, kind: str, view: Json, state: str) -> Json:
    view[STATE] = state
    call.world.later(kind, lambda: view[STATE] == state and view.update({STATE: "available"}))
    return view


def set_tags(view: Json, tags: dict[str, str]) -> None:
    check_tags({key: value for key, value in tags.items() if not key.startswith("aws:elasticfilesystem")}, BAD)
    view["Tags"] = tag_list(tags)
    view.pop("Name", None)
    if "Name" in tags:
        view["Name"] = tags["Name"]


def check_throughput(mode: str, figure: float | None, performance: str) -> None:
    require(mode in ("bursting", "elastic", "provisioned"), BAD, f"Invalid throughput mode {mode}")
    require((mode == "provisioned") == (figure is not None), BAD, f"{PROVISIONED} goes with provisioned mode alone")
    require(figure is None or 1 <= figure <= 3414, BAD, f"{PROVISIONED} is out of range")
    require((mode, performance) != ("elastic", "maxIO"), BAD, "Elastic throughput is not supported with maxIO")


@handles("efs")
def create_file_system(call: Call) -> Json:
    usable = not call.get("KmsKeyId") or kms.is_usable(call, call["KmsKeyId"])
    require(usable, BAD, "The KMS key was not found, or is not enabled")
    token = call["CreationToken"]
    require(0 < len(token) <= 64 and token.isascii(), BAD, "The creation token must be 1 to 64 ASCII characters")
    for existing, other in call.regional.file_systems.items():
        if other.view["CreationToken"] == token:
            raise AwsError(
                "FileSystemAlreadyExists", f"File system '{existing}' already exists", 409, FileSystemId=existing
            )
    mode, performance = call.get("ThroughputMode", "bursting"), call.get("PerformanceMode", "generalPurpose")
    check_throughput(mode, call.get(PROVISIONED), performance)
    key, name = call.get("KmsKeyId", "alias/aws/elasticfilesystem"), new_id("fs")
    if "alias/" in key:
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, key.rpartition("alias/")[2]))
    view = {
        "FileSystemId": name,
        "FileSystemArn": call.arn("elasticfilesystem", f"file-system/{name}"),
        "OwnerId": call.account,
        "CreationTime": int(time.time()),
        "NumberOfMountTargets": 0,
        "SizeInBytes": {"Value": 6144},
        "PerformanceMode": performance,
        "ThroughputMode": mode,
        "Encrypted": True,
        "KmsKeyId": key if key.startswith("arn:") else call.arn("kms", f"key/{key}"),
        "FileSystemProtection": {"ReplicationOverwriteProtection": "ENABLED"},
    } | call.pick("CreationToken", PROVISIONED, "AvailabilityZoneName")
    backup = call.get("Backup", "AvailabilityZoneName" in view)
    own_tags = {"aws:elasticfilesystem:default-backup": "enabled"} if backup else {}
    set_tags(view, tag_map(call.get("Tags", [])) | own_tags)
    call.regional.file_systems[name] = FileSystem(view, "ENABLED" if backup else None)
    return pass_through(call, "fileSystem", view, "creating")


@handles("efs")
def describe_file_systems(call: Call) -> Json:
    found = [file_system(call)] if call.get("FileSystemId") else call.regional.file_systems.values()
    return {
        "FileSystems": [each.view for each in found if call.get("CreationToken") in (None, each.view["CreationToken"])]
    }


@handles("efs")
def update_file_system(call: Call) -> Json:
    found = available(call)
    view = found.view
    mode, figure = call.get("ThroughputMode", view["ThroughputMode"]), call.get(PROVISIONED)
    check_throughput(mode, figure, view["PerformanceMode"])
    require((mode, figure) != (view["ThroughputMode"], view.get(PROVISIONED)), BAD, "The update changes nothing")
    if mode != view["ThroughputMode"] or figure < view[PROVISIONED]:
        message = "Wait 24 hours after changing the throughput mode or decreasing provisioned throughput"
        require(time.time() - found.throughput_changed >= COOLDOWN, "TooManyRequests", message, 429)
        found.throughput_changed = time.time()
    view.pop(PROVISIONED, None)
    view |= {"ThroughputMode": mode} | call.pick(PROVISIONED)
    return pass_through(call, "fileSystem", view, "updating")


@handles("efs")
def delete_file_system(call: Call) -> None:
    view, regional = file_system(call).view, call.regional
    name = view["FileSystemId"]
    require(not view["NumberOfMountTargets"], "FileSystemInUse", f"File system '{name}' has mount targets", 409)
    view[STATE] = "deleting"

    def finish() -> None:
        regional.file_systems.pop(name, None)
        regional.access_points = {
            key: each for key, each in regional.access_points.items() if each["FileSystemId"] != name
        }

    call.world.later("fileSystem", finish)


@handles("efs")
def put_lifecycle_configuration(call: Call) -> Json:
    found, policies = available(call), call["LifecyclePolicies"]
    merged = {key: value for policy in policies for key, value in policy.items()}
    single = all(len(policy) == 1 for policy in policies) and len(merged) == len(policies)
    require(single, BAD, "Each lifecycle policy holds one transition, and each transition appears once")
    days = {}
    for key in merged.keys() & {"TransitionToIA", "TransitionToArchive"}:
        valid = re.fullmatch(r"AFTER_(1_DAY|(7|14|30|60|90|180|270|365)_DAYS)", merged[key])
        require(valid, BAD, f"Invalid transition {merged[key]}")
        days[key] = int(merged[key].split("_")[1])
    if archive := days.get("TransitionToArchive"):
        require(archive > days.get("TransitionToIA", 0), BAD, "The transition to Archive must come after that to IA")
        require(found.view["ThroughputMode"] == "elastic", BAD, "Archive needs elastic throughput")
    found.lifecycle = policies
    return {"LifecyclePolicies": policies}


@handles("efs")
def describe_lifecycle_configuration(call: Call) -> Json:
    return {"LifecyclePolicies": file_system(call).lifecycle}


@handles("efs")
def put_backup_policy(call: Call) -> Json:
    found, status = available(call), call["BackupPolicy"]["Status"]
    passing = found.backup = status.removesuffix("ED") + "ING"
    call.world.later(
        "fileSystem", lambda: setattr(found, "backup", status if found.backup == passing else found.backup)
    )
    return {"BackupPolicy": {"Status": passing}}


@handles("efs")
def describe_backup_policy(call: Call) -> Json:
    status = file_system(call).backup
    require(status, "PolicyNotFound", "The file system has no backup policy", 404)
    return {"BackupPolicy": {"Status": status}}


@handles("efs")
def put_file_system_policy(call: Call) -> Json:
    found = available(call)
    require(len(call["Policy"]) <= 20000, "InvalidPolicyException", "The policy is too long")
    try:
        policy = json.loads(call["Policy"])
        policy["Statement"] = [
            {"Sid": f"efs-statement-{uuid.uuid4()}", "Resource": found.view["FileSystemArn"]} | statement
            for statement in iam.as_list(policy["Statement"])
        ]
        for statement in policy["Statement"]:
            if statement["Resource"] in ("*", ["*"]):
                statement["Resource"] = found.view["FileSystemArn"]
    except (ValueError, KeyError, TypeError) as error:
        raise AwsError("InvalidPolicyException", "The policy is not a valid document") from error
    found.policy = json.dumps(
        iam.rewrite({"Version": "2012-10-17", "Id": f"efs-policy-{uuid.uuid4()}"} | policy), indent=2
    )
    return call.pick("FileSystemId") | {"Policy": found.policy}


@handles("efs")
def describe_file_system_policy(call: Call) -> Json:
    policy = file_system(call).policy
    require(policy, "PolicyNotFound", "The file system has no policy", 404)
    return call.pick("FileSystemId") | {"Policy": policy}


@handles("efs")
def delete_file_system_policy(call: Call) -> None:
    available(call).policy = None


def mount_target(call: Call) -> Json:
    name = call["MountTargetId"]
    require(name in call.regional.mount_targets, "MountTargetNotFound", f"Mount target '{name}' does not exist.", 404)
    return call.regional.mount_targets[name]


def targets_of(call: Call, name: str) -> list[Json]:
    return [each for each in call.regional.mount_targets.values() if each["FileSystemId"] == name]


def checked_groups(call: Call, vpc: str) -> list[str]:
    in_vpc = ec2.find(call, "DescribeSecurityGroups", "SecurityGroups", "vpc-id", vpc)
    groups = call.get("SecurityGroups") or [each["GroupId"] for each in in_vpc if each["GroupName"] == "default"]
    require(len(groups) <= 5, "SecurityGroupLimitExceeded", "A mount target can have at most 5 security groups")
    for group in groups:
        known = any(each["GroupId"] == group for each in in_vpc)
        require(known, "SecurityGroupNotFound", f"The security group '{group}' does not exist in VPC '{vpc}'")
    return list(groups)


@handles("efs")
def create_mount_target(call: Call) -> Json:
    view, subnet = available(call).view, ec2.find_subnet(call, call["SubnetId"])
    if not subnet:
        raise AwsError("SubnetNotFound", f"The subnet ID '{call['SubnetId']}' does not exist")
    zone, name = subnet["AvailabilityZone"], new_id("fsmt")
    require(
        view.get("AvailabilityZoneName", zone) == zone, "AvailabilityZonesMismatch", "The subnet is in another zone"
    )
    for other in targets_of(call, view["FileSystemId"]):
        require(other["VpcId"] == subnet["VpcId"], "MountTargetConflict", "The file system is in another VPC", 409)
        require(
            other["AvailabilityZoneName"] != zone, "MountTargetConflict", "mount target already exists in this AZ", 409
        )
    description = f"EFS mount target for {view['FileSystemId']} ({name})"
    interface = ec2.add_interface(call, subnet, checked_groups(call, subnet["VpcId"]), description)
    target = call.regional.mount_targets[name] = {
        "MountTargetId": name,
        "FileSystemId": view["FileSystemId"],
        "OwnerId": call.account,
        "IpAddress": interface["PrivateIpAddress"],
        "NetworkInterfaceId": interface["NetworkInterfaceId"],
        "AvailabilityZoneName": zone,
    } | {key: subnet.get(key) for key in ("SubnetId", "VpcId", "AvailabilityZoneId")}
    view["NumberOfMountTargets"] += 1
    return pass_through(call, "mountTarget", target, "creating")


@handles("efs")
def describe_mount_targets(call: Call) -> Json:
    if call.get("MountTargetId"):
        return {"MountTargets": [mount_target(call)]}
    require(
        call.get("FileSystemId") or call.get("AccessPointId"), BAD, "Name a file system, mount target or access point"
    )
    owner = file_system(call).view if call.get("FileSystemId") else access_point(call, call["AccessPointId"])
    return {"MountTargets": targets_of(call, owner["FileSystemId"])}


def interface_of_available_target(call: Call) -> Json:
    target = mount_target(call)
    require(target[STATE] == "available", "IncorrectMountTargetState", f"The mount target is {target[STATE]}", 409)
    return call.regional.interfaces[target["NetworkInterfaceId"]]


@handles("efs")
def describe_mount_target_security_groups(call: Call) -> Json:
    return {"SecurityGroups": [group["GroupId"] for group in interface_of_available_target(call)["Groups"]]}


@handles("efs")
def modify_mount_target_security_groups(call: Call) -> None:
    interface = interface_of_available_target(call)
    interface["Groups"] = [{"GroupId": group} for group in checked_groups(call, interface["VpcId"])]


@handles("efs")
def delete_mount_target(call: Call) -> None:
    target = mount_target(call)

    def finish() -> None:
        del call.regional.mount_targets[target["MountTargetId"]]
        del call.regional.interfaces[target["NetworkInterfaceId"]]
        file_system(call, target["FileSystemId"]).view["NumberOfMountTargets"] -= 1

    if target[STATE] != "deleting":
        target[STATE] = "deleting"
        call.world.later("mountTarget", finish)


def access_point(call: Call, name: str) -> Json:
    require(name in call.regional.access_points, "AccessPointNotFound", f"Access point '{name}' does not exist.", 404)
    return call.regional.access_points[name]


@handles("efs")
def create_access_point(call: Call) -> Json:
    owner, token, name = available(call).view, call["ClientToken"], new_id("fsap")
    require(0 < len(token) <= 64, BAD, "The client token must be 1 to 64 characters")
    for existing, other in call.regional.access_points.items():
        if other["ClientToken"] == token:
            raise AwsError(
                "AccessPointAlreadyExists", f"Access point '{existing}' already exists", 409, AccessPointId=existing
            )
    root = {"Path": "/"} | call.get("RootDirectory", {})
    valid = len(root["Path"]) <= 100 and re.fullmatch(r"/|(/(?!\.)[^$#<>;`|&?{}^*/\n]+){1,4}", root["Path"])
    require(valid, BAD, f"Invalid root directory path {root['Path']}")
    require(
        re.fullmatch(r"[0-7]{3,4}", root.get("CreationInfo", {}).get("Permissions", "755")), BAD, "Invalid permissions"
    )
    view = {
        "AccessPointId": name,
        "AccessPointArn": call.arn("elasticfilesystem", f"access-point/{name}"),
        "FileSystemId": owner["FileSystemId"],
        "OwnerId": call.account,
        "RootDirectory": root,
    } | call.pick("ClientToken", "PosixUser")
    set_tags(view, tag_map(call.get("Tags", [])))
    call.regional.access_points[name] = view
    return pass_through(call, "accessPoint", view, "creating")


@handles("efs")
def describe_access_points(call: Call) -> Json:
    if name := call.get("AccessPointId"):
        return {"AccessPoints": [access_point(call, name)]}
    owner = file_system(call).view["FileSystemId"] if call.get("FileSystemId") else None
    return {
        "AccessPoints": [each for each in call.regional.access_points.values() if owner in (None, each["FileSystemId"])]
    }


@handles("efs")
def delete_access_point(call: Call) -> None:
    access_point(call, call["AccessPointId"])[STATE] = "deleting"
    call.world.later("accessPoint", lambda: call.regional.access_points.pop(call["AccessPointId"], None))


@handles("efs", "TagResource", "UntagResource", "ListTagsForResource")
def tags(call: Call) -> Json | None:
    name = call["ResourceId"].rpartition("/")[2]
    view = access_point(call, name) if name.startswith("fsap-") else file_system(call, name).view
    if call.action == "ListTagsForResource":
        return {"Tags": view["Tags"]}
    removed = call.get("TagKeys", [])
    require(not any(key.startswith("aws:") for key in removed), BAD, "Tag keys beginning with aws: are reserved")
    set_tags(
        view, {key: value for key, value in tag_map(view["Tags"] + call.get("Tags", [])).items() if key not in removed}
    )
    return None
