"""The published data sets: their files, pinned addresses and checksums."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

_RAW = "https://raw.githubusercontent.com"
_LYA_EMULATOR = f"{_RAW}/keirkwame/lya_emulator/ff0264249a4d2f729cb9c35a68058520fff43950"
_CUP1D = f"{_RAW}/igmhub/cup1d/4a514cc8423d77994f386f33dd881559c0da3f4b"


@dataclass(frozen=True)
class Part:
    """A table and its covariance, each as (name in the set's folder, SHA-256)."""

    table: tuple[str, str]
    covariance: tuple[str, str]
    redshift: float | None = None


@dataclass(frozen=True)
class Published:
    """`layout` holds the settings with which its tables are read."""

    name: str
    reference: str
    address: str
    layout: Mapping[str, Any]
    parts: tuple[Part, ...]
    binary_covariance: bool = False

    @property
    def checksums(self) -> dict[str, str]:
        return dict(file for part in self.parts for file in (part.table, part.covariance))

    @property
    def cache(self) -> Path:
        """The folder that `data fetch` fills."""
        root = os.environ.get("DARKFOREST_DATA") or platformdirs.user_cache_dir("darkforest")
        return Path(root).expanduser().absolute() / self.name


def _boera_part(label: str, redshift: float, table: str, covariance: str) -> Part:
    names = f"flux_power_z_{label}.dat", f"apjaafee4/Cov_Matrixz={label}.dat"
    return Part((names[0], table), (names[1], covariance), redshift)


_BOERA = Published(
    name="boera2019",
    reference="Boera et al. 2019",
    address=f"{_LYA_EMULATOR}/lyaemu/data/Boera_HIRES_UVES_flux_power",
    layout={"columns": {"k": 1, "p1d": 3, "errors": [4]}, "k_scale": "log10"},
    parts=(
        _boera_part(
            "4.2",
            4.24,
            "b774d691c20811159647e38d3aa408e728e683fefa681eb70ab6c322cf72a2ab",
            "872daaf273d3f212968b750b5b263c4b03c3cd57091b144ae120a480e76bb4dc",
        ),
        _boera_part(
            "4.6",
            4.58,
            "a49db8582b8502862945ed7003f84938e5acca669f3e38c30d8b3790afda5975",
            "44e75dc183fab9083add6a924dd3b2787869c2579bc1ea152592c1e864d261ed",
        ),
        _boera_part(
            "5.0",
            4.95,
            "487114a9d41a81ec716661ceb7ac0e5345e2ec28304d63777452142fe1497437",
            "c44356e7f2f05d47a4a20dd274fc1d5f7812f09f8327636322c89063ff167d05",
        ),
    ),
    binary_covariance=True,
)

_XQ100 = Published(
    name="xq100",
    reference="Irsic et al. 2017",
    address=f"{_CUP1D}/data/p1d_measurements/Irsic2017",
    layout={"columns": {"z": 1, "k": 2, "p1d": 3, "errors": [4, 5]}},
    parts=(
        Part(
            ("pk_xs_final.txt", "6783aae5aeb5261d5d8fe4160519bf1b1d1a3edbcf9daee1694dec80d2b0aaa2"),
            (
                "cov_pk_xs_final.txt",
                "2440ee34a18c2e94f43c0ec2ba422b1b2ea31cd40712badc9c858c5ba26806c0",
            ),
        ),
    ),
)

_KODIAQ = Published(
    name="kodiaq-squad",
    reference="Karacayli et al. 2022",
    address=f"{_CUP1D}/data/p1d_measurements/Karacayli2022",
    layout={},
    parts=(
        Part(
            (
                "final-conservative-p1d-karacayli_etal2021.txt",
                "299b11cbb394848a04787498ba64fd1ba958db598c0fbadc082724347c1e9dbf",
            ),
            (
                "final-conservative-covariance-karacayli_etal2021.txt",
                "a3f317d812c9afa2557837e25fdf06e2afdc268df438cd4a412203623f603d98",
            ),
        ),
    ),
)

PUBLISHED = {each.name: each for each in (_BOERA, _XQ100, _KODIAQ)}
