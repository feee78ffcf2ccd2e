"""Other projects' test files: none is a face, and each is read with the count that it states."""

import numpy as np
import pytest

from facemetry import pipeline
from facemetry.errors import NoFace, UnreadableScan
from facemetry.scans import read_scan

# From each file's header, or counted in its text.
COUNTS = {
    "trimesh/fuze.ply": 502,
    "trimesh/fuze_ascii.ply": 502,
    "trimesh/points_ascii.ply": 5,
    "trimesh/points_bin.ply": 5,
    "trimesh/points_ascii_with_lists.ply": 5,
    "trimesh/points_emptyface.ply": 1024,
    "trimesh/cube_blender_uv.ply": 24,
    "trimesh/metadata.ply": 4,
    "trimesh/suzanne.ply": 1966,
    "trimesh/empty.ply": 0,
    "trimesh/teapot.stl": 2682,
    "trimesh/unit_cube.STL": 36,
    "trimesh/multibody.stl": 96,
    "trimesh/two_objects_mixed_case_names.stl": 72,
    "trimesh/empty.stl": 0,
    "trimesh/ballA.off": 1900,
    "trimesh/comments.off": 8,
    "trimesh/whitespace.off": 8,
    "trimesh/points_agisoft.xyz": 100,
    "trimesh/points_cloudcompare.xyz": 101,
    "trimesh/negative_indices.obj": 8,
    "trimesh/polygonfaces.obj": 5,
    "trimesh/quadknot.obj": 1440,
    "trimesh/two_objects.obj": 12,
    "trimesh/obj_points.obj": 8,
    "trimesh/cube.glb": 8,
    "trimesh/cubevc.glb": 54,
    "trimesh/nested.glb": 72,
    "trimesh/BoxInterleaved.glb": 24,
    "trimesh/no_indices_3storybuilding.glb": 216,
    "happly/platonic_shelf.ply": 50,
    "happly/platonic_shelf_ascii.ply": 50,
    "happly/platonic_shelf_big_endian.ply": 50,
    "assimp/Cube.off": 8,
    "assimp/Wuson.off": 3205,
    "assimp/Wuson.ply": 11184,
    "assimp/Wuson.stl": 11196,
    "assimp/Wuson.wrl": 3205,
    "assimp/HelloWorld.wrl": 0,
    "assimp/cube_binary.ply": 8,
    "assimp/cube_binary_header_with_RN_newline.ply": 8,
    "assimp/cube_binary_starts_with_nl.ply": 8,
    "assimp/float-color.ply": 3,
    "assimp/points.ply": 4,
    "assimp/Spider_ascii.stl": 4104,
    "assimp/Spider_binary.stl": 4104,
    "assimp/3DSMaxExport.STL": 6000,
    "assimp/BoxTextured.glb": 24,
    "assimp/BoxTextured.gltf": 24,
    "pcl/bun0.pcd": 397,
    "pcl/bunny.pcd": 397,
    "pcl/colored_cloud.pcd": 1000,
    "pcl/milk.pcd": 13704,
    "pcl/milk_color.pcd": 13704,
    "pcl/car6.pcd": 10031,
    "pcl/table_scene_mug_stereo_textured.pcd": 307200,
    "pyvista/teapot.wrl": 1189,
    "pyvista/sextant.wrl": 2993,
    "open3d/00000.png": 267129,
}


@pytest.mark.parametrize("name", COUNTS)
def test_no_face_with_the_right_count(test_data, model, name):
    folder = test_data / "formats"
    camera = (folder / "open3d/camera_primesense.json").read_bytes()
    with pytest.raises(NoFace, match=f" {COUNTS[name]:,} points"):
        pipeline.capture(read_scan((folder / name).read_bytes(), intrinsics=camera), model)


@pytest.mark.parametrize("name", ["Mesh_PrimitiveMode_04.gltf", "TestScene.gltf"])
def test_a_gltf_that_needs_another_file_is_refused(test_data, name):
    with pytest.raises(UnreadableScan, match="another file"):
        read_scan((test_data / "formats/trimesh" / name).read_bytes())


MESHES = [
    name for name in COUNTS if name.endswith((".glb", ".gltf", ".stl", ".off", "Wuson.ply", "knot.obj"))
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in MESHES if COUNTS[name]])
def test_the_surface_is_the_one_that_trimesh_reads(test_data, name):
    trimesh = pytest.importorskip("trimesh")
    path = test_data / "formats" / name
    theirs, scan = trimesh.load_mesh(path, process=False), read_scan(path.read_bytes())
    ours = trimesh.Trimesh(scan.points, scan.triangles, process=False)
    assert len(ours.faces) == len(theirs.faces)
    np.testing.assert_allclose(ours.bounds, theirs.bounds, atol=1e-5 * theirs.scale)
    assert ours.area == pytest.approx(theirs.area, rel=1e-2)  # a quad may be cut along either diagonal
