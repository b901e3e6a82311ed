import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from darkforest.pipeline.common.claims import Busy, claimed, holder
from darkforest.pipeline.common.processes import pid_of

HOLD = """
import sys, pathlib
from darkforest.pipeline.common.claims import claimed
with claimed(pathlib.Path(sys.argv[1]), job_id="7"):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def held(tmp_path):
    claim = tmp_path / "work" / "claim"
    command = [sys.executable, "-c", HOLD, claim]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        yield claim, owner
        owner.kill()


def test_a_claim_holds_until_its_owner_is_dead(held):
    claim, owner = held
    with pytest.raises(Busy, match=f"Process {owner.pid}"), claimed(claim):
        pass
    assert pid_of(holder(claim).process) == owner.pid
    owner.kill()
    with claimed(claim, wait_s=5):
        assert pid_of(holder(claim).process) != owner.pid
    assert list(claim.parent.iterdir()) == []


def test_a_copy_of_a_claim_binds_nobody(held, tmp_path):
    shutil.copytree(held[0].parent, tmp_path / "copy")
    assert holder(tmp_path / "copy" / "claim") is None


def test_an_owner_on_another_host_is_dead_only_if_its_job_is(held):
    claim, owner = held
    owner.kill()
    (record,) = claim.iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"process": "elsewhere:1:0"}))
    with pytest.raises(Busy, match="elsewhere"), claimed(claim):
        pass
    assert holder(claim, job_alive=lambda job: job == "7")
    assert holder(claim, job_alive=lambda job: False) is None


def test_rivals_for_a_dead_claim_take_turns(held):
    claim, owner = held
    owner.kill()
    counter = claim.with_name("counter")
    counter.write_text("0")

    def count(_):
        with claimed(claim, wait_s=60):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(30)))
    assert counter.read_text() == "30"
