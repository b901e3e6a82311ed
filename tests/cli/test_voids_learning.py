import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from darkforest.cli.main import main
from darkforest.pipeline.voids.learning.training_set import write_training_set
from darkforest.pipeline.voids.store import write_catalogue

from ..voids.learning.suites import drawn, suite, write_tree

TRAIN = "train --training-set set.h5 -o model.h5 --network histograms --epochs 20"


def voids(line, status=0):
    result = CliRunner().invoke(main, ["voids", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_training_set(tmp_path / "set.h5", suite(80, 0, (200, 200)))
    return tmp_path


def test_from_a_training_set_to_an_inference(folder):
    assert voids(TRAIN).stdout.count("unconstrained") == 1
    written = (folder / "model.h5").stat().st_mtime_ns
    assert json.loads(voids(f"{TRAIN} --json").stdout)["simulations"] == 72
    assert (folder / "model.h5").stat().st_mtime_ns == written

    catalogues, truth = drawn(1, 7, (200, 200))
    write_catalogue(folder / "new.h5", catalogues[0])
    (found,) = json.loads(voids("infer --model model.h5 new.h5 --json").stdout)["catalogues"]
    shape = found["parameters"]["shape"]
    assert abs(shape["mean"] - truth[0][0]) < 3 * shape["sigma"] < 0.04
    assert "idle  unconstrained" in voids("infer --model model.h5 new.h5").stdout

    evaluate = "evaluate --model model.h5 --training-set set.h5"
    assert "on 8 held-out simulations" in voids(f"{evaluate} --figures figures").stdout
    assert [each.read_bytes()[:4] for each in (folder / "figures").iterdir()] == [b"%PDF"] * 4
    pooled = json.loads(voids(f"{evaluate} --cross-validate --json").stdout)
    assert pooled["simulations"] == 80 and pooled["parameters"]["shape"]["r2"] > 0.6


def test_a_worker_runs_its_share_and_the_plain_command_the_rest(folder):
    searching = f"{TRAIN} --trials 3 --range width 4 8"
    assert "Ran 2 trials" in voids(f"{searching} --worker 0 2").stdout
    assert not (folder / "model.h5").exists()
    assert voids(searching).stderr.count("Trial ") == 1
    assert (folder / "model.h5").exists()


def test_gather_lists_what_is_missing(folder):
    write_tree(folder, [0, 4, 6], rows=7)
    result = voids("gather z0.0 --parameters params.txt -o set.h5")
    assert "3 catalogues" in result.stdout and "Missing, 4 in all: 1-3, 5\n" in result.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --training-set set.h5 -o set.h5", "-o set.h5 exists, and is not a model"),
        ("train --training-set set.h5 -o m.h5 --layers 2", "for the histogram networks"),
        (f"{TRAIN} --members 0", "--members 0"),
        (f"{TRAIN} --worker 0 2", "Add --trials"),
        (f"{TRAIN} --trials 2 --worker 2 2", "from 0 to N - 1"),
        (f"{TRAIN} --trials 2 --range depth 1 2", "has no depth"),
        (f"{TRAIN} --trials 2 --range dropout 0.5 1", "cannot range over"),
        ("infer --model set.h5 set.h5", "set.h5 is not a model of voids"),
    ],
)
def test_mistakes_are_named(line, message):
    assert message in voids(line, status=2).stderr


def test_without_pytorch_the_extra_is_named():
    script = (
        "import sys; sys.modules['torch'] = sys.modules['optuna'] = None\n"
        "import darkforest.pipeline.voids.learning.settings; assert 'numpy' not in sys.modules\n"
        "import darkforest.pipeline.voids.learning.evaluation\n"
        "from darkforest.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "voids", *TRAIN.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: The void networks need torch and optuna")
