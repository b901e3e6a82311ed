"""A verdict and its batch as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ..pipeline.physics.parameters import THERMAL
from ..pipeline.report.wording import Record
from .results import columns

if TYPE_CHECKING:
    from ..pipeline.campaign.settings import Config


def proposal_text(proposal: Record, config: "Config") -> str:
    parts = [_landed_text(proposal["landed"])] if proposal["landed"] else []
    if proposal["converged"]:
        parts.append(f"Converged in round {proposal['round']}: no more simulations are needed.")
    else:
        parts.append(f"Not converged in round {proposal['round']}: {'; '.join(proposal['unmet'])}.")
        parts.append(batch_text(proposal["batch"], proposal["core_hours_per_run"], config))
    return "\n\n".join(parts)


def batch_text(batch: Sequence[Record], core_hours_per_run: float, config: "Config") -> str:
    varied = [name for name in config.inputs if name not in config.fixed_inputs]
    inputs = [[f"{member['inputs'][name]:.4g}" for name in varied] for member in batch]
    cost = f", at about {len(batch) * core_hours_per_run:.2g} core-hours" * bool(core_hours_per_run)
    numbered = [["", *varied], *([str(i), *row] for i, row in enumerate(inputs, 1))]
    lines = [f"The next batch{cost}:", columns(numbered)]
    last = f"_z{config.simulation.redshifts[-1]:g}"
    for number, member in enumerate(batch, 1):
        place = [
            f"{name} = {value:.0f}" if value > 1e3 else f"{name} = {value:.4g}"
            for name, value in member["target"].items()
            if name not in config.inputs and (name.endswith(last) or "_z" not in name)
        ]
        lines.append(
            f"{number}  " + "; ".join([*[", ".join(place)] * bool(place), *_gains(member)])
        )
    return "\n".join(lines)


def _gains(member: Record) -> Iterator[str]:
    if member["gain"] is None:
        yield f"the exploration term there is {member['exploration']:.3g}"
        return
    yield f"removes {member['gain']:.0%} of the emulator's variance"
    if edges := member["edges"]:
        edge = max(edges, key=edges.get)
        yield f"adds {edges[edge]:.1%} of the posterior beyond {edge}"


def _landed_text(landed: Sequence[Record]) -> str:
    rows = [["run", *THERMAL]]
    rows += [[str(run["id"]), *(_miss(name, run) for name in THERMAL)] for run in landed]
    return (
        f"How far the last batch missed its intended IGM, at the worst redshift:\n{columns(rows)}"
    )


def _miss(parameter: str, run: Mapping[str, Mapping[str, float]]) -> str:
    pairs = [(v, run["intended"][n]) for n, v in run["reached"].items() if n.startswith(parameter)]
    if not pairs:
        return ""
    if parameter == "gamma_igm":
        return f"{max((reached - intended for reached, intended in pairs), key=abs):+.3f}"
    return f"{max((reached / intended - 1 for reached, intended in pairs), key=abs):+.1%}"
