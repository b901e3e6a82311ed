"""What scale.py's commands read, and its calls of the Python API, in the current folder.

    python benchmarks/scale_inputs.py FUNCTION SCALE SOURCE

Each runs in a process of its own, and imports only what it needs.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

CAMPAIGN = Path("campaign")
EMULATOR = CAMPAIGN / "rounds/00/emulator.h5"
MOCK = {"truth": {"alpha": 0, "heat_amplitude": 1.2, "heat_slope": -0.1}, "noise": True}


def configure(scale):
    """`production` with all its runs in the first round, and mock data."""
    import yaml

    from darkforest.pipeline.campaign.config import merged

    path = CAMPAIGN / "campaign.yaml"
    changes = {"design": {"runs": 93 * scale - 1}, "spectra": {"sightlines": 32_000 * scale}}
    config = merged(yaml.safe_load(path.read_text()), changes)
    config["analyses"]["axion"]["data"] = {"mock": MOCK, "k_range": [0, 0.2]}
    for root in (CAMPAIGN, Path("of_table"), Path("of_runs")):
        root.mkdir(exist_ok=True)
        (root / path.name).write_text(yaml.safe_dump(config))


def finish_runs(_):
    """The stand-in's spectra, and snapshots of eight particles with all of a real one's blocks."""
    from unittest.mock import patch

    from stand_in import StandIn

    from darkforest.pipeline.campaign import measuring
    from darkforest.pipeline.campaign.campaign import open_campaign
    from darkforest.pipeline.campaign.simulating import mark_simulated
    from darkforest.pipeline.campaign.survey import survey

    campaign, rng = open_campaign(CAMPAIGN), np.random.default_rng(0)
    config, listing = campaign.config, [",".join(["path", *campaign.config.parameters])]
    stand_in = StandIn({z: config.training.u0_windows[z] for z in config.simulation.redshifts})
    for each in survey(campaign).simulations:
        inputs = each.planned.parameters
        for number, z in enumerate(stand_in.windows):
            _write_small_snapshot(each.paths.output / f"PART_{number:03}", z, inputs["omega_m"])
        powers = list(_flux_powers(stand_in, inputs, rng))
        with patch.object(measuring, "_powers", return_value=powers):
            measuring.measure(campaign, each, threads=1)
        mark_simulated(each.paths)
        if each.planned.role == "training":
            row = [each.paths.folder, *(inputs[name] for name in config.parameters)]
            listing.append(",".join(map(str, row)))
    Path("runs.csv").write_text("\n".join(listing))


def _flux_powers(stand_in, inputs, rng):
    """With a scatter of 0.3% between runs, since real ones are not perfectly smooth either."""
    from darkforest.pipeline.forest.power import FluxPower, tau0_grid
    from darkforest.pipeline.physics.background import km_s_per_mpc_h

    run, tau0 = stand_in.run(0, inputs), tau0_grid(0.75, 1.25)
    for index, z in enumerate(stand_in.windows):
        p1d = run.powers[index](tau0) * rng.lognormal(0, 0.003, len(run.k_h_mpc))
        yield FluxPower(
            z=z,
            T0=run.parameters["T0"][index],
            gamma_igm=run.parameters["gamma_igm"][index],
            mean_flux_raw=0.3,
            tau0=tau0,
            tau_scale=tau0,
            k_h_mpc=run.k_h_mpc,
            k_s_km=run.k_h_mpc / km_s_per_mpc_h(z, inputs["omega_m"]),
            p1d=p1d,
            p1d_error=0.003 * p1d,
            flux_pdf=np.ones((len(tau0), 20)),
            code_version="stand-in",
            sightlines=32_000,
            zero_temperature=0,
            zero_density=0,
        )


def _write_small_snapshot(path, z, omega_m):
    import bigfile

    from darkforest.pipeline.forest.gas import BLOCKS
    from darkforest.pipeline.physics.background import Cosmology

    cosmology = Cosmology.from_omega_m(omega_m)
    header = {"Time": 1 / (1 + z), "BoxSize": 1e4, "TotNumPart": [8, 0], "MassTable": [1.0, 0]}
    header |= {"Omega0": omega_m, "OmegaBaryon": cosmology.omega_b, "HubbleParam": cosmology.h}
    if not Path("gas").exists():
        with bigfile.File("gas", create=True) as file:
            for name in BLOCKS:
                shape = (8, 3) if name in ("Position", "Velocity") else 8
                file.create_from_array(f"0/{name}", np.ones(shape, np.float32))
    shutil.copytree("gas", path, copy_function=os.link)
    with bigfile.File(str(path)) as file, file.create("Header") as block:
        for name, value in header.items():
            block.attrs[name] = value


def _model_and_points(count):
    """The points are training runs, drawn at random, with another mean flux."""
    from darkforest.pipeline.emulator.model import load_emulator

    model, rng = load_emulator(EMULATOR).at(4.58), np.random.default_rng(0)
    chosen = rng.integers(len(model.coverage.run_values), size=count)
    columns = {name: values[chosen] for name, values in model.coverage.runs.items()}
    columns["tau0"] = rng.uniform(0.75, 1.25, count)
    return model, np.column_stack([columns[name] for name in model.param_names])


def write_points(_):
    model, points = _model_and_points(10_000)
    np.savetxt("points.csv", points, delimiter=",", header=",".join(model.param_names), comments="")


def predict_at_once(_):
    model, points = _model_and_points(100_000)
    model.predict(points)


def predict_singly(_):
    model, points = _model_and_points(1000)
    for point in points:
        model.predict(point[None])


def add_pending(_):
    model, points = _model_and_points(100)
    model.with_pending(points).predict(points)


def call_cobaya(_):
    from cobaya.model import get_model

    name = "darkforest.pipeline.report.cobaya_likelihood.Forest"
    model = get_model({"likelihood": {name: {"campaign": str(CAMPAIGN)}}, "debug": 40})
    point = model.get_valid_point(1000, random_state=np.random.default_rng(0))[0]
    for _ in range(1000):
        model.logpost(point, cached=False)


def write_snapshot(_):
    """A few sightlines through the source then fill Numba's cache."""
    from spectra import ours, tile

    shutil.rmtree("PART_000", ignore_errors=True)
    tile(Path(sys.argv[3]), Path("PART_000"), side=128, box=10_000)
    ours(Path(sys.argv[3]), 100)


