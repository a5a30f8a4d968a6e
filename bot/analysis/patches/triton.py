"""Chooses a Triton kernel's new settings from its counters, so that they fit the GPU."""

import math
from collections.abc import Callable, Iterable, Iterator

from bot.analysis.counters import WARP
from bot.analysis.floor import tensor_rates
from bot.analysis.patches.edits import Draft, replacing
from bot.analysis.patches.settings import Tuner
from bot.analysis.source.triton import Setting
from bot.analysis.steps import Step
from bot.reports.ncu.metrics import Metric

Values = dict[str, int]
Writer = Callable[[Step, int | None], Iterable[Draft]]

# Rows, columns, depth and warps of the tiles that products run fastest with, the largest first.
_PRODUCT_TILES = (
    (128, 256, 64, 8),
    (128, 128, 64, 8),
    (64, 128, 64, 4),
    (64, 64, 64, 4),
    (64, 64, 32, 4),
)
_STAGES = 3
_MOST_ACCUMULATORS = 128  # of a thread's 255 registers
_SMALLEST_DOT, _SMALLEST_TILE, _LARGEST_TILE, _MOST_WARPS = 16, 8, 8192, 32
_BYTES_PER_PROGRAM = 32_000
_BLOCKS_PER_SM = 4
_MOST_UNROLLED = 64  # turns, past which compiling takes too long


def tuning(choose: Callable[[Step, Tuner], Iterable[Values]]) -> Writer:
    """Makes a patch of each choice of values that the file can take."""

    def write(step: Step, _: int | None) -> Iterator[Draft]:
        if step.file and step.triton and len(step.triton.launchers) == 1:
            tuner = Tuner(step.file, step.triton, step.triton.launchers[0], step.work)
            yield from filter(None, map(tuner.draft, choose(step, tuner)))

    return write


def _power_of_two(number: float) -> int:
    return int(2 ** math.floor(math.log2(max(1.0, number))))


def _warps(step: Step) -> int:
    return max(1, round(step.counters[Metric.BLOCK_THREADS] / WARP))


def _known(tuner: Tuner, tiles: Iterable[Setting]) -> dict[Setting, int]:
    return {tile: value for tile in tiles if (value := tuner.value(tile))}


def _of_grid(tuner: Tuner) -> dict[Setting, int]:
    return _known(tuner, (x for x in tuner.kernel.tiles if x.cuts_grid))


def _of_loops(tuner: Tuner) -> dict[Setting, int]:
    return _known(tuner, (x for x in tuner.kernel.tiles if not x.cuts_grid))


