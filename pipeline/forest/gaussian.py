"""Adding a Gaussian to sixteen pixels at once: the innermost step of the native engine.

Numba does not vectorise `exp`, and its own loops spend half of a short profile on remainders. So
this one step is written as LLVM vector operations, which compile for any CPU.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..common.arrays import Singles
from ..common.jit import jit

LANES = 16

#: exp(-y) is the sixteenth power of a polynomial, good to 1e-5 up to this y and constant beyond.
_LAST_EXPONENT = 24.0
_ROOT = (
    np.polynomial.Chebyshev.interpolate(lambda y: np.exp(-y / 16), 6, domain=[0, _LAST_EXPONENT])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vector = ir.VectorType(ir.FloatType(), LANES)
    flags = ("nnan", "nsz", "contract")

    def constant(value: float) -> Any:
        return ir.Constant(vector, [float(np.float32(value))] * LANES)

    def spread(scalar: Any) -> Any:
        first = builder.insert_element(constant(0), scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def times(left: Any, right: Any) -> Any:
        return builder.fmul(left, right, flags=flags)

    def plus(left: Any, right: Any) -> Any:
        return builder.fadd(left, right, flags=flags)

    array, index, offset, per_width, peak = arguments
    lanes = ir.Constant(vector, [float(lane) for lane in range(LANES)])
    x = times(plus(lanes, spread(offset)), spread(per_width))
    y, last = times(x, x), constant(_LAST_EXPONENT)
    y = builder.select(builder.fcmp_ordered("<", y, last), y, last)
    value = constant(_ROOT[-1])
    for coefficient in _ROOT[-2::-1]:
        value = plus(times(value, y), constant(coefficient))
    for _ in range(4):
        value = times(value, value)
    data = context.make_array(signature.args[0])(context, builder, array).data
    pixels = builder.bitcast(builder.gep(data, [index]), vector.as_pointer())
    builder.store(plus(times(value, spread(peak)), builder.load(pixels, align=4)), pixels, align=4)


def _typed(_: Any, tau: Any, index: Any, offset: Any, per_width: Any, peak: Any) -> Any:
    """tau.flat[index + i] += peak exp(-((offset + i) per_width)^2) for each lane i."""
    return types.void(tau, types.int64, types.float32, types.float32, types.float32), _emit


_add_lanes = intrinsic(_typed)


@jit(inline="always")
def add_gaussian(
    tau: Singles, line: int, pixels: int, centre: float, width: float, area: float
) -> None:
    """Add exp(-((i - centre) / width)^2), scaled to `area`, to the periodic row `tau[line]`.

    Rows are padded to a multiple of LANES, and the padding receives rubbish. The profile ends
    where it is under 1e-5 of a weak line's peak, or 1e-4 of a strong line's damping wing.
    """
    per_width = 1 / width
    peak = area * per_width * (1 / np.sqrt(np.pi))
    reach = width * (3.5 if peak < 1 else 4.5)
    first, last = int(np.ceil(centre - reach)), int(np.floor(centre + reach))
    while first < 0:
        first, last, centre = first + pixels, last + pixels, centre + pixels
    while last >= 0:
        if first < pixels:
            pixel, end = max(first, 0) & -LANES, min(last, pixels - 1)
            while pixel <= end:
                _add_lanes(tau, line * tau.shape[1] + pixel, pixel - centre, per_width, peak)
                pixel += LANES
        first, last, centre = first - pixels, last - pixels, centre - pixels
