"""The public parameters that name the newest release of each node image."""

import re

from sandbox.aws.api import Call, handles
from sandbox.aws.eks import minor
from sandbox.aws.errors import AwsError
from sandbox.aws.nodegroup_rules import latest_release
from sandbox.server import Json

AMAZON_LINUX = (
    r"/aws/service/eks/optimized-ami/(1\.\d+)/amazon-linux-(2023/\w+/\w+|2[\w-]*)/recommended/release_version"
)
BOTTLEROCKET = r"/aws/service/bottlerocket/aws-k8s-(1\.\d+)[\w-]*/(x86_64|arm64)/latest/image_version"


@handles("ssm")
def get_parameter(call: Call) -> Json:
    name = call["Name"]
    if found := re.fullmatch(BOTTLEROCKET, name):
        release = latest_release(call, "BOTTLEROCKET", found[1])
    elif (found := re.fullmatch(AMAZON_LINUX, name)) and (found[2].startswith("2023") or minor(found[1]) <= 32):
        release = latest_release(call, "AL", found[1])
    else:
        raise AwsError("ParameterNotFound", f"Parameter {name} not found.")
    return {"Parameter": {"Name": name, "Type": "String", "Value": release}}
