"""The apiserver's token webhook: checks an EKS token as EKS does, and maps its signer to a user."""

import base64
import hashlib
import hmac
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, urlsplit

from sandbox.aws import access
from sandbox.aws.world import World
from sandbox.server import Json

LIFETIME = 15 * 60
ALLOWED_SKEW = 5 * 60
# No flag shortens the time for which the apiserver remembers a token that it has accepted.
REMEMBERED = 10.2
STS_HOST = re.compile(r"sts(-fips)?(\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?")
REQUIRED = {"Action", "Version"} | {
    f"X-Amz-{name}" for name in ("Algorithm", "Credential", "Date", "Expires", "SignedHeaders", "Signature")
}


class Refused(Exception):
    pass


def check(condition: object, reason: str) -> None:
    if not condition:
        raise Refused(reason)


def signature(secret: str, host: str, query: dict[str, str], cluster: str) -> str:
    signed = sorted((key, value) for key, value in query.items() if key != "X-Amz-Signature")
    request = [
        "GET",
        "/",
        "&".join(f"{quote(key, safe='')}={quote(value, safe='')}" for key, value in signed),
        f"host:{host}\nx-k8s-aws-id:{cluster}\n",
        "host;x-k8s-aws-id",
        hashlib.sha256(b"").hexdigest(),
    ]
    scope = query["X-Amz-Credential"].partition("/")[2]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def authenticate(world: World, token: str, front_url: str) -> Json:
    encoded = re.fullmatch(r"k8s-aws-v1\.([\w-]+)", token)
    if not encoded or len(token) > 4096:
        raise Refused("not an EKS token in unpadded URL-safe base64")
    url = urlsplit(base64.urlsafe_b64decode(encoded[1] + "==").decode())
    query = dict(parse_qsl(url.query))
    # A client that follows AWS_ENDPOINT_URL signs for the front, which is this world's STS.
    own_sts = f"{url.scheme}://{url.netloc}" == front_url
    check(own_sts or (url.scheme == "https" and STS_HOST.fullmatch(url.netloc)), "the host is not STS")
    check(query.keys() - {"X-Amz-Security-Token"} == REQUIRED, "missing or unknown query parameters")
    check(query["Action"] == "GetCallerIdentity", "the action is not GetCallerIdentity")
    check(query["X-Amz-SignedHeaders"] == "host;x-k8s-aws-id", "the cluster's name is not signed")
    check(0 <= int(query["X-Amz-Expires"]) <= LIFETIME, "X-Amz-Expires is out of range")
    signed_at = datetime.strptime(query["X-Amz-Date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
    now = time.time()
    aged = sum(seconds for when, seconds in world.token_agings if signed_at <= when)
    check(
        -ALLOWED_SKEW <= now + world.settings.token_clock_shift + aged - signed_at <= LIFETIME, "the token has expired"
    )
    key, _, _, service, _ = query["X-Amz-Credential"].split("/")
    caller = world.callers.get(key)
    if not caller or caller.expired or service != "sts" or query.get("X-Amz-Security-Token") != caller.session_token:
        raise Refused("the credentials are not valid")
    # The cluster's name is signed but not sent, and every cluster shares this apiserver.
    for cluster in list(world.clusters.values()):
        signed_for_it = signature(caller.secret, url.netloc, query, cluster.name) == query["X-Amz-Signature"]
        if signed_for_it and (user := access.kubernetes_user(cluster, caller)):
            world.token_accepted_at = now
            return user
    raise Refused("the signature fits no cluster that knows this caller")


def wait_until_forgotten(world: World) -> None:
    time.sleep(max(0.0, world.token_accepted_at + REMEMBERED - time.time()))


def review(world: World, request: Json, front_url: str) -> Json:
    status: Json
    try:
        with world.lock:
            status = {"authenticated": True, "user": authenticate(world, request["spec"]["token"], front_url)}
    except (Refused, ValueError) as reason:
        status = {"authenticated": False, "error": str(reason)}
    return {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": status}
