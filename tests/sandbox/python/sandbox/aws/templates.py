"""Launch templates. They are held here because moto loses or adds to a version's data and a template's tags."""

import base64
import binascii
import re
import time

from sandbox.aws.api import Call, check_tags, handles, require, tag_list, tag_map
from sandbox.aws.ec2 import INVALID, creation_tags, filtered
from sandbox.aws.errors import AwsError
from sandbox.aws.world import Template, new_id
from sandbox.server import Json


def lookup(call: Call, template_id: str | None, name: str | None) -> Template:
    require(
        bool(template_id) != bool(name), "InvalidParameterCombination", "Give a launch template ID or a name, not both"
    )
    for template in call.regional.templates.values():
        if template_id == template.view["LaunchTemplateId"] or name == template.view["LaunchTemplateName"]:
            return template
    code = "InvalidLaunchTemplateId.NotFound" if template_id else "InvalidLaunchTemplateName.NotFoundException"
    raise AwsError(code, f"The specified launch template, {template_id or name}, does not exist.")


def named(call: Call) -> Template:
    return lookup(call, call.get("LaunchTemplateId"), call.get("LaunchTemplateName"))


def version_of(template: Template, version: str) -> Json:
    aliases = {"$Latest": max(template.versions), "$Default": template.view["DefaultVersionNumber"]}
    number = int(version) if version.isdigit() else aliases.get(version, 0)
    require(number in template.versions, "InvalidLaunchTemplateId.VersionNotFound", f"Could not find version {version}")
    return template.versions[number] | {"DefaultVersion": number == aliases["$Default"]}


def check_data(data: Json) -> None:
    require(data, "MissingParameter", "The request must contain the parameter LaunchTemplateData")
    hops = data.get("MetadataOptions", {}).get("HttpPutResponseHopLimit", 1)
    require(1 <= hops <= 64, INVALID, "HttpPutResponseHopLimit must be between 1 and 64")
    try:
        size = len(base64.b64decode(data.get("UserData", ""), validate=True))
    except binascii.Error as error:
        raise AwsError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.") from error
    require(size <= 16384, "InvalidUserData.Malformed", "User data is limited to 16384 bytes")
    for specification in data.get("TagSpecifications", []):
        check_tags(tag_map(specification.get("Tags", [])), INVALID, any_character=True)


def add_version(call: Call, template: Template, data: Json) -> Json:
    check_data(data)
    require(len(call.get("VersionDescription", "")) <= 255, INVALID, "The version description is too long")
    number = template.view["LatestVersionNumber"] = template.view["LatestVersionNumber"] + 1
    inherited = {key: template.view[key] for key in ("LaunchTemplateId", "LaunchTemplateName", "CreatedBy")}
    own = {"VersionNumber": number, "CreateTime": time.time(), "LaunchTemplateData": data}
    template.versions[number] = inherited | own | call.pick("VersionDescription")
    return version_of(template, str(number))


@handles("ec2")
def create_launch_template(call: Call) -> Json:
    name = call["LaunchTemplateName"]
    well_formed = re.fullmatch(r"[a-zA-Z0-9().\-/_]{3,128}", name)
    require(well_formed, "InvalidLaunchTemplateName.MalformedException", "The launch template name is invalid")
    taken = any(each.view["LaunchTemplateName"] == name for each in call.regional.templates.values())
    require(not taken, "InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
    template = Template(
        {
            "LaunchTemplateId": new_id("lt"),
            "LaunchTemplateName": name,
            "CreateTime": time.time(),
            "CreatedBy": call.caller.arn(call.partition),
            "DefaultVersionNumber": 1,
            "LatestVersionNumber": 0,
            "Tags": tag_list(creation_tags(call)),
        }
    )
    add_version(call, template, call.get("LaunchTemplateData", {}))
    call.regional.templates[template.view["LaunchTemplateId"]] = template
    return {"LaunchTemplate": template.view}


@handles("ec2")
def create_launch_template_version(call: Call) -> Json:
    template = named(call)
    source = version_of(template, call["SourceVersion"])["LaunchTemplateData"] if call.get("SourceVersion") else {}
    return {"LaunchTemplateVersion": add_version(call, template, source | call.get("LaunchTemplateData", {}))}


@handles("ec2")
def describe_launch_templates(call: Call) -> Json:
    wanted = [lookup(call, each, None) for each in call.get("LaunchTemplateIds", [])]
    wanted += [lookup(call, None, each) for each in call.get("LaunchTemplateNames", [])]
    views = [template.view for template in wanted or call.regional.templates.values()]
    return {
        "LaunchTemplates": filtered(call, views, {"launch-template-name": lambda each: [each["LaunchTemplateName"]]})
    }


@handles("ec2")
def describe_launch_template_versions(call: Call) -> Json:
    template = named(call)
    wanted = call.get("Versions") or map(str, reversed(template.versions))
    return {"LaunchTemplateVersions": [version_of(template, each) for each in wanted]}


@handles("ec2")
def modify_launch_template(call: Call) -> Json:
    template = named(call)
    template.view["DefaultVersionNumber"] = version_of(template, call.get("DefaultVersion", "$Default"))[
        "VersionNumber"
    ]
    return {"LaunchTemplate": template.view}


@handles("ec2")
def delete_launch_template_versions(call: Call) -> Json:
    template = named(call)
    versions = [version_of(template, each) for each in call["Versions"]]
    require(not any(each["DefaultVersion"] for each in versions), INVALID, "The default version cannot be deleted")
    return {
        "SuccessfullyDeletedLaunchTemplateVersions": [template.versions.pop(each["VersionNumber"]) for each in versions]
    }


@handles("ec2")
def delete_launch_template(call: Call) -> Json:
    return {"LaunchTemplate": call.regional.templates.pop(named(call).view["LaunchTemplateId"]).view}


@handles("ec2", "CreateTags", "DeleteTags")
def change_tags(call: Call) -> None:
    given = call.get("Tags", [])
    check_tags(tag_map(given), INVALID, any_character=True)
    for resource in call["Resources"]:
        if not resource.startswith("lt-"):
            call.forward(Resources=[resource])
            continue
        view = lookup(call, resource, None).view
        if call.action == "CreateTags":
            view["Tags"] = tag_list(tag_map(view["Tags"] + given))
        else:
            view["Tags"] = [
                tag for tag in view["Tags"] if given and tag not in given and {"Key": tag["Key"]} not in given
            ]
