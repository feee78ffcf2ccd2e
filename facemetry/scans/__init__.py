"""Bytes to points or a mesh. No reader opens a path or a URL."""

from facemetry.scans.ply import write_ply
from facemetry.scans.reading import read_scan, warm_up
from facemetry.scans.scan import Scan

__all__ = ["Scan", "read_scan", "warm_up", "write_ply"]
