"""Faults of a kernel that feeds its tensor cores through TMA and mbarriers."""

from collections.abc import Callable
from typing import NamedTuple

from bot.analysis.counters import STEADY, TAIL, Counters, ratio
from bot.analysis.models import Finding
from bot.analysis.sass.flow import Loop
from bot.analysis.sass.pipeline import Pipeline
from bot.analysis.time_model import TimeModel, Unit, count
from bot.reports.models import Instruction
from bot.reports.ncu.metrics import Metric
from bot.units import duration, percent

# How busy well-fed pipelines keep the tensor cores, DRAM and L2 in their steady state.
_WELL_FED = 0.85
# A role that waits for less of its time than this is the one that the others wait for.
_BEHIND = 0.35
# A share of fewer samples than this is mostly chance.
_FEWEST_SAMPLES = 50
# A fault is confined to the epilogue if nearly all of its waste is there.
_NEARLY_ALL = 0.9
# A lane loop that turns this often runs for most of a warp.
_MANY_LANES = 4
_ISSUED_BY_ONE = {
    "UTCCP": "tcgen05.cp",
    "UTCBAR": "tcgen05.commit",
    "UTC": "tcgen05.mma",
    "UTMA": "cp.async.bulk.tensor",
    "UBLK": "cp.async.bulk",
}


class _Cause(NamedTuple):
    summary: str
    evidence: str
    advice: str
    share: float  # of the MMA warps' time


def confined(finding: Finding, counters: Counters, waste: Callable[[Instruction], int]) -> Finding:
    """Caps what a fault in the epilogue saves at the time for which it holds the main loop up."""
    pipeline = counters.pipeline
    instructions = pipeline.flow.instructions
    in_epilogue = sum(waste(instructions[place]) for place in pipeline.epilogue_code)
    is_confined = in_epilogue >= _NEARLY_ALL * sum(map(waste, instructions)) > 0
    if not (pipeline.roles.main_loop and pipeline.waits and is_confined):
        return finding
    part, place = pipeline.epilogue_share, "the epilogue"
    duration_ns, tail = counters.launch.duration_ns or 0, counters.phase(TAIL)
    if tail and counters[Metric.WAVES] <= 1 and not pipeline.roles.is_persistent:
        part, place = ratio(tail.duration_ns, duration_ns), "the launch's tail"
    return finding.model_copy(
        update={
            "share": min(finding.share or 0, part),
            "evidence": f"{finding.evidence} They are in {place}, which takes "
            f"{duration(part * duration_ns)}.",
        }
    )


def _room(counters: Counters, time: TimeModel, *others: float) -> float:
    """Returns what feeding the tensor cores can save, before they or the memory set the pace."""
    tensor = ratio(counters.tensor_math, time.balance)
    busiest = max(tensor, time.dram_at_own_clock, *others)
    return max(0.0, 1 - time.overhead - busiest / _WELL_FED)


def _main_loop_part(counters: Counters, time: TimeModel) -> float:
    steady = counters.phase(STEADY)
    part = ratio(steady.duration_ns, counters.launch.duration_ns or 0) if steady else 1
    return min(part, 1 - time.overhead)


def _late_data(pipeline: Pipeline) -> _Cause:
    for_data, for_own = (pipeline.waiting("mma", x) for x in ("data", "own_mma"))
    for_stage = pipeline.waiting("producer", "free_stage")
    waits = f"The MMA warps wait for data {percent(for_data)} of their time"
    if for_own > for_data:
        return _Cause(
            "Each MMA is waited for before the next is issued",
            f"The MMA warps wait for their own `tcgen05.commit` {percent(for_own)} of their time.",
            "Issue a whole K tile's MMAs back to back, and commit once, to the stage's empty "
            "barrier. Let only the producer wait on that.",
            for_own + for_data,
        )
    if not pipeline.roles.has_producer:
        own = f", and for their own last MMA {percent(for_own)}" if for_own >= 0.05 else ""
        return _Cause(
            "The tensor cores wait for loads that are issued too late",
            f"The warps that issue the loads also wait for them, {percent(for_data)} of their "
            f"time{own}.",
            "Keep several K tiles in flight: use a ring of 4 or more stages, and let a producer "
            "warp run ahead of the MMAs. A larger K tile helps too.",
            for_data + for_own,
        )
    if for_stage < _BEHIND:
        return _Cause(
            "The producer is too slow to feed the tensor cores",
            f"{waits}, and the producer for a free stage only {percent(for_stage)} of its own.",
            "Lighten the producer's loop: hoist its arithmetic, move any other work to other "
            "warps, and issue fewer, larger copies, with a larger K tile. More stages will not "
            "help.",
            for_data,
        )
    if (
        pipeline.time_of("other") >= _FEWEST_SAMPLES
        and (idle := pipeline.waiting("other", "turn")) < _BEHIND
    ):
        return _Cause(
            "The warps between the loads and the MMAs are too slow",
            f"{waits}, and those in between only {percent(idle)} of theirs.",
            "Do less in those warps for each tile, or add more of them. More stages will not help.",
            for_data,
        )
    return _Cause(
        "Too few loads are in flight to feed the tensor cores",
        f"{waits}, and the producer for a free stage {percent(for_stage)} of its own.",
        "Add stages, as far as shared memory allows, or use a larger K tile. Free each stage as "
        "soon as its MMAs are done.",
        for_data,
    )


