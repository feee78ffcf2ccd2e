"""Learning a model from scans. `training.train` is the way in."""
