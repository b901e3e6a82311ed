import subprocess

import numpy as np
import pytest

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.simulation.control import Control
from darkforest.pipeline.simulation.engines import simulate
from darkforest.pipeline.simulation.initial_power import check_initial_power
from darkforest.pipeline.simulation.logs import current_redshift, decisive_line
from darkforest.pipeline.simulation.paramfile import read_params
from darkforest.pipeline.simulation.settings import Launch
from darkforest.pipeline.simulation.snapshot import find_snapshots, open_snapshot, whole_snapshots

# Lines as MP-Gadget 636f017 printed them.
LOG = """\
[ 000007.36 ] Begin Step 23, Time: 0.0275682 (170000000000), Redshift: 35.2737, Nf = 00000000045056,
[ 000007.68 ] Begin Step 24, Time: 0.0288109 (180000000000), Redshift: 33.7091, Nf = 00000000045056,
ErrTolForceAcc                  0.002                # Default  # Force accuracy required from tree.
[ 000000.08 ] ERROR: Task 0: Could not open photon background (TREECOOL) file at: 'nope'
[vm:13425] [[22671,0],0] ORTE_ERROR_LOG: Out of resource in file show_help.c at line 507
--------------------------------------------------------------------------
""".splitlines()


def test_reading_logs():
    assert current_redshift(LOG) == 33.7091
    assert decisive_line(LOG).startswith("ERROR: Task 0: Could not open")
    unknown = "[ 000000.00 ] Line 0: Parameter `Foo` is unknown."
    assert decisive_line([unknown, *LOG]) == "Line 0: Parameter `Foo` is unknown."


def test_a_missing_binary_is_named_with_its_setting(make_inputs):
    with pytest.raises(InputError, match=r"'no-genic'.*scheduler\.genic_binary"):
        simulate(make_inputs(), "mp-gadget", Launch(genic_binary="no-genic"), Control())


def test_the_launcher_is_split_into_words_and_never_given_to_a_shell():
    launch = Launch(launcher="'my srun' -N{nodes} -n {ranks} -c {threads} $HOME;")
    words = ["my srun", "-N2", "-n", "8", "-c", "4", "$HOME;"]
    assert launch.prefix(nodes=2, ranks=8, threads=4) == words
    assert Launch().prefix(nodes=1, ranks=1, threads=4) == []


@pytest.mark.parametrize(("factor", "accepted"), [(1.1, True), (1000, False), (0.5, False)])
def test_initial_power_is_compared_with_the_table(make_inputs, factor, accepted):
    folder = make_inputs(inputs={"alpha": 0.1, "beta": 1, "gamma": -10})
    k = 2 * np.pi / 2.5 * np.sqrt([1, 2, 3, 4])
    power = factor * np.interp(k, *np.loadtxt(folder / "linear_power.txt").T)
    np.savetxt(folder / "measured", np.c_[k, power, [6, 12, 8, 6], power], header="k P N P(z=0)")
    try:
        check_initial_power(folder / "measured", read_params(folder / "genic.param"))
    except DarkforestError as error:
        assert not accepted and "times that of linear_power.txt" in str(error)
    else:
        assert accepted


