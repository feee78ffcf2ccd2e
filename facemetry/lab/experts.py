"""Experts of the user's own, named on the command line."""

import inspect
import pkgutil
import sys
from pathlib import Path

from facemetry.errors import InvalidRequest
from facemetry.experts.base import Expert


def find_expert(spec: str) -> type[Expert]:
    """`spec` is `module:Class`. The module may be installed, or lie under the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(spec)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidRequest(
            f"Cannot load the expert {spec!r} ({error}). Name it as module:Class."
        ) from error
    is_expert = isinstance(found, type) and issubclass(found, Expert)
    if not is_expert or inspect.isabstract(found) or not hasattr(found, "name"):
        raise InvalidRequest(
            f"{spec} is not an expert. Subclass facemetry.experts.base.Expert, with `name`, `template` and "
            "`compare`."
        )
    expert: type[Expert] = found
    return expert
