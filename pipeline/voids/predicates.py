"""Geometric tests that are never wrong, on points whose coordinates are whole numbers.

Each is tried in double precision, and repeated in 256-bit integers when rounding could have
changed the answer (after Shewchuk 1997). Vectors are differences of points, below 2^48 in size.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..common.arrays import Floats
from ..common.jit import jit

Vector = tuple[float, float, float]

#: The side of the box in these coordinates, which resolve 6e-14 of it.
SIDE = 2.0**44


@jit()
def row(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@jit()
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@jit()
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit()
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit()
def orientation(a: Vector, b: Vector, c: Vector) -> float:
    """A number with the sign of a . (b x c)."""
    volume = dot(a, cross(b, c))
    if volume * volume > 1e-28 * dot(a, a) * dot(b, b) * dot(c, c):
        return volume
    return exactly(a, b, c, c)[3]


@jit(forceinline=True)
def circumcentre(a: Vector, b: Vector, c: Vector) -> Vector:
    """The centre of the sphere through 0, a, b and c, to better than 1e-10 of its radius."""
    aa, bb, cc = dot(a, a), dot(b, b), dot(c, c)
    bc, ca, ab = cross(b, c), cross(c, a), cross(a, b)
    volume = dot(a, bc)
    x = aa * bc[0] + bb * ca[0] + cc * ab[0]
    y = aa * bc[1] + bb * ca[1] + cc * ab[1]
    z = aa * bc[2] + bb * ca[2] + cc * ab[2]
    if volume * volume < 1e-8 * aa * bb * cc:
        x, y, z, volume, _ = exactly(a, b, c, c)
    scale = 0.5 / volume
    return x * scale, y * scale, z * scale


@jit()
def is_doubtful(power: float, radius_squared: float) -> bool:
    """Whether rounding may have set the sign of a point's power about a stored circumsphere.

    The power is |point - centre|^2 - radius^2. The constant allows for adding the `circumcentre`
    to a point's own coordinates.
    """
    return abs(power) < 2e-9 * radius_squared + 1e6


@jit()
def exactly(a: Vector, b: Vector, c: Vector, e: Vector) -> tuple[float, float, float, float, float]:
    """With V = a . (b x c): 2 V times the circumcentre, V, and V times the power of e about the
    sphere through 0, a, b and c. Only the five results are rounded."""
    return _determinants(a, b, c, e)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Wide:
    """A 256-bit integer in the code that is being compiled."""

    builder: Any
    value: Any

    def __add__(self, other: "_Wide") -> "_Wide":
        return _Wide(self.builder, self.builder.add(self.value, other.value))

    def __sub__(self, other: "_Wide") -> "_Wide":
        return _Wide(self.builder, self.builder.sub(self.value, other.value))

    def __mul__(self, other: "_Wide") -> "_Wide":
        return _Wide(self.builder, self.builder.mul(self.value, other.value))

    def rounded(self) -> Any:
        builder, wide, double = self.builder, self.value.type, ir.DoubleType()
        negative = builder.icmp_signed("<", self.value, wide(0))
        size, total = builder.select(negative, builder.neg(self.value), self.value), double(0)
        for shift in range(0, wide.width, 64):
            word = builder.trunc(builder.lshr(size, wide(shift)), ir.IntType(64))
            part = builder.fmul(builder.uitofp(word, double), double(2.0**shift))
            total = builder.fadd(total, part)
        return builder.select(negative, builder.fneg(total), total)


@intrinsic  # type: ignore[untyped-decorator]
def _determinants(_: Any, a: Any, b: Any, c: Any, e: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        def widened(vector: Any, axis: int) -> _Wide:
            whole = builder.fptosi(builder.extract_value(vector, axis), ir.IntType(64))
            return _Wide(builder, builder.sext(whole, ir.IntType(256)))

        a, b, c, e = (np.array([widened(each, axis) for axis in range(3)]) for each in vectors)
        bc, ca, ab = np.cross(b, c), np.cross(c, a), np.cross(a, b)
        centre, volume = bc * (a @ a) + ca * (b @ b) + ab * (c @ c), a @ bc
        results = [*centre, volume, volume * (e @ e) - e @ centre]
        return context.make_tuple(builder, signature.return_type, [r.rounded() for r in results])

    return types.UniTuple(types.float64, 5)(a, b, c, e), emit
