"""The papers behind a report's results. Each is also in docs/bibliography.md."""

from collections.abc import Iterable, Iterator

from ..campaign.settings import Config, VoidConfig
from .page import Note, Section, Table

#: What each paper is cited for, under the name of the setting that calls for it.
PAPERS = {
    "method": ("The method and the axion model", "Rogers & Peiris 2021, arXiv:2007.13751"),
    "transfer": ("The form of T(k)", "Murgia et al. 2017, JCAP 11, 046"),
    "viel2005": ("Thermal relics", "Viel et al. 2005, Phys. Rev. D 71, 063534"),
    "vogel2023": ("Thermal relics", "Vogel & Abazajian 2023, arXiv:2210.10753"),
    "scattering": ("Scattering off protons", "Rogers, Dvorkin & Peiris 2022, arXiv:2111.10386"),
    "boera2019": ("The data boera2019", "Boera et al. 2019, ApJ 872, 101"),
    "xq100": ("The data xq100", "Irsic et al. 2017, arXiv:1702.01761"),
    "kodiaq-squad": ("The data kodiaq-squad", "Karacayli et al. 2022, arXiv:2108.10870"),
    "uv": ("The UV background", "Haardt & Madau 2012, ApJ 746, 125"),
    "reionization": ("Reionization", "Onorbe et al. 2017, ApJ 837, 106"),
    "u0": ("The cumulative heat u0", "Nasir et al. 2016, MNRAS 463, 2335"),
    "voids": ("The method", "Wang et al. 2023, arXiv:2212.06860"),
    "zobov": ("The watershed", "Neyrinck 2008, MNRAS 386, 2101"),
    "vide": ("The voids' definition", "Sutter et al. 2015, arXiv:1406.1191"),
    "class": ("CLASS", "Blas, Lesgourgues & Tram 2011, arXiv:1104.2933"),
    "mp-gadget": ("MP-Gadget", "Feng et al. 2018, doi:10.5281/zenodo.1451799"),
    "fake_spectra": ("fake_spectra", "Bird 2017, ascl:1710.012"),
    "emcee": ("emcee", "Foreman-Mackey et al. 2013, PASP 125, 306"),
    "getdist": ("GetDist", "Lewis 2019, arXiv:1910.13970"),
}


def citation_section(used: Iterable[str], others: Iterable[str] = ()) -> Section:
    """`others` name what must be cited too, but whose papers only the user knows."""
    names = set(used)
    table = Table(["For", "Cite"], [paper for name, paper in PAPERS.items() if name in names])
    rest = "; ".join(dict.fromkeys(others))
    return Section("Papers to cite", [table, *[Note(f"Cite also {rest}.")] * bool(rest)])


def forest_citations(config: Config, *, imported: str | None) -> Section:
    """`imported` is the name of the table that stands in for simulations, if one does."""
    used = ["method", "transfer", "emcee", "getdist"]
    if not imported:
        used += ["reionization", "u0", "class", config.simulation.engine, config.spectra.engine]
        used += ["uv"] * (config.simulation.uv_table is None)
    for analysis in config.analyses.values():
        model = analysis.model
        used += [model.fit if model.name == "wdm" else model.name]
        used += [each.name for each in analysis.data if each.name]
    return citation_section(used, _the_users_own(config, imported))


def void_citations(config: VoidConfig) -> Section:
    libraries = ["PyTorch"] * bool(config.analyses)
    libraries += ["Optuna"] * any(each.trials for each in config.analyses.values())
    used = ["voids", "zobov", "vide", "class", config.simulation.engine]
    return citation_section(used, libraries)


def _the_users_own(config: Config, imported: str | None) -> Iterator[str]:
    yield "GPy"
    if imported:
        yield f"the simulations in {imported}"
    elif config.simulation.uv_table:
        yield f"the UV background in {config.simulation.uv_table.name}"
    for analysis in config.analyses.values():
        yield from (f"the model in {path.name}" for path in analysis.model.files()[:1])
        yield from (f"the data in {d.path.name}" for d in analysis.data if d.path and not d.name)
