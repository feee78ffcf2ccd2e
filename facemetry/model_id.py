"""Naming a model by its file, without loading the numerics."""

import hashlib
from pathlib import Path

from facemetry.errors import InvalidRequest

SHIPPED_MODEL = Path(__file__).with_name("model.safetensors")


def model_id(path: Path | None = None) -> str:
    """`path` is a model file; None means the shipped one."""
    try:
        with (path or SHIPPED_MODEL).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InvalidRequest(f"The model {error.filename} cannot be read: {error.strerror}.") from None
