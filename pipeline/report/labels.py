"""How parameters and their values are written, on axes and in tables."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from matplotlib.mathtext import MathTextParser

from ..inference.posterior import Posterior
from ..inference.prior import Quantity
from ..physics.parameters import INPUTS, MEASURED, VOID_INPUTS, Parameter
from .style import literal

#: Numbers with these powers of ten are written out.
_PLAIN_EXPONENTS = range(-3, 6)


@dataclass(frozen=True)
class Label:
    """`symbol` and `unit` are TeX. With no symbol, `name` is printed as the text that it is."""

    name: str
    symbol: str = ""
    unit: str = ""

    @property
    def tex(self) -> str:
        return rf"{self.symbol}\ [{self.unit}]" if self.unit else self.symbol

    def on_axis(self, exponent: int = 0) -> str:
        """For values that have been divided by 10^exponent."""
        factor = rf"10^{{{-exponent}}}\," if exponent else ""
        if self.symbol:
            return f"${factor}{self.tex}$"
        return literal(f"{self.name} / 1e{exponent}" if exponent else self.name)


def label_of(name: str, own: Iterable[Parameter] = ()) -> Label:
    """That of one of our parameters, or of one of a model's or a data set's `own`."""
    parameter = (VOID_INPUTS | INPUTS | MEASURED | {each.name: each for each in own}).get(name)
    if parameter is None or not parameter.label.strip():
        return Label(name)
    unit = rf"\mathrm{{{parameter.unit}}}" * bool(parameter.unit and not name.startswith("log10_"))
    label = Label(name, parameter.label, unit)
    return label if _is_mathematics(label.tex) else Label(name)


def quantity_label(quantity: Quantity, posterior: Posterior, *, with_z: bool = True) -> Label:
    nuisances = (p for term in posterior.likelihood.terms for p in term.parameters)
    label = label_of(quantity.parameter, [*nuisances, *posterior.model.parameters])
    if quantity.z is None or not with_z:
        return label
    symbol = label.symbol and rf"{label.symbol}(z={quantity.z:g})"
    return replace(label, name=quantity.name, symbol=symbol)


def exponent_of(*values: float) -> int:
    """The power of ten to take out of these numbers; 0 if they read well as they are."""
    exponent = math.floor(math.log10(max(map(abs, values)) or 1))
    return 0 if exponent in _PLAIN_EXPONENTS else exponent


def rounded(values: Iterable[float], error: float) -> list[str]:
    """To the second significant digit of `error`."""
    decimals = 1 - math.floor(math.log10(error)) if error > 0 else 4
    return [f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}" for value in values]


@cache
def _is_mathematics(tex: str) -> bool:
    """Whether matplotlib, GetDist and LaTeX would all take it for the same formula."""
    try:
        MathTextParser("path").parse(f"${tex}$")
    except ValueError:
        return False
    return tex.isascii() and not re.search(r"[$#!\n]|(?<!\\)[%&]", tex)
