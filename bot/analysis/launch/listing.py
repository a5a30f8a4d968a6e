"""A launch's source lines and SASS, each with its samples."""

import re
from collections.abc import Iterable, Sequence

from bot.analysis.launch.code.hot_loops import stall_label
from bot.analysis.launch.counters import Counters
from bot.analysis.launch.hot_lines import source_lines
from bot.analysis.launch.source_map import SourceMap
from bot.analysis.models import HotLoop, Listing

_LISTED_LINES, _LISTED_LOOPS, _LISTED_ROWS = 60, 3, 120
_LEAST_LISTED_SHARE = 0.002
_TARGET = re.compile(r"(?:`\(\S+\) )?0x([0-9a-f]+)$")


def _rows(counters: Counters, places: Iterable[int]) -> list[str]:
    """In the code's order. Of a long loop, the instructions with the most samples."""
    pipeline, flow = counters.pipeline, counters.pipeline.flow
    first = flow.instructions[0].address
    working = max(1, flow.total_samples - sum(pipeline.idle.values()))
    known = [place for place in places if flow.instructions[place].sass]
    hottest = sorted(known, key=lambda place: -flow.instructions[place].samples)[:_LISTED_ROWS]
    rows, previous = [], None
    for place in sorted(hottest):
        instruction, stalls = flow.instructions[place], pipeline.working_stalls(place)
        sass, share = instruction.sass or "", sum(stalls.values()) / working
        if (target := flow.sass[place].target) is not None:
            sass = _TARGET.sub(f"{target - first:#06x}", sass)
        if previous is not None and place > previous + 1:
            rows.append("...")
        note = (
            f"  // {share:.1%} {stall_label(stalls) or ''}" if share >= _LEAST_LISTED_SHARE else ""
        )
        rows.append(f"{instruction.address - first:04x}  {sass}{note}".rstrip())
        previous = place
    return rows


def listing(counters: Counters, sources: SourceMap, loops: Sequence[HotLoop]) -> Listing | None:
    if not counters.charges:
        return None
    instructions = counters.pipeline.flow.instructions
    offsets = [instruction.address - instructions[0].address for instruction in instructions]
    spans = [
        [place for place, offset in enumerate(offsets) if loop.start <= offset <= loop.end]
        for loop in loops[:_LISTED_LOOPS]
    ]
    sampled = [place for place, instruction in enumerate(instructions) if instruction.samples]
    lines = sorted(source_lines(counters.charges, sources), key=lambda line: -line.share)
    return Listing(
        lines=[line for line in lines[:_LISTED_LINES] if line.share >= _LEAST_LISTED_SHARE],
        sass=[_rows(counters, places) for places in spans or [sampled]],
    )
