"""A formula that stands in for a simulation and its spectra, with all ten inputs.

    python benchmarks/stand_in.py CAMPAIGN [--json]

fits its coefficients, in stand_in.json, to the first round of a campaign of real runs.

The flux power has a thermal cut-off whose place depends on everything else, among which is the
variance of the gas: the linear power, suppressed by T(k) and filtered on a scale that u0 sets. So
it is neither linear nor stationary in the inputs of either emulator. The temperature is a blend of
an equilibrium and a fading memory of reionization, and owes nothing to the one-zone model.
"""

import json
from functools import partial
from pathlib import Path

import click
import numpy as np
from scipy.optimize import least_squares

from darkforest.pipeline.campaign.campaign import open_campaign
from darkforest.pipeline.campaign.survey import survey
from darkforest.pipeline.campaign.training import MeasuredRun, measured_run
from darkforest.pipeline.physics.background import Cosmology, km_s_per_mpc_h
from darkforest.pipeline.physics.heat import cumulative_heat
from darkforest.pipeline.physics.reionization import reionization_table
from darkforest.pipeline.physics.transfer import half_power_wavenumber, transfer_function
from darkforest.pipeline.physics.uv_background import embedded_background

FILE = Path(__file__).with_suffix(".json")
MODES = 2 * np.pi / 10 * np.arange(1, 46)
LINEAR_K = np.geomspace(0.7, 200, 24)
#: Above this, in h/Mpc, the power of a 2 x 32^3 run is that of its particle noise.
FITTED_K = 18


def gas_variance(c, z, p, u0):
    """Its logarithm, relative to that of the fiducial run."""
    cut = np.exp(c[0] + c[1] * np.log(u0 / 10) + c[2] * np.log((1 + z) / 5.58))
    weights = (LINEAR_K / 10) ** (c[3] + p["n_s"] - 0.9635) * np.exp(-((LINEAR_K / cut) ** 2))
    fiducial = (LINEAR_K / 10) ** c[3] @ np.exp(-((LINEAR_K / np.exp(c[0])) ** 2))
    kept = weights * transfer_function(LINEAR_K, p["alpha"], p["beta"], 2 * p["gamma"])
    return np.log(kept.sum(axis=-1, keepdims=True) / fiducial * p["A_s"] / 1.83e-9 + 0.02)


def log_power(c, k, z, p):
    """Every entry of `p` has a last axis of one, along which k runs."""
    tau, t, g = np.log(p["tau0"]), np.log(p["T0"] / 1e4), p["gamma_igm"] - 1.3
    u, s, v = np.log(p["u0"] / 10), np.log((1 + z) / 5.58), gas_variance(c, z, p, p["u0"])

    def combination(first, *terms):
        return sum(each * term for each, term in zip(c[first:], terms, strict=False))

    k = k / km_s_per_mpc_h(z, p["omega_m"])
    cut = np.exp(combination(4, 1, t, g, v, tau, u, s, t * t, g * v, t * v))
    level = combination(14, 1, s, tau, tau**2, tau * s, v, t, g, u, v * tau, v * v)
    steepness = np.exp(combination(25, 1, v, t, tau, s, g))
    return level - c[31] * np.log1p(k / 0.015) - steepness * np.log1p((k / cut) ** 2)


def temperature_and_slope(c, z, p):
    heat, tilt = np.log(p["heat_amplitude"]), p["heat_slope"]
    s, since = np.log((1 + z) / 5.58), np.log((1 + z) / (1 + p["z_rei"]))
    structure = transfer_function(15, p["alpha"], p["beta"], p["gamma"]) * p["A_s"] / 1.83e-9
    settled = c[0] + c[1] * heat + c[2] * tilt + c[3] * s + c[4] * s**2 + c[5] * heat * s
    memory = c[6] * np.log(p["T_rei"] / 2e4) + c[7] * since + c[8] * heat + c[9] + c[10] * tilt
    log_t0 = np.logaddexp(c[11] * settled, c[11] * memory) / c[11]
    share = np.exp(c[11] * (memory - log_t0))
    slope = c[12] + c[13] * tilt + c[14] * share + c[15] * tilt * share + c[16] * s + c[17] * heat
    slope = slope + structure * (c[18] + c[19] * tilt) + c[20] * tilt**2
    return 1e4 * np.exp(log_t0 + structure * (c[21] + c[22] * tilt)), slope


