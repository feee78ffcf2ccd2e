"""3D face recognition. Matching needs no server: see `facemetry.pipeline`.

Nothing is imported here, so that the client commands and the API process start without the numerics.
"""
