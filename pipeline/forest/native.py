"""The native engine: optical depths and the thermal sums in one pass over the snapshot."""

from functools import partial

from ..common.arrays import Floats, Singles
from ..common.progress import progress
from ..common.workers import Workers
from ..simulation.snapshot import GAS, Snapshot
from . import ranks
from .bands import bands, lines_per_band, pieces
from .crossings import CrossingFinder, Crossings, in_band
from .gas import CHUNK_PARTICLES, read_gas
from .profiles import add_cores, add_wings, blank_spectra
from .sightlines import Sightlines
from .thermal import thermal_sums

#: About how many absorbers a chunk of particles may make, and how many wait to be added.
CHUNK_ABSORBERS = 1 << 17
BATCH_ABSORBERS = 1 << 22


def optical_depths(
    snapshot: Snapshot, lines: Sightlines, *, radius: float, threads: int
) -> tuple[Singles, list[Floats]]:
    """The optical depths of this rank's share of the lines, and every chunk's thermal sums.

    Ranks share the particles. Threads take turns at two steps: they find the absorbers of a batch
    of chunks, then add them to separate bands of lines. So no lock is needed, and each pixel
    is summed in one order however many threads there are.
    """
    padded = blank_spectra(len(lines), lines.pixels)
    sums = ranks.from_each(partial(_add_particles, padded, snapshot, lines, radius, threads))
    tau = ranks.summed_share(padded)[:, : lines.pixels]

    def finish() -> None:
        with Workers(threads) as pool:
            rows = [tau[band] for band in bands(*tau.shape)]
            list(pool.map(partial(add_wings, pixel_km_s=lines.pixel_km_s), rows))

    ranks.from_each(finish)
    return tau, [chunk for chunks in sums for chunk in chunks]


def _add_particles(
    tau: Singles, snapshot: Snapshot, lines: Sightlines, radius: float, threads: int
) -> list[Floats]:
    band = lines_per_band(lines.pixels)
    finder = CrossingFinder(snapshot.header, lines, radius=radius, band=band)
    length = max(1, min(CHUNK_PARTICLES, int(CHUNK_ABSORBERS / finder.per_particle)))
    chunks = pieces(ranks.share(snapshot.header.counts[GAS]), length)
    per_batch = max(2 * threads, int(BATCH_ABSORBERS / (length * finder.per_particle)))

    def find(particles: range) -> tuple[list[Crossings], Floats]:
        gas = read_gas(snapshot, particles)
        return finder.find(gas), thermal_sums(gas, snapshot)

    def add(found: list[Crossings], band: int) -> None:
        add_cores(tau, in_band(found, band), pixels=lines.pixels, pixel_km_s=lines.pixel_km_s)

    sums = []
    with Workers(threads) as pool, progress(f"Spectra at z = {snapshot.header.z:.3g}") as advance:
        for batch in pieces(range(len(chunks)), per_batch):
            found = []
            for crossings, chunk_sums in pool.map(find, chunks[batch.start : batch.stop]):
                found += crossings
                sums.append(chunk_sums)
            list(pool.map(partial(add, found), range(finder.bands)))
            advance(batch.stop, len(chunks), f"{batch.stop / len(chunks):.0%} of the particles")
    return sums
