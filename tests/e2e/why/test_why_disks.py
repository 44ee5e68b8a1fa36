"""A real ext4 that fails under the data directory, as `drover check` sees it. It needs no host."""

import json
import re

import pytest

from lab import wait_for


@pytest.fixture
def about_the_disk(site, drover_binary, volatile_disk):
    def look() -> list[dict]:
        flags = ["--worker", "--json", "--data-dir", volatile_disk.path / "rke2"]
        said = json.loads(site.run([drover_binary, "check", *flags], check=False).stdout)
        wanted = f"host.disk-errors/{volatile_disk.path}"
        return [finding for finding in said["findings"] if finding["id"] == wanted]

    return look


@pytest.mark.parametrize(
    ("then", "severity"), [("continue", "warning"), ("remount-ro", "blocking")]
)
def test_an_error_is_named_until_the_file_system_is_checked(
    site, volatile_disk, about_the_disk, then, severity
):
    kept = volatile_disk.path / "kept"
    kept.write_text("before")
    site.run(["sync", "--file-system", kept])
    assert about_the_disk() == []

    volatile_disk.record_error(then)
    [finding] = wait_for(about_the_disk, 10, "ext4 to count the error")
    assert (finding["severity"], finding["origin"]) == (severity, "host")
    writes = site.run(["touch", volatile_disk.path / "more"], check=False).returncode == 0
    assert writes == (severity == "warning")

    volatile_disk.restore_power(check=True)
    assert about_the_disk() == []
    assert kept.read_text() == "before"


def test_a_file_system_that_has_shut_down(volatile_disk, about_the_disk):
    volatile_disk.cut_power()
    assert [finding["severity"] for finding in about_the_disk()] == ["blocking"]
    volatile_disk.restore_power()
    assert about_the_disk() == []


@pytest.mark.slow
def test_the_remedy_saves_what_a_restore_needs(site, drover_binary, volatile_disk, tmp_path):
    def look() -> list[dict]:
        flags = ["--all-roles", "--json", "--data-dir", server.parent]
        said = json.loads(site.run([drover_binary, "check", *flags], check=False).stdout)
        return [finding for finding in said["findings"] if finding["code"] == "host.disk-errors"]

    server = volatile_disk.path / "rke2/server"
    (server / "db/snapshots").mkdir(parents=True)
    for name in ("token", "db/snapshots/nightly"):
        (server / name).write_text(name)
    site.run(["sync", "--file-system", server])
    volatile_disk.record_error("remount-ro")
    read_log, copy, repair = wait_for(look, 10, "ext4 to count the error")[0]["steps"]

    site.run(read_log["command"])
    site.run(["cp", "-a", *re.findall(r"/\S+/server/\S+", copy["text"]), tmp_path])
    assert (tmp_path / "token").read_text() == "token"
    assert (tmp_path / "snapshots/nightly").exists()
    device = site.run(["findmnt", "--noheadings", "--output=SOURCE", volatile_disk.path]).stdout
    assert f"device {device.strip().removeprefix('/dev/')} " in repair["text"]
    assert f"file system {volatile_disk.path} " in repair["text"]
    volatile_disk.restore_power(check=True)
    assert look() == []
    assert (server / "token").read_text() == "token"
    (server / "written-after").touch()
