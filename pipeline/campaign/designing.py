"""The design stage: the initial hypercube, each proposed batch, and the side runs."""

import itertools
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

from ..common.errors import InputError
from ..common.files import read_json, write_json
from ..common.provenance import stamp
from ..physics.parameters import INPUTS, TRANSFER
from .campaign import Campaign, storing
from .keys import Keys, plain
from .layout import record_of
from .plan import batch_size
from .settings import Config, require_valid_input
from .side_runs import SideRun, wanted_side_runs
from .simulations import Planned, read_design
from .survey import Survey

Inputs = Mapping[str, float]


def design(campaign: Campaign, survey: Survey, number: int) -> None:
    """Make the design of a round if it has none, and give new side runs their ids."""
    config, layout = campaign.config, campaign.layout
    registered = read_json(layout.side_runs) or {}
    new = {k: run for k, run in wanted_side_runs(config).items() if k not in registered}
    inputs = {key: side_run_inputs(config, run) for key, run in new.items()}
    discard_stale_design(campaign, len(survey.rounds))
    ids = free_ids(campaign, survey)
    if number == len(survey.rounds) == 0:
        write_design(campaign, 0, ids, _initial_design(config), Keys(config).design)
    elif number == len(survey.rounds) and (proposal := survey.rounds[-1].proposal):
        batch = [member["inputs"] for member in proposal["batch"][: batch_size(config, survey)]]
        write_design(campaign, number, ids, batch, proposal["key"])
    for key, run in new.items():
        registered[key] = asdict(Planned(next(ids), number, run.role, inputs[key], run.overrides))
    if new:
        write_json(layout.side_runs, registered)


def free_ids(campaign: Campaign, survey: Survey) -> Iterator[int]:
    """Side runs keep their ids, and their folders, even while no analysis wants them."""
    registered = (read_json(campaign.layout.side_runs) or {}).values()
    taken = {each.id for each in survey.simulations} | {each["id"] for each in registered}
    return (sim_id for sim_id in itertools.count() if sim_id not in taken)


def write_design(
    campaign: Campaign, number: int, ids: Iterable[int], rows: Sequence[Inputs], key: str
) -> None:
    lines = [",".join(["id", *INPUTS])] + [
        ",".join([str(sim_id), *(f"{row[name]:.12g}" for name in INPUTS)])
        for row, sim_id in zip(rows, ids, strict=False)
    ]
    config = campaign.config
    record = stamp(key, inputs=plain(config.inputs), seed=config.design.seed)
    with storing(campaign.layout.round(number).design, record) as temporary:
        temporary.write_text("\n".join(lines) + "\n")


def discard_stale_design(campaign: Campaign, number: int) -> None:
    """Remove a design that nothing was spent on, and those of its folders that hold only inputs."""
    path = campaign.layout.round(number).design
    if record_of(path).exists():
        for planned in read_design(path, number, frozenset()):
            paths = campaign.layout.simulation(planned.id)
            if paths.record.exists() and not paths.output.exists():
                shutil.rmtree(paths.folder)
        record_of(path).unlink()
        path.unlink()


def side_run_inputs(config: Config, run: SideRun) -> dict[str, float]:
    """The ten inputs. A mock's truth gives either its model's parameters or alpha itself."""
    from ..physics.background import Cosmology
    from ..physics.models.choose import load_model

    inputs = config.completed(run.given)
    try:
        if run.model is not None:
            model = load_model(run.model)
            own = [parameter.name for parameter in model.parameters]
            for name in run.given.keys() - {*own, *INPUTS}:
                raise ValueError(f"{name} is not one of {', '.join([*own, *INPUTS])}")
            if run.given.keys() & set(own) - set(INPUTS):
                cosmology = Cosmology.from_omega_m(inputs["omega_m"])
                omega_dm = cosmology.omega_m - cosmology.omega_b
                shape = model.shape(run.given, h=cosmology.h, omega_dm=omega_dm)[0]
                inputs.update(zip(TRANSFER, shape.tolist(), strict=True))
            elif "alpha" not in run.given:
                inputs["alpha"] = 0.0
        for name, value in inputs.items():
            require_valid_input(name, value)
    except ValueError as error:
        raise InputError(f"In the truth of a mock, {error}. Correct it.") from None
    return inputs


def _initial_design(config: Config) -> list[Inputs]:
    import numpy as np

    from .hypercube import maximin_hypercube

    varied = {name: ends for name, ends in config.ranges.items() if ends[0] < ends[1]}
    low, high = np.array(list(varied.values())).T
    rng = np.random.default_rng(config.design.seed)
    points = low + (high - low) * maximin_hypercube(config.design.runs, len(varied), rng)
    rows = [dict(zip(varied, point, strict=True)) for point in points.tolist()]
    return [config.completed(row) for row in (*rows, *config.design.extra_runs)]
