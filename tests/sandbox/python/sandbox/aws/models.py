"""The services' API models, from botocore."""

from functools import cache
from typing import Any

from botocore.loaders import Loader
from botocore.model import ServiceModel

from sandbox.server import Json

SERVICES = ("ec2", "efs", "eks", "iam", "kms", "ssm", "sts")
LOADER = Loader()


@cache
def model(service: str) -> Any:
    return ServiceModel(LOADER.load_service_model(service, "service-2"), service)


@cache
def paginators(service: str) -> Json:
    return {} if service == "sts" else dict(LOADER.load_service_model(service, "paginators-1")["pagination"])
