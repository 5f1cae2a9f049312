"""What others have in the AWS account: OIDC providers, roles and node groups."""

import json

from sandbox.aws.api import Call
from sandbox.aws.world import Cluster
from sandbox.kube.others import TAINT
from sandbox.server import Json

PROVIDERS = {
    "github-deploy": "token.actions.githubusercontent.com",
    "gitlab-deploy": "gitlab.com",
    "europe-app": "oidc.eks.eu-west-1.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF",
}
GROUPS = {"platform": 12, "data": 12}
TAGS = [{"Key": "Owner", "Value": "others"}]


def add_role(call: Call, name: str, principal: Json, action: str, policy: str) -> str:
    trust = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": principal, "Action": action}]}
    role = call.make("iam", "CreateRole", RoleName=name, AssumeRolePolicyDocument=json.dumps(trust), Tags=TAGS)
    call.make("iam", "AttachRolePolicy", RoleName=name, PolicyArn=f"arn:aws:iam::aws:policy/{policy}")
    return str(role["Role"]["Arn"])


def populate(call: Call, cluster: Cluster) -> None:
    for role, host in PROVIDERS.items():
        provider = call.make(
            "iam", "CreateOpenIDConnectProvider", Url=f"https://{host}", ClientIDList=["sts.amazonaws.com"], Tags=TAGS
        )
        principal = {"Federated": provider["OpenIDConnectProviderArn"]}
        add_role(call, role, principal, "sts:AssumeRoleWithWebIdentity", "AmazonS3ReadOnlyAccess")
    for name, size in GROUPS.items():
        principal = {"Service": "ec2.amazonaws.com"}
        call.make(
            "eks",
            "CreateNodegroup",
            clusterName=cluster.name,
            nodegroupName=name,
            nodeRole=add_role(call, f"{name}-nodes", principal, "sts:AssumeRole", "AmazonEKSWorkerNodePolicy"),
            subnets=(call.regional.network or {})["private_subnets"],
            instanceTypes=["c6i.4xlarge"],
            scalingConfig={"minSize": 1, "desiredSize": size, "maxSize": 2 * size},
            taints=[TAINT | {"effect": "NO_SCHEDULE"}],
            tags={"Owner": "others"},
        )
    call.world.settle()
