"""How spectra are drawn from a snapshot and turned into flux power."""

from typing import Literal

from pydantic import Field, field_validator

from ..common.settings import Range, Settings

#: Raised by any change to the code that alters the measured flux power or thermal state.
ALGORITHM_VERSION = 1


class SpectraSettings(Settings):
    engine: Literal["native", "fake_spectra"] = Field(
        default="native",
        description="What computes optical depths: native, or the much slower fake_spectra.",
    )
    sightlines: int = Field(
        default=32000, ge=2, description="The number of randomly placed lines through each box."
    )
    seed: int = Field(
        default=23, ge=0, description="Places the lines, which are the same in every snapshot."
    )
    axis: Literal["x", "y", "z", "all"] = Field(
        default="x", description="The direction of the lines: x, y, z, or all three in turn."
    )
    pixel_km_s: float = Field(
        default=1.0, gt=0, description="The pixel width, widened so that whole pixels fill the box."
    )
    modes: int = Field(
        default=45, ge=1, description="How many of the box's own Fourier modes are kept."
    )
    tau0_range: Range = Field(
        default=(0.75, 1.25), description="The range of the factor tau0 on the tau_eff law."
    )
    tau_eff_amplitude: float = Field(
        default=1.4e-3, gt=0, description="A in the law tau_eff = tau0 A (1 + z)^B."
    )
    tau_eff_exponent: float = Field(
        default=4.0, ge=-10, le=10, description="B in the law tau_eff = tau0 A (1 + z)^B."
    )
    rolling_mean_mpc_h: float | None = Field(
        default=None,
        gt=0,
        description="Divide the flux by its mean over a window this wide, not by the global mean.",
    )

    @field_validator("tau0_range")
    @classmethod
    def _positive(cls, pair: tuple[float, float]) -> tuple[float, float]:
        if pair[0] <= 0:
            raise ValueError(f"tau0 must be positive, but the range is {list(pair)}")
        return pair

    def tau_eff(self, z: float) -> float:
        """The effective optical depth at tau0 = 1 (Rogers & Peiris 2021, eq. 4)."""
        return float(self.tau_eff_amplitude * (1 + z) ** self.tau_eff_exponent)
