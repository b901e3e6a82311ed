"""The default emulator against the paper's: accuracy, calibration and training time.

    python benchmarks/emulator.py [--data FOLDER] [--json] [TABLE.h5 ...]

Both recipes are cross-validated on the same folds of two published suites, found under
FOLDER/training, and of any further tables, such as a campaign's rounds/00/training.h5.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import GPy
import numpy as np
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from darkforest.pipeline.common.errors import DarkforestError
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.table import TrainingTable, read_training_table
from darkforest.pipeline.emulator.train import train
from darkforest.pipeline.emulator.validation import cross_validate
from darkforest.pipeline.physics.transfer import transfer_function

#: Each suite's file, and the k below which it is scored, in its own units.
SUITES = {"murgia18_abg_highz.h5": np.inf, "lace_mpgadget.h5": 4.0}
RECIPES = ("default", "paper")
RANGES = {
    "alpha": (0, 0.1),
    "beta": (1, 10),
    "gamma": (-10, 0),
    "tau0": (0.75, 1.25),
    "T0": (4e3, 1.6e4),
    "gamma_igm": (0.9, 1.8),
    "u0": (2, 18),
    "n_s": (0.9, 0.995),
    "A_s": (1.2e-9, 2.5e-9),
    "omega_m": (0.26, 0.33),
}


def accuracy(path, k_max, folds, seed):
    table = read_training_table(path)
    table = replace(table, k=table.k[table.k < k_max], p1d=table.p1d[..., table.k < k_max])
    result = {"table": path.name, "simulations": table.n_simulations, "z": table.z.tolist()}
    for recipe in RECIPES:
        validation = cross_validate(table, EmulatorSettings(recipe=recipe, seed=seed), folds)
        summary = validation.summary()
        result[recipe] = {
            **{key: summary[key] for key in ("rms_error", "within_1_sigma", "within_2_sigma")},
            "median_error": float(np.median(np.abs(validation.errors))),
            "rms_error_by_z": [each["rms_error"] for each in summary["redshifts"]],
        }
    return result | {"gain": result["paper"]["rms_error"] / result["default"]["rms_error"]}


def timing_table(runs=93, rescalings=10):
    """A table of the paper's final size. Its power is a formula, and serves only for timing."""
    design = qmc.LatinHypercube(len(RANGES), rng=0).random(runs)
    rows = np.repeat(qmc.scale(design, *np.transpose([*RANGES.values()])), rescalings, axis=0)
    rows[:, 3] = np.linspace(*RANGES["tau0"], len(rows)).reshape(rescalings, runs).T.ravel()
    alpha, beta, gamma, tau0, t0, slope, u0, n_s, a_s, omega_m = rows.T[:, :, None]
    z, k, q = np.array([4.95, 4.58, 4.24]), 0.2 * np.pi * np.arange(1, 46), np.geomspace(0.5, 200)
    linear = transfer_function(q, alpha, beta, gamma) ** 2 * np.exp(-u0 * (q / 180) ** 2)
    linear *= a_s / 2e-9 * (q / 3) ** (n_s - 1) * omega_m / 0.3
    projected = 0.01 / (1 + k) + linear @ (q[:, None] ** -0.3 / (1 + (k / q[:, None]) ** 2)) / 15
    shape = projected ** (0.7 / tau0**0.3) * np.exp(-k / 9 * (t0 / 1e4) ** (0.4 * slope))
    p1d = np.stack([(each * tau0) ** 2 * shape ** (each / 5) for each in z], axis=1)
    params, sim_id = np.stack([rows] * len(z), axis=1), np.repeat(np.arange(runs), rescalings)
    return TrainingTable(tuple(RANGES), params, z, k, p1d, sim_id, "h/Mpc", "km/s")


def plain_gpy(table):
    """The paper's recipe with nothing of ours: one optimization at each redshift."""
    for params, p1d in zip(table.params.swapaxes(0, 1), table.p1d.swapaxes(0, 1), strict=True):
        x = (params - params.min(axis=0)) / np.ptp(params, axis=0)
        y = p1d / p1d[np.argsort(p1d.mean(axis=1))[len(p1d) // 2]] - 1
        kernel = GPy.kern.Linear(x.shape[1]) + GPy.kern.RBF(x.shape[1])
        GPy.models.GPRegression(x, y, kernel, noise_var=1e-10).optimize()


def cpu_seconds(work, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        result = work()
    return (time.process_time() - start) / repeats, result


def speed(batch=64):
    table = timing_table()
    ours, emulator = cpu_seconds(lambda: train(table, EmulatorSettings()))
    theirs, _ = cpu_seconds(lambda: plain_gpy(table))
    model, points = emulator.redshifts[0], table.params[:batch, 0].copy()
    call, _ = cpu_seconds(lambda: model.predict(points, extrapolate=True), repeats=2000)
    return {
        "train_default_s": ours,
        "train_plain_gpy_s": theirs,
        "train_speedup": theirs / ours,
        "predict_us_per_point": 1e6 * call / batch,
    }


def report(results):
    for suite in results["tables"]:
        print(f"{suite['table']}: {suite['simulations']} simulations, {results['folds']} folds")
        for recipe in RECIPES:
            scores = suite[recipe]
            print(
                f"  {recipe:8} rms {scores['rms_error']:.2%}, worst z "
                f"{max(scores['rms_error_by_z']):.2%}, median {scores['median_error']:.2%}; "
                f"within 1 and 2 sigma {scores['within_1_sigma']:.1%} and "
                f"{scores['within_2_sigma']:.1%}"
            )
        print(f"  default is {suite['gain']:.1f}x below paper")
    print(
        f"Training 93 runs x 10 tau0 x 3 z: {results['train_default_s']:.2f} CPU s, against "
        f"{results['train_plain_gpy_s']:.1f} for plain GPy ({results['train_speedup']:.0f}x)\n"
        f"Predicting in batches of 64: {results['predict_us_per_point']:.1f} us per point and z"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", type=Path, help="further training tables")
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=beside, help="the reference data")
    parser.add_argument("--folds", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0, help="of the folds and the restarts")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    tables = {args.data / "training" / name: k_max for name, k_max in SUITES.items()}
    tables |= dict.fromkeys(args.tables, np.inf)
    with threadpool_limits(1), np.errstate(over="ignore"):
        try:
            scores = [accuracy(*table, args.folds, args.seed) for table in tables.items()]
        except DarkforestError as error:
            parser.error(str(error))
        results = {"folds": args.folds, "tables": scores, **speed()}
    if args.json:
        print(json.dumps(results, indent=2))
    else:
        report(results)


if __name__ == "__main__":
    main()
