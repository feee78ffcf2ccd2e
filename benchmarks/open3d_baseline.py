"""Open3D's global registration tutorial with 4 mm voxels, in a process of its own with all its threads."""

import multiprocessing
import os
import time
from functools import cache
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

VOXEL_MM = 4.0


def open3d_process() -> Pool:
    return multiprocessing.get_context("spawn").Pool(1, _use_every_core)


def time_open3d(probe: Path, reference: Path) -> tuple[float, float]:
    """Seconds to register a probe to a prepared reference face, and for one more ICP, as a comparison takes.

    Reading the file is left out, and ICP runs on the voxels, not on every point: both favour Open3D.
    """
    import open3d

    registration = open3d.pipelines.registration
    target, target_features = _reference(reference)
    cloud = open3d.io.read_point_cloud(probe)
    point_to_plane = registration.TransformationEstimationPointToPlane()

    start = time.perf_counter()
    source, features = _describe(cloud)
    coarse = registration.registration_ransac_based_on_feature_matching(
        source,
        target,
        features,
        target_features,
        True,
        1.5 * VOXEL_MM,
        registration.TransformationEstimationPointToPoint(False),
        3,
        [
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * VOXEL_MM),
        ],
        registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    fine = registration.registration_icp(source, target, VOXEL_MM, coarse.transformation, point_to_plane)
    registered = time.perf_counter()
    registration.registration_icp(source, target, 2 * VOXEL_MM, fine.transformation, point_to_plane)
    return registered - start, time.perf_counter() - registered


def _use_every_core() -> None:
    os.environ.pop("OMP_NUM_THREADS", None)


@cache
def _reference(path: Path) -> tuple[Any, Any]:
    import open3d

    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    open3d.utility.random.seed(0)
    return _describe(open3d.io.read_point_cloud(path))


def _describe(cloud: Any) -> tuple[Any, Any]:
    import open3d

    registration: Any = open3d.pipelines.registration  # its stubs lack this overload
    near = open3d.geometry.KDTreeSearchParamHybrid
    voxels = cloud.voxel_down_sample(VOXEL_MM)
    voxels.estimate_normals(near(radius=2 * VOXEL_MM, max_nn=30))
    return voxels, registration.compute_fpfh_feature(voxels, near(radius=5 * VOXEL_MM, max_nn=100))