def _late_epilogue(pipeline: Pipeline) -> _Cause:
    part = pipeline.epilogue_share
    if not pipeline.roles.has_epilogue_loop:
        return _Cause(
            "The tensor cores stand still during the epilogue",
            f"The epilogue takes {percent(part)} of a block's time, with no MMA beside it.",
            "Shorten the epilogue, with less arithmetic and with wide or TMA stores, or overlap it "
            "with the next tile's MMAs. More stages will not help.",
            part,
        )
    idle = pipeline.waiting("epilogue", "result")
    if idle < _BEHIND:  # as in attention, where the MMAs wait for these warps in the main loop
        part = min(1.0, part + pipeline.waiting("mma", "data"))
    return _Cause(
        "The epilogue is too slow to keep up with the tensor cores",
        f"The MMA warps wait {percent(part)} of their time, while the epilogue warps wait only "
        f"{percent(idle)} of theirs.",
        "Shorten the epilogue, with less arithmetic and with wide or TMA stores, or give it more "
        "warps. More stages will not help.",
        part,
    )


def pipeline_starved(counters: Counters, time: TimeModel) -> Finding | None:
    pipeline = counters.pipeline
    if (
        not (pipeline.roles.main_loop and pipeline.waits)
        or pipeline.time_of("mma") < _FEWEST_SAMPLES
    ):
        return None
    data, epilogue = _late_data(pipeline), _late_epilogue(pipeline)
    cause = epilogue if epilogue.share >= data.share else data
    if cause is epilogue:  # a busy L2 may be that epilogue's doing
        room = _room(counters, time)
    else:
        room = min(_room(counters, time, time.busy[Unit.L2]), _main_loop_part(counters, time))
    return Finding(
        kind="pipeline_starved",
        summary=cause.summary,
        evidence=f"{cause.evidence} The tensor cores are {percent(counters.tensor_math)} busy, and "
        f"DRAM {percent(time.busy[Unit.DRAM])}.",
        advice=cause.advice,
        share=min(cause.share, room),
        is_in_epilogue=cause is epilogue,
    )


def _issued(pipeline: Pipeline, loop: Loop) -> str | None:
    """Returns what a lane loop is there to issue, by its name in PTX."""
    found = (ptx for name, ptx in _ISSUED_BY_ONE.items() if pipeline.flow.has(loop.body, name))
    return next(found, None)


def redundant_issue(counters: Counters, time: TimeModel) -> Finding | None:
    pipeline, flow = counters.pipeline, counters.pipeline.flow
    loops = [
        loop
        for loop in flow.loops
        if flow.is_lane_loop(loop) and loop.trips >= _MANY_LANES and _issued(pipeline, loop)
    ]
    if not loops:
        return None
    hottest = max(loops, key=lambda loop: flow.samples(loop.body))
    role, what = pipeline.roles.of[hottest.head], _issued(pipeline, hottest)
    loops = [loop for loop in loops if pipeline.roles.of[loop.head] == role]
    iterations, entries = sum(x.iterations for x in loops), max(1, sum(x.entries for x in loops))
    part = ratio(flow.samples({x for loop in loops for x in loop.body}), pipeline.time_of(role))
    share = part * (1 - entries / iterations)
    if role == "producer" and pipeline.roles.has_producer:
        # The copies are repeated too, and their cost is what the consumers wait for.
        share = pipeline.waiting("mma", "data") + pipeline.waiting("consumer", "data")
    advice = (
        "Issue it from one thread of one warp: guard it with `elect.sync`, or with "
        "`threadIdx.x == 0`."
    )
    if flow.has(hottest.body, "R2UR"):  # its operands come from each lane's own registers
        advice += " If the lanes' operands differ, merge their copies into fewer, larger ones."
    return Finding(
        kind="redundant_issue",
        summary=f"Every thread issues `{what}`, where one should",
        evidence=f"A warp goes through {iterations / entries:.0f} lanes one by one, so it is "
        f"issued {count(iterations)} times and not {count(entries)}. Those loops take "
        f"{percent(part)} of the issuing warps' time.",
        advice=advice,
        share=min(1.0, share),
    )
