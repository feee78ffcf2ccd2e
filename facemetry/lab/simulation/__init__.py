"""Scans of people who do not exist, from a linear face model and everything that it lacks."""

from facemetry.lab.simulation.populations import POPULATIONS, Population
from facemetry.lab.simulation.simulator import CONDITIONS, SimulatedRecord, Simulator

__all__ = ["CONDITIONS", "POPULATIONS", "Population", "SimulatedRecord", "Simulator"]
