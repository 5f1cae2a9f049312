"""EventBridge's patterns: which are valid, and which events they match."""

import re
from collections.abc import Callable
from typing import Any

from sandbox.aws.iam import as_list
from sandbox.server import Json

ABSENT = object()
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "anything-but": lambda wanted, value: value is not ABSENT and not any(fits(it, value) for it in as_list(wanted)),
    "equals-ignore-case": lambda wanted, value: isinstance(value, str) and value.lower() == wanted.lower(),
    "exists": lambda wanted, value: wanted == (value is not ABSENT and not isinstance(value, dict)),
    "prefix": lambda wanted, value: isinstance(value, str) and value.startswith(tuple(as_list(wanted))),
    "suffix": lambda wanted, value: isinstance(value, str) and value.endswith(tuple(as_list(wanted))),
    "wildcard": lambda wanted, value: (
        isinstance(value, str) and bool(re.fullmatch(re.escape(wanted).replace(r"\*", ".*"), value))
    ),
}


def is_operation(name: str, wanted: Any) -> bool:
    if name != "anything-but":
        return name in OPERATORS and isinstance(wanted, bool if name == "exists" else str)
    if isinstance(wanted, dict):
        return len(wanted) == 1 and wanted.keys() <= OPERATORS.keys() - {"anything-but", "exists"}
    return all(isinstance(each, str | int | float) for each in as_list(wanted))


def is_valid(pattern: Any) -> bool:
    def is_choice(choice: Any) -> bool:
        if isinstance(choice, dict):
            return len(choice) == 1 and is_operation(*next(iter(choice.items())))
        return not isinstance(choice, list)

    def is_field(key: str, wanted: Any) -> bool:
        if not isinstance(wanted, list):
            return is_valid(wanted)
        if key == "$or":
            return len(wanted) > 1 and all(map(is_valid, wanted))
        return bool(wanted) and all(map(is_choice, wanted))

    return isinstance(pattern, dict) and bool(pattern) and all(is_field(*each) for each in pattern.items())


def fits(choice: Any, value: Any) -> bool:
    if isinstance(choice, dict):
        return all(OPERATORS[name](wanted, value) for name, wanted in choice.items())
    return bool(choice == value)


def matches(pattern: Json, event: Any) -> bool:
    def holds(key: str, wanted: Any) -> bool:
        if key == "$or":
            return any(matches(each, event) for each in wanted)
        values = as_list(event.get(key, ABSENT) if isinstance(event, dict) else ABSENT) or [ABSENT]
        if isinstance(wanted, dict):
            return any(matches(wanted, value) for value in values)
        return any(fits(choice, value) for choice in wanted for value in values)

    return all(holds(*each) for each in pattern.items())