@tuning
def larger_tiles(step: Step, tuner: Tuner) -> Iterator[Values]:
    counters, grid, loops = step.counters, _of_grid(tuner), _of_loops(tuner)
    dots = step.code.count("tl.dot(")
    if (len(grid), len(loops)) != (2, 1) or not dots:
        return
    tiles, (rows, columns, depth) = [*grid, *loops], [*grid.values(), *loops.values()]
    value_bytes = 4 if tensor_rates(counters)["TF32"] else 2
    for *wanted, warps in _PRODUCT_TILES:
        m, n, k = (min(x, tuner.largest(tile) or x) for tile, x in zip(tiles, wanted, strict=True))
        k = min(k, 128 // value_bytes)
        shared = _STAGES * (m + dots * n) * k * value_bytes
        blocks = counters.blocks * rows * columns / (m * n)
        # A large tile that the GPU has only a few waves of leaves much of the last one empty.
        is_enough = blocks >= counters.sms * (_BLOCKS_PER_SM if m * n > 128 * 128 else 0.9)
        fits = (
            shared <= counters.device.shared_bytes
            and dots * m * n <= _MOST_ACCUMULATORS * warps * WARP
        )
        if fits and is_enough and m * n >= rows * columns and m * n * k > rows * columns * depth:
            sizes = dict(zip((tile.parameter for tile in tiles), (m, n, k), strict=True))
            yield sizes | {"num_warps": warps if m * n >= 128 * 128 else 4, "num_stages": _STAGES}


@tuning
def smaller_tiles(step: Step, tuner: Tuner) -> Iterator[Values]:
    grid, loops = _of_grid(tuner), _of_loops(tuner)
    if len(grid) == 2 and (last := list(grid)[-1]) and grid[last] > 2 * _SMALLEST_DOT:
        depths = {tile.parameter: _SMALLEST_DOT for tile in loops}
        yield {last.parameter: grid[last] // 2, **depths, "num_warps": max(4, _warps(step) // 2)}


@tuning
def fit_in_registers(step: Step, tuner: Tuner) -> Iterator[Values]:
    warps, tiles = _warps(step), _of_loops(tuner) or _of_grid(tuner)
    # Matrix instructions are shared out over at most two groups of four warps.
    more = (
        min(8, 2 * warps)
        if "tl.dot" in step.code
        else min(_MOST_WARPS, warps * (8 if step.counters.spills_in_loop else 2))
    )
    if more > warps:
        yield {"num_warps": more}
    if (largest := max(tiles, key=tiles.__getitem__, default=None)) and tiles[
        largest
    ] > 2 * _SMALLEST_DOT:
        yield {largest.parameter: tiles[largest] // 2}


@tuning
def more_per_program(step: Step, tuner: Tuner) -> Iterator[Values]:
    counters = step.counters
    if len(grid := _of_grid(tuner)) != 1 or not counters.moved_bytes:
        return
    ((tile, now),) = grid.items()
    to_fill = _BYTES_PER_PROGRAM * counters.blocks / counters.moved_bytes
    to_spare = counters.blocks / (_BLOCKS_PER_SM * (counters.sms or math.inf))
    most = min(_LARGEST_TILE, tuner.largest(tile) or _LARGEST_TILE)
    if (new := min(most, now * _power_of_two(min(1.1 * to_fill, to_spare)))) > now:
        yield {tile.parameter: new}


@tuning
def more_programs(step: Step, tuner: Tuner) -> Iterator[Values]:
    counters, grid = step.counters, _of_grid(tuner)
    least = 2 * _SMALLEST_DOT if "tl.dot" in step.code else _SMALLEST_TILE
    sizes, blocks = dict(grid), counters.blocks
    while sizes and blocks < 2 * counters.sms and max(sizes.values()) > least:
        sizes[max(sizes, key=sizes.__getitem__)] //= 2
        blocks *= 2
    if sizes != grid:
        yield {tile.parameter: size for tile, size in sizes.items()}


@tuning
def more_stages(step: Step, tuner: Tuner) -> Iterator[Values]:
    counters, now = step.counters, tuner.kernel.setting("num_stages").value
    if now and counters.shared_bytes:
        fitting = int(counters.device.shared_bytes / counters.shared_bytes * now)
        if (new := min(fitting, max(_STAGES, now + 1))) > now:
            yield {"num_stages": new}


def larger_grid(step: Step, _: int | None) -> Iterator[Draft]:
    """For programs that loop over the work, whose number is a constant."""
    programs, waves = step.triton and step.triton.programs, step.counters[Metric.WAVES]
    if step.file and programs and programs.value and waves:
        new = programs.value * _power_of_two(1 / waves)
        edit = replacing(step.file, programs.literals[0], new)
        yield Draft(f"Launches {new:,} programs instead of {programs.value:,}.", [edit])


def unroll(step: Step, _: int | None) -> Iterator[Draft]:
    loop, counters = step.triton and step.triton.masking_loop, step.counters
    most = max((x.executed for x in counters.launch.instructions or []), default=math.inf)
    if step.file and loop and most <= _MOST_UNROLLED * counters.blocks * _warps(step):
        edit = replacing(step.file, loop.func, "tl.static_range")
        yield Draft("Unrolls the loop with `tl.static_range`.", [edit])
