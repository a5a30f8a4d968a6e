"""The loops that hold the most samples."""

from collections import Counter
from collections.abc import Collection, Mapping

from bot.analysis.launch.code.flow import Loop
from bot.analysis.launch.code.mbarriers import MBARRIER
from bot.analysis.launch.code.pipeline import Pipeline
from bot.analysis.models import HotLoop
from bot.reports.ncu.tables import STALL_LABELS

_MOST_LOOPS, _MOST_OPCODES = 4, 4
_LEAST_LOOP_SHARE = 0.05


def stall_label(stalls: Mapping[str, float]) -> str | None:
    """Of the main stall."""
    reasons = (reason for reason in stalls if reason != "selected")
    reason = max(reasons, key=stalls.__getitem__, default="")
    return (
        reason
        if reason == MBARRIER
        else STALL_LABELS.get(reason, "").removeprefix("Stall ") or None
    )


def _hot_loop(pipeline: Pipeline, loop: Loop, own: Collection[int], share: float) -> HotLoop:
    flow, first = pipeline.flow, pipeline.flow.instructions[0].address
    opcodes: Counter[str] = Counter()
    stalls: Counter[str] = Counter()
    for place in own:
        opcodes[flow.sass[place].opcode] += flow.instructions[place].executed
        stalls.update(pipeline.working_stalls(place))
    total = max(1, opcodes.total())
    del opcodes[""]
    return HotLoop(
        start=flow.instructions[min(loop.body)].address - first,
        end=flow.instructions[max(loop.body)].address - first,
        share=share,
        trips=round(loop.trips, 1),
        opcodes={name: count / total for name, count in opcodes.most_common(_MOST_OPCODES)},
        stall=stall_label(stalls),
    )


def hot_loops(pipeline: Pipeline) -> list[HotLoop]:
    """Their shares leave out the warps that are idle by design."""
    flow, idle = pipeline.flow, pipeline.idle
    working = max(1, flow.total_samples - sum(idle.values()))
    taken: set[int] = set()
    found = []
    for loop in pipeline.roles.written_loops:
        own = loop.body - taken
        taken |= own
        share = (flow.samples(own) - sum(idle.get(place, 0) for place in own)) / working
        if share >= _LEAST_LOOP_SHARE:
            found.append(_hot_loop(pipeline, loop, own, min(1.0, share)))
    return sorted(found, key=lambda loop: -loop.share)[:_MOST_LOOPS]
