"""What every simulated pod answers the apiserver: as a webhook, and as an aggregated API."""

import json

from sandbox.server import HttpReply, HttpRequest, Json, json_reply

# For each group, the resources with their kind and whether they are namespaced.
RESOURCES = {"metrics.k8s.io": {"nodes": ("NodeMetrics", False), "pods": ("PodMetrics", True)}}
# Clients take a group with no resources for a broken one.
OTHER_RESOURCES = {"samples": ("Sample", False)}
NOT_FOUND = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}


def review_reply(review: Json) -> HttpReply:
    request = review["request"]
    response = {"uid": request["uid"]}
    if review["kind"] == "ConversionReview":
        converted = [each | {"apiVersion": request["desiredAPIVersion"]} for each in request["objects"]]
        response |= {"result": {"status": "Success"}, "convertedObjects": converted}
    else:
        response["allowed"] = True
    return json_reply({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})


def api_reply(group: str, version: str, rest: list[str]) -> HttpReply:
    resources, group_version = RESOURCES.get(group, OTHER_RESOURCES), f"{group}/{version}"
    match rest:
        case []:
            listed = [
                {"name": name, "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": ["get", "list"]}
                for name, (kind, namespaced) in resources.items()
            ]
            head = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version}
            return json_reply(head | {"resources": listed})
        case [name] | ["namespaces", _, name] if name in resources:
            kind = f"{resources[name][0]}List"
            return json_reply({"apiVersion": group_version, "kind": kind, "metadata": {}, "items": []})
    return json_reply(NOT_FOUND, 404)


def answer(request: HttpRequest) -> HttpReply:
    if request.method == "POST" and request.body.startswith(b"{"):
        review = json.loads(request.body)
        if review.get("kind") in ("AdmissionReview", "ConversionReview"):
            return review_reply(review)
    match request.target.partition("?")[0].strip("/").split("/"):
        case ["apis", group, version, *rest] if request.method == "GET":
            return api_reply(group, version, rest)
    return json_reply(NOT_FOUND, 404)
