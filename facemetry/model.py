"""Everything that training learns, and its file: arrays and JSON, never code."""

import hashlib
import json
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy

from facemetry.arrays import Array, Ints
from facemetry.errors import InvalidRequest
from facemetry.experts.base import Expert
from facemetry.experts.elbp_sift import ElbpSift
from facemetry.experts.embedding import VECTOR_BYTES, Embedding, Projections
from facemetry.experts.icp import Icp
from facemetry.experts.radial_curves import RadialCurves
from facemetry.experts.tps import Tps
from facemetry.fusion.confidence import Confidence
from facemetry.fusion.decision import DecisionRule
from facemetry.fusion.fused import Fusion
from facemetry.fusion.multimatcher import Multimatcher
from facemetry.fusion.regional import Regional
from facemetry.geometry.generic import GenericFace
from facemetry.model_id import SHIPPED_MODEL, model_id

# Raise it with each new field. The field's default must keep the scores that older files gave.
FORMAT = 2
_LAYOUT = "layout"


def standard_experts(generic: GenericFace, projections: Projections) -> list[Expert]:
    return [
        *(expert(generic) for expert in (RadialCurves, ElbpSift, Tps, Icp)),
        Embedding(generic, projections),
    ]


def person_hash(person: str) -> int:
    return int.from_bytes(hashlib.sha256(person.encode()).digest()[:7])


@dataclass(frozen=True, eq=False)
class Model:
    generic: GenericFace
    projections: Projections
    confidence: Confidence
    multimatcher: Multimatcher
    regional: Regional
    fusion: Fusion
    decision: DecisionRule
    people: Ints  # `person_hash` of everyone that it was trained or calibrated on
    id: str = field(default="unsaved", metadata={"saved": False})
    added: tuple[Expert, ...] = field(default=(), metadata={"saved": False})

    embedding_bytes = VECTOR_BYTES

    @cached_property
    def experts(self) -> dict[str, Expert]:
        return {
            expert.name: expert for expert in (*standard_experts(self.generic, self.projections), *self.added)
        }

    def with_experts(self, *experts: Expert) -> Self:
        """A copy that also runs `experts`. One that has a standard expert's name replaces it."""
        return replace(self, added=self.added + experts)

    def knows(self, person: str) -> bool:
        return person_hash(person) in self.people

    def save(self, path: Path) -> None:
        arrays: dict[str, Array] = {}
        layout = json.dumps({"format": FORMAT, "model": _describe(self, "model", arrays)})
        path.write_bytes(safetensors.numpy.save(arrays | {_LAYOUT: np.frombuffer(layout.encode(), np.uint8)}))


def load_model(path: Path | None = None) -> Model:
    """The model in a file, or the one that ships in the package."""
    path = path or SHIPPED_MODEL
    identifier = model_id(path)
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        layout = json.loads(arrays[_LAYOUT].tobytes())
        if layout["format"] <= FORMAT:
            model: Model = _build(Model, layout["model"], arrays)
            return replace(model, id=identifier)
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise InvalidRequest(f"{path} is not a model that `facemetry train` wrote.") from error
    raise InvalidRequest(
        f"{path} has format {layout['format']}, and this version reads up to {FORMAT}. Upgrade Facemetry."
    )


def _describe(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, with each array moved into `arrays` and its key left in its place."""
    if is_dataclass(value):
        saved = [f.name for f in fields(value) if f.metadata.get("saved", True)]
        return {key: _describe(getattr(value, key), f"{name}.{key}", arrays) for key in saved}
    if isinstance(value, tuple):
        return [_describe(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return name
    return value


def _build(kind: Any, description: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `_describe`. Only the annotations decide what is built."""
    if get_origin(kind) is UnionType:
        return None if description is None else _build(get_args(kind)[0], description, arrays)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{key: _build(hints[key], value, arrays) for key, value in description.items()})
    if get_origin(kind) is tuple:
        return tuple(_build(get_args(kind)[0], item, arrays) for item in description)
    return kind(description) if kind in (int, float, str) else arrays[description]
