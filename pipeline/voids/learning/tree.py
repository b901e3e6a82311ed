"""A folder of catalogues as it was downloaded, joined to its table of parameters."""

import logging
import os
import re
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from ...common.arrays import Floats
from ...common.cores import available_cores
from ...common.errors import InputError
from ...common.files import read_text
from ...common.progress import progress
from ...common.tables import Table, plain_name, read_table
from ..catalogue import Catalogue
from ..store import read_catalogue
from .training_set import TrainingSet, properties, training_set

log = logging.getLogger(__name__)

_ID_COLUMNS = ("id", "sim_id", "sim", "simulation", "run", "index", "realization", "")
#: The subsample, redshift and subvolume, which VIDE appends to a name.
_VIDE_ENDING = re.compile(r"_ss[\d.]+_z[\d.]+_d\d+$")
_COMMENTED_ROW = re.compile(r"\s*#[-+\d\s,;|eE]*\.\d[-+.\d\s,;|eE]*")
_CATALOGUES_PER_PROCESS = 50


def read_tree(
    folder: Path, table: Path, *, pattern: str = "centers_all_*.out"
) -> tuple[TrainingSet, dict[int, str]]:
    """The training set, and the simulations of the table that are not in it.

    Each of those comes with what is wrong with its catalogue, or with "" if it has none.
    Catalogues and rows are joined by simulation number, never by their order.
    """
    names, parameters = read_parameters(table)
    paths = _numbered_files(folder, pattern)
    if orphans := sorted(paths.keys() - parameters.keys()):
        raise InputError(
            f"{paths[orphans[-1]]} is of simulation {orphans[-1]}, which {table} lacks. Rows count "
            "from 0 unless a column named id numbers them. Check that the table is whole."
        )
    checked = [
        _check_omega_m(paths, {each: row[column] for each, row in parameters.items()}, table)
        for column, name in enumerate(names)
        if plain_name(name) in ("omega_m", "omegam")
    ]
    if 0 in parameters and min(paths) == 1 and not any(checked):
        log.warning(
            "The catalogues start at 1, but %s starts at simulation 0. If its first row is "
            "simulation 1, every row is misplaced: number them in a column named id.",
            table,
        )
    read = _read_all(paths)
    found = {each: read.get(each, "") for each in sorted(parameters)}
    missing = {each: fault for each, fault in found.items() if isinstance(fault, str)}
    catalogues = {each: one for each, one in found.items() if isinstance(one, Catalogue)}
    if not catalogues:
        raise InputError(f"No catalogue in {folder} can be read. {missing[min(paths)]}")
    return training_set(catalogues, parameters, names), missing


def read_parameters(path: Path) -> tuple[list[str], dict[int, Floats]]:
    """The parameters' names, and each simulation's values."""
    table = read_table(path)
    titles = [re.sub(r"\s+\[.*\]$", "", name) for name in table.names]
    names = [re.sub(r"[\s-]+", "_", title.casefold()) for title in titles]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"{path} needs a header that names each column once, such as "
            "# Omega_m Omega_b h n_s sigma_8"
        )
    numbering = next((names.index(name) for name in _ID_COLUMNS if name in names), None)
    words = [
        i for i in range(table.width) if not any(re.search(r"\d", row[i]) for row in table.rows)
    ]
    if words:
        log.info("%s: not numbers, and so left out: %s", path, ", ".join(names[i] for i in words))
    kept = [i for i, name in enumerate(names) if name not in _ID_COLUMNS and i not in words]
    if not kept:
        raise InputError(f"{path} has no column of parameters. Check the path.")
    values = np.column_stack([table.column(index) for index in kept])
    first = values[:, 0]
    if numbering is None and not (first % 1).any() and len(set(first)) == len(first) > 2:
        raise InputError(
            f"{path}: the column {titles[kept[0]]} seems to number the simulations. "
            "Name it id or, if it does not, add a column of that name."
        )
    ids = _row_numbers(table) if numbering is None else _stated_numbers(table, numbering)
    return [titles[index] for index in kept], dict(zip(ids, values, strict=True))