def compile_finder(_):
    from voids import find, prepare

    find(*prepare(Path(), 2000), 1)


def write_tables(scale):
    """Three redshifts of 16 bins, as in Boera et al. (2019), and a T(k) of 1,000 rows."""
    z, k = np.reshape(
        np.meshgrid([4.2, 4.6, 5.0], np.geomspace(0.006, 0.2, 16 * scale), indexing="ij"), (2, -1)
    )
    power = 3 * z / (k / 0.02 + (k / 0.05) ** 3)
    np.savetxt("data.txt", np.c_[z, k, power, 0.1 * power], header="z k[s/km] P[km/s] error")
    np.savetxt("covariance.txt", np.outer(power, power) * (0.002 + 0.008 * np.eye(len(k))))
    k = np.geomspace(0.01, 200, 1000 * scale)
    np.savetxt("transfer.txt", np.c_[k, np.cos((k / 25) ** 3) / (1 + (k / 25) ** 8)])


def write_catalogues(scale):
    """Samples of about 11,000 voids, as in GIGANTES, in VIDE's format."""
    from deep_sets import mock

    catalogues, parameters = mock(30 * scale, np.random.default_rng(0))
    np.savetxt("parameters.txt", parameters, header="a b c")
    for number, voids in enumerate(catalogues):
        (folder := Path(f"tree/sample_run_{number}")).mkdir(parents=True, exist_ok=True)
        rows = list(enumerate(voids.tolist()))
        centres = (f"1 2 3 4 {r:.2f} 0 9 {i} {c:.6f} 7 -1 0 0 0\n" for i, (r, _, c) in rows)
        shapes = (f"{i} {e:.6f}{' 0.500000' * 12}\n" for i, (_, e, _) in rows)
        (folder / f"centers_all_run_{number}.out").write_text("".join(centres))
        (folder / f"shapes_all_run_{number}.out").write_text("".join(shapes))


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
