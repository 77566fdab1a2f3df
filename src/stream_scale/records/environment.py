"""A client library's properties, from environment variables."""

import os
import re

# Kubernetes sets these in every pod, for each Service whose name starts as a prefix does.
_SERVICE_LINK = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)\w*)?)")


def properties_under(prefix: str) -> dict[str, str]:
    """After the prefix, `_` stands for a dot, and `__` for an underscore."""
    found = {}
    for variable, value in os.environ.items():
        if variable.startswith(prefix) and value and not _SERVICE_LINK.fullmatch(variable):
            words = variable.removeprefix(prefix).lower().split("__")
            found["_".join(word.replace("_", ".") for word in words)] = value
    return found
