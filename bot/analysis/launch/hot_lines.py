"""The lines that cause the most samples."""

import re
from collections import Counter, defaultdict

from bot.analysis.launch.code.hot_loops import stall_label
from bot.analysis.launch.counters import Counters
from bot.analysis.launch.source_map import SourceMap
from bot.analysis.launch.waits import Charge
from bot.analysis.models import HotLine
from bot.units import clip, percent

MOST_LINES = 5
MOST_CHARACTERS = 100
_LEAST_SHARE, _MUCH_IDLING = 0.02, 0.1
# Below this, a share is off by ten points or more by chance alone.
_FEW_SAMPLES = 100
_JUMP_TARGET = re.compile(r" (?:`\(\S+\) )?0x[0-9a-f]{8,}")  # differs from run to run

_NO_SAMPLES = (
    "No lines were sampled: the launch is too short, or the capture lacks --set full "
    "(the SourceCounters section)."
)
_NO_LINE_INFO = (
    'For source lines, add -lineinfo to nvcc: in load_inline, extra_cuda_cflags=["-lineinfo"].'
)


def _hot_line(file: str | None, line: int | None, text: str, charges: list[Charge]) -> HotLine:
    stalls: Counter[str] = Counter()
    for charge in charges:
        stalls.update(charge.stalls)
    text = " ".join(text.split())
    return HotLine(
        file=file,
        line=line,
        share=min(1.0, sum(stalls.values())),
        text=clip(text, MOST_CHARACTERS),
        stall=stall_label(stalls),
    )


def source_lines(charges: list[Charge], sources: SourceMap) -> list[HotLine]:
    by_line: defaultdict[tuple[str, int], list[Charge]] = defaultdict(list)
    for charge in charges:
        if charge.stalls and charge.instruction.file and charge.instruction.line:
            by_line[charge.instruction.file, charge.instruction.line].append(charge)
    return [_hot_line(*sources.place(*key), found) for key, found in by_line.items()]


def _sass_lines(counters: Counters) -> list[HotLine]:
    """Where the samples fell, as in Nsight Compute: one wait would scatter over many loads."""
    pipeline = counters.pipeline
    total = pipeline.flow.total_samples - sum(pipeline.idle.values())
    lines = []
    for place, instruction in enumerate(pipeline.flow.instructions):
        if instruction.sass and (samples := instruction.samples - pipeline.idle.get(place, 0)) > 0:
            charge = Charge(instruction)
            charge.stalls.update(pipeline.working_stalls(place))
            line = _hot_line(None, None, _JUMP_TARGET.sub("", instruction.sass), [charge])
            lines.append(line.model_copy(update={"share": samples / total}))
    return lines


def hot_lines(counters: Counters, sources: SourceMap) -> tuple[list[HotLine], str | None]:
    """The lines, and a note on what they lack."""
    if not counters.charges:
        return [], _NO_SAMPLES
    samples = sum(charge.instruction.samples for charge in counters.charges)
    note = (
        f"Only {samples} samples were taken, so shares are rough."
        if samples < _FEW_SAMPLES
        else None
    )
    if not (lines := source_lines(counters.charges, sources)):
        lines, note = _sass_lines(counters), _NO_LINE_INFO
    if (idle := sum(counters.pipeline.idle.values()) / samples) >= _MUCH_IDLING:
        left_out = f"Warps that are idle by design ({percent(idle)}) are left out."
        note = f"{left_out} {note or ''}".strip()
    lines.sort(key=lambda line: line.share, reverse=True)
    return lines[:1] + [x for x in lines[1:MOST_LINES] if x.share >= _LEAST_SHARE], note
