"""Made-up suites whose posterior is known in closed form.

Ellipticities are normal about a mean set by `shape`, whose prior is normal. Contrasts exceed 1 by
an exponential variable of rate `rate`, whose prior is a gamma distribution. `idle` does nothing.
"""

import numpy as np

from darkforest.pipeline.voids.catalogue import Catalogue, Origin
from darkforest.pipeline.voids.learning.training_set import training_set
from darkforest.pipeline.voids.settings import FinderSettings, TracerSettings

NAMES = ("shape", "rate", "idle")
ORIGIN = Origin(250.0, 5000, 0.0, FinderSettings(), TracerSettings())
SHAPE, SHAPE_PRIOR, SCATTER = 0.5, 0.025, 0.09
RATE_PRIOR = (16, 4.0)


def drawn(count, seed, voids=(60, 60)):
    """Catalogues and their parameters, by simulation."""
    rng = np.random.default_rng(seed)
    catalogues, parameters = {}, {}
    for each in range(count):
        shape, rate = rng.normal(SHAPE, SHAPE_PRIOR), rng.gamma(RATE_PRIOR[0], 1 / RATE_PRIOR[1])
        n = round(np.exp(rng.uniform(*np.log(voids))))
        catalogues[each] = Catalogue(
            centre=rng.uniform(0, ORIGIN.box_mpc_h, (n, 3)),
            radius=rng.lognormal(3, 0.3, n),
            density_contrast=1 + rng.exponential(1 / rate, n),
            ellipticity=rng.normal(shape, SCATTER, n).clip(0, 1),
            origin=ORIGIN,
        )
        parameters[each] = (shape, rate, rng.uniform(1, 2))
    return catalogues, parameters


def suite(count, seed, voids=(60, 60)):
    return training_set(*drawn(count, seed, voids), NAMES)


def exact(training):
    """The posterior's mean and standard deviation of shape and rate, [catalogue, 2] each."""
    n = training.n_voids
    _, ellipticity, contrast = np.array([each.sum(0, float) for each in training.catalogues]).T
    precision = SHAPE_PRIOR**-2 + n / SCATTER**2
    shape = (SHAPE / SHAPE_PRIOR**2 + ellipticity / SCATTER**2) / precision
    a, b = RATE_PRIOR[0] + n, RATE_PRIOR[1] + contrast - n
    return np.column_stack([shape, a / b]), np.column_stack([precision**-0.5, a**0.5 / b])


def write_sample(folder, run, name="Quijote_{}_ss1.0_z0.00_d00"):
    """VIDE's files for two voids, the first of radius 10 + run, at Omega_m = 0.1 + run / 100."""
    name = name.format(run)
    (sample := folder / f"sample_{name}").mkdir(parents=True)
    rows = [f"1 2 3 4 {10 + run + i} 0 9 {i} 1.5 7 -1 0 0 0\n" for i in (0, 1)]
    (sample / f"centers_all_{name}.out").write_text("".join(rows))
    (sample / f"shapes_all_{name}.out").write_text("".join(f"{i}{' 0.2' * 13}\n" for i in (0, 1)))
    (sample / "sample_info.txt").write_text(f"Simulation Omega_M: {0.1 + run / 100:g}\n")


def write_tree(root, runs, rows):
    for run in runs:
        write_sample(root / "z0.0", run)
    lines = [f"{0.1 + run / 100:g} {1 - run / 100:g}" for run in range(rows)]
    (root / "params.txt").write_text("\n".join(["#Omega_m sigma_8", *lines]))
    return root / "z0.0", root / "params.txt"