def _row_numbers(table: Table) -> list[int]:
    """A row that was blanked or commented out would give every later one to the wrong run."""
    first, last = table.line_numbers[0], table.line_numbers[-1]
    gaps = set(range(first, last)) - set(table.line_numbers)
    for number, line in enumerate(read_text(table.path).splitlines()[: first - 1], start=1):
        if _COMMENTED_ROW.fullmatch(line):
            gaps.add(number)
    if gaps:
        raise InputError(
            f"{table.path}, line {min(gaps)} interrupts the rows, so those "
            "below cannot be numbered safely. Restore or delete it, or add a column named id."
        )
    return list(range(len(table.rows)))


def _stated_numbers(table: Table, column: int) -> list[int]:
    ids: dict[int, None] = {}
    for line, value in zip(table.line_numbers, table.column(column), strict=True):
        if value % 1 or int(value) in ids:
            raise InputError(
                f"{table.path}, line {line}: simulation {value:g} is repeated or not a whole "
                "number. Give each row its own."
            )
        ids[int(value)] = None
    return list(ids)


def _numbered_files(folder: Path, pattern: str) -> dict[int, Path]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name the one that holds the catalogues.")
    everything = (Path(each) for each in _walk(folder))
    paths: dict[int, Path] = {}
    kinds: dict[str, Path] = {}
    for path in sorted(each for each in everything if each.match(pattern)):
        number, kind = _number_and_kind(path, folder)
        kinds.setdefault(kind, path)
        other = next(iter(kinds.values())) if len(kinds) > 1 else paths.setdefault(number, path)
        if other != path:
            fault = "of different sets" if len(kinds) > 1 else f"both of simulation {number}"
            raise InputError(
                f"{other} and {path} are {fault}. Name a folder further down, or choose one set "
                "with --pattern, as in 'centers_all_Quijote_HR_*_z0.00_d00.out'."
            )
        paths[number] = path
    if not paths:
        raise InputError(f"No file in {folder} is named {pattern}. Check it, or give --pattern.")
    return paths


def _walk(folder: Path) -> list[str]:
    """Unlike `rglob`, this follows links to folders, of which shared trees are often made."""
    walk = os.walk(folder, followlinks=True)
    return [f"{root}/{name}" for root, _, names in walk for name in names if name[0] != "."]


def _number_and_kind(path: Path, folder: Path) -> tuple[int, str]:
    """The last number in the file's name, or else in its folders'; and the name without it."""
    for part in (_VIDE_ENDING.sub("", path.stem), *path.relative_to(folder).parts[-2::-1]):
        if numbered := re.fullmatch(r"(.*?)(\d+)(\D*)", part):
            return int(numbered[2]), path.name.replace(part, f"{numbered[1]}*{numbered[3]}")
    raise InputError(
        f"Neither the name of {path} nor its folder gives a simulation number. "
        "Rename it, or leave it out with --pattern."
    )


def _check_omega_m(paths: dict[int, Path], omega_m: dict[int, float], table: Path) -> bool:
    """Whether VIDE noted each run's Omega_m, which shows that the table belongs to the tree."""
    noted = {}
    for each, path in paths.items():
        info = path.with_name("sample_info.txt")
        if info.exists() and (found := re.search(r"Omega_M: *(\d*\.?\d+)", read_text(info))):
            noted[each] = float(found[1])
    if len(noted) > 1 and len(set(noted.values())) == 1:
        log.warning("VIDE was given one Omega_m for every run, so the table cannot be checked.")
        return False
    for each, value in noted.items():
        if abs(value - omega_m[each]) > 1e-3:
            raise InputError(
                f"{paths[each].with_name('sample_info.txt')} has Omega_m {value:g}, but {table} "
                f"gives simulation {each} {omega_m[each]:g}. Use this suite's own table, whole "
                "and in its order."
            )
    return bool(noted)


def _read_all(paths: dict[int, Path]) -> dict[int, Catalogue | str]:
    processes = min(available_cores(), len(paths) // _CATALOGUES_PER_PROCESS)
    read: dict[int, Catalogue | str] = {}
    with progress("Reading catalogues") as advance, ExitStack() as stack:
        mapped = stack.enter_context(Pool(processes)).imap if processes > 1 else map
        for each, found in zip(paths, mapped(_catalogue_or_fault, paths.values()), strict=True):
            read[each] = found
            advance(len(read), len(paths))
    return read


def _catalogue_or_fault(path: Path) -> Catalogue | str:
    try:
        catalogue = read_catalogue(path)
        properties(catalogue, str(path))
    except InputError as error:
        return str(error)
    return replace(catalogue, details={})
