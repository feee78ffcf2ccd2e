"""The interface that every matcher implements, yours included."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from facemetry.arrays import Array, Floats
from facemetry.geometry.face import Face
from facemetry.geometry.generic import GenericFace

Template = dict[str, Array]


class Expert(ABC):
    """Makes a template of a face, and compares one probe with many templates."""

    name: ClassVar[str]

    def __init__(self, generic: GenericFace) -> None:
        self.generic = generic

    @abstractmethod
    def template(self, face: Face) -> Template:
        """Named, contiguous arrays. They are stored with every enrolled scan, so keep them small."""

    @abstractmethod
    def compare(self, probe: Template, references: Sequence[Template]) -> Floats:
        """(references, measures), finite, higher when more alike. A row depends on its own pair alone."""

    def score(self, measures: Floats) -> Floats:
        """(references,) scores from all the rows of one search; may be relative to those rows."""
        return measures[:, 0]
