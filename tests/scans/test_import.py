"""`facemetry import`, against a running service."""

import json

from tests.support.faces import face


def run_import(site, source, gallery, *options):
    result = site.run("import", source, "--gallery", gallery, "--json", *options)
    report = json.loads(result.stdout)
    return result.returncode, [(each["person"], each["status"], each["code"]) for each in report]


def test_a_folder_is_enrolled_once_however_often_it_is_imported(embedded_site, tmp_path):
    gallery = embedded_site.admin.new_gallery()
    files = {
        "ada/1.ply": face(1),
        "ada/2.ply": face(1, 1),
        "José B/head": face(2),
        "cut/1.ply": face(3)[:9000],
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    people = ["José B", "ada", "ada"]

    first = [(person, "enrolled", None) for person in people] + [("cut", "failed", "unreadable_scan")]
    assert run_import(embedded_site, tmp_path, gallery) == (1, first)

    (tmp_path / "cut/1.ply").write_bytes(face(3))
    second = [(person, "present", None) for person in people] + [("cut", "enrolled", None)]
    assert run_import(embedded_site, tmp_path, gallery) == (0, second)
    assert embedded_site.admin.get(f"/v1/galleries/{gallery}").json()["scans"] == 4


def test_a_manifest_gives_each_file_its_options_and_its_own_result(embedded_site, tmp_path):
    (tmp_path / "a.ply").write_bytes(face(1))
    (tmp_path / "list.csv").write_bytes(
        b"File;Person;Scale\r\na.ply;ada;1,0\r\ngone.ply;bob;\r\na.ply;a/b;1\r\n"
    )
    code, report = run_import(
        embedded_site, tmp_path / "list.csv", embedded_site.admin.new_gallery(), "--units", "m"
    )
    assert code == 1
    assert report[:2] == [("ada", "enrolled", None), ("bob", "failed", "unreadable_file")]
    assert report[2][:2] == ("a/b", "failed")


def test_a_missing_gallery_stops_it_before_any_file_is_sent(embedded_site, tmp_path):
    (tmp_path / "list.csv").write_text("file,person\na.ply,ada\n")
    result = embedded_site.run("import", tmp_path / "list.csv", "--gallery", "nowhere")
    assert result.returncode == 1 and "no gallery 'nowhere'" in result.stderr
