"""Synthetic people, drawn from the shipped model."""

from functools import cache


@cache
def shipped_model():
    from facemetry.model import load_model

    return load_model()


@cache
def face(person, sitting=0):
    """A PLY file of one sitting of the person with this number."""
    from facemetry.lab.samples import sample_scan
    from facemetry.scans import write_ply

    return write_ply(sample_scan(shipped_model(), person, sitting))
