"""Which tracers the void finder is given, and which voids it keeps."""

from typing import Literal

from pydantic import Field

from ..common.settings import Settings

#: Raised by any change to the code that alters the voids found in the same tracers.
ALGORITHM_VERSION = 1


class FinderSettings(Settings):
    """The defaults are those of GIGANTES (Kreisch et al. 2022). Densities are in the mean."""

    merging_threshold: float | None = Field(
        default=0.2,
        gt=0,
        description="Zones merge only across ridges below this density; null sets no limit.",
    )
    max_central_density: float | None = Field(
        default=0.2,
        ge=0,
        description="Drop voids that are denser within a quarter of their radius; null keeps all.",
    )
    min_radius_mpc_h: float = Field(default=2.0, ge=0, description="Drop smaller voids.")
    top_level_only: bool = Field(default=True, description="Drop voids that lie within another.")


class TracerSettings(Settings):
    kind: Literal["halos", "particles"] = Field(
        default="halos",
        description="What traces the voids: friends-of-friends halos, or dark matter particles.",
    )
    min_mass_msun_h: float | None = Field(
        default=None, gt=0, description="Keep only halos at least this massive."
    )
    subsample: float = Field(
        default=1.0, gt=0, le=1, description="The fraction of tracers kept, after the mass cut."
    )
    seed: int = Field(default=0, ge=0, description="Chooses the subsample.")
    redshift_space: Literal["x", "y", "z"] | None = Field(
        default=None,
        description="Shift tracers by their velocities along this axis; null for real space.",
    )


class SourceSettings(Settings):
    """What a file of tracers may not say of itself. Columns go by name or count from 1."""

    position: str | None = Field(default=None, description="Three columns, or one dataset.")
    velocity: str | None = Field(default=None, description="The same for peculiar km/s.")
    mass: str | None = Field(default=None, description="The column of masses in Msun/h.")
    units: Literal["Mpc/h", "kpc/h"] | None = Field(
        default=None, description="The comoving unit of the positions; Mpc/h if not given."
    )
    redshift: float | None = Field(default=None, ge=0, description="The redshift of the box.")
    omega_m: float | None = Field(default=None, gt=0, le=1, description="For redshift space.")