def test_genic_realises_the_table_with_its_cut_off(make_inputs, mp_gadget):
    """From the displacements of the particles, mode by mode, with no mesh of MP-Gadget's."""
    inputs = {"alpha": 0.09, "beta": 6, "gamma": -3, "omega_m": 0.26, "n_s": 0.92}
    folder = make_inputs(inputs=inputs, genic={"SavePrePos": 1})
    with (folder / "genic.param").open("a") as file:
        file.write("MaxMemSizePerNode = 200\n")
    subprocess.run([mp_gadget["genic_binary"], "genic.param"], cwd=folder, capture_output=True)
    start = open_snapshot(folder / "output/IC")
    k = np.array(np.meshgrid(*[2 * np.pi * np.fft.fftfreq(16, 2.5 / 16)] * 3, indexing="ij"))
    density = 0
    for kind, mass in enumerate(start.header.masses[:2]):
        grid = start.read(kind, "PrePosition") / 1000
        shift = (start.read(kind, "Position") / 1000 - grid + 1.25) % 2.5 - 1.25
        phases = np.exp(-1j * grid @ k.reshape(3, -1))
        density += mass * ((shift.T @ phases) * k.reshape(3, -1)).sum(axis=0) / len(grid)
    power = abs(density / sum(start.header.masses[:2])) ** 2 * 2.5**3
    size = np.linalg.norm(k, axis=0).ravel()
    resolved = (size > 0) & (size < 13)
    table = np.log(np.loadtxt(folder / "linear_power.txt").T)
    expected = np.exp(np.interp(np.log(size[resolved]), *table))
    assert expected.min() < 1e-4 * expected.max()
    # MP-GenIC reads its displacements off a mesh twice as fine, by cloud in cell.
    window = np.prod(np.sinc(k / (2 * np.pi) * 2.5 / 32) ** 2, axis=0).ravel()[resolved]
    ratio = power[resolved] / expected
    assert np.all((ratio > 0.99 * window**2) & (ratio < 1.01))


def test_a_run_continues_from_checkpoints_and_past_a_truncated_one(
    make_inputs, mp_gadget, quick_gadget, mpirun
):
    redshifts = [10, 8]
    folder = make_inputs("a run; $x", gadget=quick_gadget, redshifts=redshifts)
    launch, output, seen = Launch(**mp_gadget, launcher=mpirun), folder / "output", []
    for _ in range(2):
        steps = set()
        stopping = Control(ranks=2, should_stop=lambda s=steps: len(s) > 1, progress=steps.add)
        assert not simulate(folder, "mp-gadget", launch, stopping)
    checkpoints = [s for s in whole_snapshots(output) if round(s.header.z, 3) not in redshifts]
    assert len(checkpoints) == 1
    assert "Running on 2 MPI Ranks" in (folder / "gadget.log").read_text()
    (checkpoints[0].path / "0/Position/000000").write_bytes(b"cut short")

    assert simulate(folder, "mp-gadget", launch, Control(progress=seen.append))
    assert [round(each.header.z, 3) for each in whole_snapshots(output)] == redshifts
    assert len(find_snapshots(output, redshifts)) == 2
    assert seen[-1] == pytest.approx(8)

    (find_snapshots(output, redshifts)[10] / "0/Position/000000").write_bytes(b"cut short")
    steps = set()
    stopping = Control(should_stop=lambda: len(steps) > 1, progress=steps.add)
    assert not simulate(folder, "mp-gadget", launch, stopping)
    assert simulate(folder, "mp-gadget", launch, Control())
    for path in find_snapshots(output, redshifts).values():
        open_snapshot(path).verify()
    with pytest.raises(InputError, match="not written by the builtin engine"):
        simulate(folder, "builtin", launch, Control())


def test_a_wrong_start_is_stopped_at_once(make_inputs, mp_gadget, quick_gadget):
    folder = make_inputs(gadget=quick_gadget)
    with (folder / "genic.param").open("a") as file:
        file.write("InputPowerRedshift = 9\nDifferentTransferFunctions = 0\nScaleDepVelocity = 0\n")
    with pytest.raises(DarkforestError, match=r"initial power .* is 0\.01\d* times"):
        simulate(folder, "mp-gadget", Launch(**mp_gadget), Control())
    assert not whole_snapshots(folder / "output")


def test_a_failure_gives_its_decisive_line(make_inputs, mp_gadget):
    folder = make_inputs(gadget={"NoSuchThing": 1})
    with pytest.raises(DarkforestError, match="Parameter `NoSuchThing` is unknown"):
        simulate(folder, "mp-gadget", Launch(**mp_gadget), Control())
