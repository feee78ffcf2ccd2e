"""Measure a model through the pipeline that serves it. Scores go to files; figures are read from them."""
