"""What EC2 launches instances with: types and their zones, images, placement groups and reservations."""

import re
from collections.abc import Callable

from moto.ec2.models.instance_types import INSTANCE_TYPES

from sandbox.aws.api import Call, handles, require
from sandbox.aws.ec2 import filtered
from sandbox.aws.world import new_id
from sandbox.server import Json

# The families that only some zones have, by the zones' letters.
SCARCE = {"p4de": "b", "p5": "bd"}
DESCRIBED = (
    "InstanceType",
    "CurrentGeneration",
    "Hypervisor",
    "BurstablePerformanceSupported",
    "SupportedUsageClasses",
    "GpuInfo",
    "NeuronInfo",
    "InferenceAcceleratorInfo",
    "FpgaInfo",
)


def efa_interfaces(instance_type: str) -> int:
    return int(INSTANCE_TYPES[instance_type]["NetworkInfo"].get("EfaInfo", {}).get("MaximumEfaInterfaces", 0))


def is_offered(instance_type: str, zone: str) -> bool:
    return instance_type in INSTANCE_TYPES and zone[-1] in SCARCE.get(instance_type.partition(".")[0], zone[-1])


def wanted_types(call: Call) -> list[Json]:
    fields: dict[str, Callable[[Json], list[str]]] = {
        "instance-type": lambda each: [each["InstanceType"]],
        "current-generation": lambda each: [str(each["CurrentGeneration"]).lower()],
        "bare-metal": lambda each: [str(each["BareMetal"]).lower()],
        "processor-info.supported-architecture": lambda each: each["ProcessorInfo"]["SupportedArchitectures"],
        "vcpu-info.default-vcpus": lambda each: [str(each["VCpuInfo"]["DefaultVCpus"])],
        "memory-info.size-in-mib": lambda each: [str(each["MemoryInfo"]["SizeInMiB"])],
    }
    return filtered(call, list(INSTANCE_TYPES.values()), fields)


@handles("ec2")
def describe_instance_types(call: Call) -> Json:
    def describe(each: Json) -> Json:
        network = {key: value for key, value in each["NetworkInfo"].items() if key.startswith("Efa")}
        processor = {"SupportedArchitectures": each["ProcessorInfo"]["SupportedArchitectures"]}
        return {key: each[key] for key in DESCRIBED if key in each} | {
            "NetworkInfo": network,
            "ProcessorInfo": processor,
        }

    return {"InstanceTypes": [describe(each) for each in wanted_types(call)]}


@handles("ec2")
def describe_instance_type_offerings(call: Call) -> Json:
    names, zones = [each["InstanceType"] for each in wanted_types(call)], [call.region + letter for letter in "abcdef"]
    offered = [(name, zone) for name in names for zone in zones if is_offered(name, zone)]
    return {"InstanceTypeOfferings": [{"InstanceType": name, "Location": zone} for name, zone in offered]}


def find_image(call: Call, image: str) -> Json | None:
    """Beside those that were registered, every well-formed id names an image, except one of zeros alone."""
    if not re.fullmatch(r"ami-(?!0+$)[0-9a-f]{8,17}", image):
        return None
    root = {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 20}}
    common = {"ImageId": image, "State": "available", "Architecture": "x86_64", "RootDeviceType": "ebs"}
    return common | {"RootDeviceName": "/dev/xvda", "BlockDeviceMappings": [root]} | call.regional.images.get(image, {})


@handles("ec2")
def register_image(call: Call) -> Json:
    image = new_id("ami")
    call.regional.images[image] = call.pick("Architecture", "RootDeviceName", "BlockDeviceMappings")
    return {"ImageId": image}


@handles("ec2")
def describe_images(call: Call) -> Json:
    named = [value for rule in call.get("Filters", []) if rule["Name"] == "image-id" for value in rule["Values"]]
    for image in call.get("ImageIds", []):
        require(find_image(call, image), "InvalidAMIID.NotFound", f"The image id '[{image}]' does not exist")
    return {"Images": [found for image in call.get("ImageIds", []) + named if (found := find_image(call, image))]}


@handles("ec2")
def create_placement_group(call: Call) -> None:
    call.regional.placement_groups[call["GroupName"]] = call.pick("GroupName", "Strategy")


@handles("ec2")
def describe_placement_groups(call: Call) -> Json:
    groups = call.regional.placement_groups
    for name in call["GroupNames"]:
        require(name in groups, "InvalidPlacementGroup.Unknown", f"The Placement Group '{name}' is unknown.")
    return {"PlacementGroups": [groups[name] for name in call["GroupNames"]]}


@handles("ec2")
def create_capacity_reservation(call: Call) -> Json:
    view = {"CapacityReservationId": new_id("cr"), "State": "active"} | call.pick("InstanceType", "AvailabilityZone")
    call.regional.reservations[view["CapacityReservationId"]] = view
    return {"CapacityReservation": view}


@handles("ec2")
def describe_capacity_reservations(call: Call) -> Json:
    held = call.regional.reservations
    for each in call["CapacityReservationIds"]:
        require(each in held, "InvalidCapacityReservationId.NotFound", f"The reservation '{each}' does not exist")
    return {"CapacityReservations": [held[each] for each in call["CapacityReservationIds"]]}


@handles("ec2", "GetEbsDefaultKmsKeyId", "ModifyEbsDefaultKmsKeyId")
def default_volume_key(call: Call) -> Json:
    call.regional.default_volume_key = call.get("KmsKeyId", call.regional.default_volume_key)
    return {"KmsKeyId": call.regional.default_volume_key}
