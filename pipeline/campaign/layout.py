"""Every path of a campaign."""

from dataclasses import dataclass
from pathlib import Path

_STEPS = {
    "search": "search.json",
    "learn": "model.h5",
    "evaluate": "evaluation.h5",
    "infer": "inference.json",
}


def record_of(result: Path) -> Path:
    """The JSON file that vouches for a result, and that is written after it."""
    return result.with_suffix(".json")


class SimulationPaths:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def record(self) -> Path:
        return self.folder / "sim.json"

    @property
    def output(self) -> Path:
        return self.folder / "output"

    @property
    def progress(self) -> Path:
        return self.folder / "progress.json"

    @property
    def simulated(self) -> Path:
        return self.folder / "simulated.json"

    @property
    def flux(self) -> Path:
        return self.folder / "flux.h5"

    @property
    def voids(self) -> Path:
        return self.folder / "voids.h5"

    def result(self, measurement: str) -> Path:
        return {"spectra": self.flux, "voids": self.voids}[measurement]

    @property
    def pruned(self) -> Path:
        return self.folder / "pruned.json"

    @property
    def claim(self) -> Path:
        return self.folder / "claim"


@dataclass(frozen=True)
class RoundPaths:
    folder: Path

    @property
    def design(self) -> Path:
        return self.folder / "design.csv"

    @property
    def training(self) -> Path:
        return self.folder / "training.h5"

    @property
    def emulator(self) -> Path:
        return self.folder / "emulator.h5"

    @property
    def validation(self) -> Path:
        return self.folder / "validation.h5"

    @property
    def proposal(self) -> Path:
        return self.folder / "proposal.json"

    @property
    def approval(self) -> Path:
        return self.folder / "approval.json"

    def analysis(self, name: str) -> Path:
        return self.folder / "analyses" / name

    def chain(self, analysis: str) -> Path:
        return self.analysis(analysis) / "chain.h5"

    def summary(self, analysis: str) -> Path:
        return self.analysis(analysis) / "summary.json"

    def journal(self, analysis: str) -> Path:
        return self.analysis(analysis) / "search.journal"

    def trials(self, analysis: str) -> Path:
        return self.analysis(analysis) / "trials.json"

    def step(self, stage: str, analysis: str | None) -> Path:
        """The result of a stage of a campaign on voids."""
        return self.analysis(analysis) / _STEPS[stage] if analysis else self.training

    def claim(self, stage: str, analysis: str | None) -> Path:
        return (self.analysis(analysis) if analysis else self.folder) / f"{stage}.claim"


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "campaign.yaml"

    @property
    def side_runs(self) -> Path:
        return self.root / "side_runs.json"

    @property
    def direct_test(self) -> Path:
        return self.root / "direct_test.json"

    @property
    def imported_table(self) -> Path:
        return self.root / "imported.h5"

    def linear_theory(self, k_max_per_mpc: float) -> Path:
        return self.root / f"cache/linear_theory_{k_max_per_mpc:g}.npy"

    @property
    def report(self) -> Path:
        return self.root / "report"

    @property
    def jobs(self) -> Path:
        return self.root / "jobs"

    @property
    def orders(self) -> Path:
        return self.jobs / "orders.json"

    @property
    def dispatch_claim(self) -> Path:
        return self.jobs / "claim"

    @property
    def driver_claim(self) -> Path:
        return self.jobs / "driver.claim"

    def marks_of_progress(self) -> list[Path]:
        """The files that change only when an analysis has got further."""
        return [*self.root.glob("rounds/**/*.h5"), *self.root.glob("rounds/**/trials.json")]

    def simulation(self, sim_id: int) -> SimulationPaths:
        return SimulationPaths(self.root / f"sims/{sim_id:04d}")

    def round(self, number: int) -> RoundPaths:
        return RoundPaths(self.root / f"rounds/{number:02d}")