class StandIn:
    def __init__(self, windows):
        stored = json.loads(FILE.read_text())
        self.power, self.thermal = np.array(stored["power"]), np.array(stored["thermal"])
        self.windows, self.background = windows, embedded_background()

    def state(self, inputs):
        """T0, gamma_igm and u0 at each redshift. u0 is darkforest's own, as in a real campaign."""
        t0, slope = temperature_and_slope(self.thermal, np.array(list(self.windows)), inputs)
        cosmology = Cosmology.from_omega_m(inputs["omega_m"])
        table = reionization_table(
            self.background, cosmology, z_rei=inputs["z_rei"], heat_k=inputs["T_rei"]
        )
        heating = {name: inputs[name] for name in ("heat_amplitude", "heat_slope")}
        heat = partial(cumulative_heat, table, cosmology, temperature_k=t0[0], **heating)
        u0 = np.array([heat(window=each) for each in self.windows.values()])
        return {"T0": t0, "gamma_igm": slope, "u0": u0}

    def flux_power(self, z, named):
        """[point, mode]"""
        columns = {name: np.reshape(values, (-1, 1)) for name, values in named.items()}
        return np.exp(log_power(self.power, MODES, z, columns))

    def run(self, sim_id, inputs):
        state = self.state(inputs)

        def power(index, z, tau0):
            here = {name: values[index] for name, values in state.items()}
            return self.flux_power(z, {**inputs, **here, "tau0": tau0})

        powers = [partial(power, index, z) for index, z in enumerate(self.windows)]
        return MeasuredRun(sim_id, {**inputs, **state}, MODES, powers)


def fitted(residuals, start, *, scale):
    def damped(c):
        return np.append(residuals(c), scale / 3 * (c - start))

    return least_squares(damped, start, loss="soft_l1", f_scale=scale).x


@click.command()
@click.argument("root", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True)
def main(root, as_json):
    campaign = open_campaign(root)
    runs = [measured_run(each) for each in survey(campaign).rounds[0].training]
    z, k = np.array(campaign.config.simulation.redshifts), runs[0].k_h_mpc
    p = {
        n: np.reshape([r.parameters[n] for r in runs], (len(runs), -1)) for n in runs[0].parameters
    }

    def thermal_errors(c):
        t0, slope = temperature_and_slope(c, z, p)
        return np.array([np.log(t0 / p["T0"]), slope - p["gamma_igm"]])

    start = np.zeros(23)
    start[[1, 6, 7, 8, 9, 11, 12, 13]] = 0.6, 0.6, 2.5, 0.6, 0.3, 1.7, 1.5, 0.5
    thermal = fitted(thermal_errors, start, scale=0.01)

    tau0, used = np.array([0.75, 1.0, 1.25]), k < FITTED_K
    measured = np.log([[each(tau0)[:, used] for each in run.powers] for run in runs])
    rows = {name: each[:, :, None, None] for name, each in p.items()} | {"tau0": tau0[:, None]}
    # Runs whose cut-off lies at the size of the box hold little but particle noise.
    structured = half_power_wavenumber(p["alpha"], p["beta"], p["gamma"])[:, 0] > 4 * k[0]

    def power_errors(c):
        """Most of what all runs share is the sample variance of their one box."""
        errors = log_power(c, k[used], z[:, None, None], rows) - measured
        errors -= 0.8 * errors[structured].mean(axis=(0, 2), keepdims=True)
        return errors * np.where(structured, 1, 0.2)[:, None, None, None]

    start = np.zeros(32)
    start[[0, 1, 3, 4, 5, 14, 16, 25, 31]] = 3.3, -0.3, 1, -2.3, -0.4, 6, 1.5, 0.5, 1.5
    power = fitted(power_errors, start, scale=0.03)
    t0_error, slope_error = np.sqrt(np.mean(thermal_errors(thermal) ** 2, axis=(1, 2)))
    found = {
        "runs": len(runs),
        "power_rms": np.sqrt(np.mean(power_errors(power)[structured] ** 2)),
        "power_spread": np.sqrt(measured[structured].var(axis=0).mean()),
        "T0_rms": t0_error,
        "gamma_igm_rms": slope_error,
    }
    found = {name: round(float(value), 3) for name, value in found.items()}
    coefficients = {"power": power.round(4).tolist(), "thermal": thermal.round(4).tolist()}
    FILE.write_text(json.dumps({"fit": found, **coefficients}) + "\n")
    click.echo(json.dumps(found) if as_json else "\n".join(f"{n}: {v}" for n, v in found.items()))


if __name__ == "__main__":
    main()
