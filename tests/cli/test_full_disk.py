import os
import subprocess

import pytest


@pytest.fixture
def disk(tmp_path):
    """A real file system of 12 MB."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("spare_kb", [0, 60, 330])
def test_a_full_disk_loses_nothing(disk, fresh, reference, monkeypatch, spare_kb):
    fresh.configure(design={"runs": 4, "extra_runs": []})
    fresh("design")
    fresh("ics")
    fresh("simulate", "sims/0000")
    fresh("spectra")
    stored = fresh.stamps("sims/0000/*.*")
    free = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - 1024 * spare_kb))
    assert "GB free" in fresh("doctor", status=1).stdout
    fresh("cancel")
    # Someone else may fill the disk after `submit` has made that check.
    monkeypatch.setattr("darkforest.pipeline.campaign.checks.require_sound", lambda *_, **__: None)
    assert "space" in fresh("submit", "--wait", status=1).stderr
    (disk / "filler").unlink()
    fresh("submit", "--wait")
    assert set(fresh.states().values()) == {"done"}
    assert fresh.stamps("sims/0000/*.*") == stored
    assert (
        fresh.read("sims/0004/flux.json")["T0_K"] == reference.read("sims/0006/flux.json")["T0_K"]
    )
