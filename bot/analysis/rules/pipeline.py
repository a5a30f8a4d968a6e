"""Faults of a kernel that feeds its tensor cores through TMA and mbarriers."""

from dataclasses import replace

from bot.analysis.counters import STEADY, TAIL, Counters, ratio
from bot.analysis.fixes import Fix, Remedy, Texts
from bot.analysis.patches import triton
from bot.analysis.sass.flow import Loop
from bot.analysis.sass.pipeline import Pipeline
from bot.analysis.steps import Step
from bot.analysis.time_model import TimeModel, Unit
from bot.reports.models import Instruction
from bot.reports.ncu.metrics import Metric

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
# Three stages kept the tensor cores about this busy in plain Triton products that had fewer.
_FED_BY_STAGES = 0.6
_ISSUED_BY_ONE = {
    "UTCCP": "tcgen05.cp",
    "UTCBAR": "tcgen05.commit",
    "UTC": "tcgen05.mma",
    "UTMA": "cp.async.bulk.tensor",
    "UBLK": "cp.async.bulk",
}

CONFINED = "They are in {part_of_launch}, which takes {confined_ns:ns}."
_MORE_STAGES_IN_TRITON = (
    "{if_stage_fits}Raise {stages}, so that more loads are in flight.",
    "Another stage would not fit in shared memory. Use smaller {tiles}, and more stages of them.",
)
_SHORTER_EPILOGUE = {
    "triton": "Do less after the loop, or make the kernel persistent with "
    "`tl.range(…, flatten=True)`, so that the next tile's loads overlap it.",
    "cutlass": "Choose a TMA epilogue and a ping-pong or persistent schedule, so that the next "
    "tile's MMAs overlap it. More stages will not help.",
}


def _starved(name: str, summary: str, waits: str, step: Texts, **steps: Texts) -> Remedy:
    evidence = (waits, "The tensor cores are {tensor:%} busy, and DRAM {dram:%}.")
    in_triton, cutlass = steps.get("triton", _MORE_STAGES_IN_TRITON), steps.get("cutlass", ())
    patch = None if "triton" in steps else triton.more_stages
    return Remedy(
        name,
        "pipeline_starved",
        summary,
        evidence,
        step,
        in_triton,
        cutlass,
        is_tuning=True,
        patch=patch,
    )


_FOR_DATA = "The MMA warps wait for data {for_data:%} of their time"
COMMIT_ONCE = _starved(
    "commit_once",
    "Each MMA is waited for before the next is issued",
    "The MMA warps wait for their own `tcgen05.commit` {for_own:%} of their time.",
    "Issue a whole K tile's MMAs back to back, and commit once, to the stage's empty barrier. Let "
    "only the producer wait on that.",
)
PRODUCER_WARP = _starved(
    "producer_warp",
    "The tensor cores wait for loads that are issued too late",
    "The warps that issue the loads also wait for them, or for their last MMA, {waiting:%} of "
    "their time.",
    (
        "{if_stage_fits}Keep several K tiles in flight: use a ring of stages, and let a producer "
        "warp run ahead of the MMAs.",
        "Shared memory is nearly full, so cut it into a ring of smaller K tiles, and let a "
        "producer warp run ahead of the MMAs.",
    ),
)
LIGHTER_PRODUCER = _starved(
    "lighter_producer",
    "The producer is too slow to feed the tensor cores",
    _FOR_DATA + ", and the producer for a free stage only {for_stage:%} of its own.",
    "Do less in the producer's loop: hoist its arithmetic, move any other work to other warps, and "
    "issue fewer, larger copies. More stages will not help.",
)
LIGHTER_TRANSFORM = _starved(
    "lighter_transform",
    "The warps between the loads and the MMAs are too slow",
    _FOR_DATA + ", and those in between only {idle:%} of theirs.",
    "Do less in those warps for each tile, or add more of them. More stages will not help.",
)
MORE_STAGES = _starved(
    "more_stages",
    "Too few loads are in flight to feed the tensor cores",
    _FOR_DATA + ", and the producer for a free stage {for_stage:%} of its own.",
    (
        "{if_stage_fits}Add stages, as far as shared memory allows, and free each as soon as its "
        "MMAs are done.",
        "Another stage would not fit in shared memory. Free each stage as soon as its MMAs are "
        "done, or share operands in a cluster, with multicast.",
    ),
    cutlass=(
        "{if_stage_fits}Raise the stage count, or leave it to `StageCountAuto`.",
        "Another stage would not fit in shared memory. Try a cluster shape of 2 × 1, or a smaller "
        "K tile with more stages.",
    ),
)
FEW_STAGES = replace(
    MORE_STAGES,
    id="few_stages",
    evidence="With {staged:stage/stages}, the tensor cores are {tensor:%} busy, and DRAM {dram:%}.",
    triton="{if_stage_fits}Raise {stages} to 3, so that the loads overlap the products.",
    basis="guess",
)
OVERLAP_EPILOGUE = _starved(
    "overlap_epilogue",
    "The tensor cores are idle during the epilogue",
    "The epilogue takes {part:%} of a block's time, with no MMA overlapping it.",
    "Shorten the epilogue, with less arithmetic and with wide or TMA stores, or overlap it with "
    "the next tile's MMAs. More stages will not help.",
    **_SHORTER_EPILOGUE,
)
SHORTER_EPILOGUE = _starved(
    "shorter_epilogue",
    "The epilogue is too slow to keep up with the tensor cores",
    "The MMA warps wait {part:%} of their time, while the epilogue warps wait only {idle:%} of "
    "theirs.",
    "Shorten the epilogue, with less arithmetic and with wide or TMA stores, or give it more "
    "warps. More stages will not help.",
    **_SHORTER_EPILOGUE,
)
_FROM_ONE = (
    "Issue the instruction from one thread of one warp: guard it with `elect.sync`, or with "
    "`threadIdx.x == 0`."
)
ONE_THREAD_ISSUES = Remedy(
    "one_thread_issues",
    "redundant_issue",
    "Every thread issues `{what}`, but only one should",
    "A warp goes through {lanes:.0f} lanes one by one, so it is issued {issued:count} times and "
    "not {needed:count}. Those loops take {part:%} of the issuing warps' time.",
    (
        _FROM_ONE + "{if_own_operands} If the lanes' operands differ, merge their copies into "
        "fewer, larger ones.",
        _FROM_ONE,
    ),
)


def confined(fix: Fix, counters: Counters) -> Fix:
    """Caps what a fault in the epilogue saves at the time for which it holds the main loop up."""
    pipeline, waste = counters.pipeline, fix.cause
    instructions = pipeline.flow.instructions
    if not (waste and pipeline.roles.main_loop and pipeline.waits):
        return fix
    in_epilogue = sum(waste(instructions[place]) for place in pipeline.epilogue_code)
    if not in_epilogue >= _NEARLY_ALL * sum(map(waste, instructions)) > 0:
        return fix
    part, place = pipeline.epilogue_share, "the epilogue"
    duration_ns, tail = counters.launch.duration_ns or 0, counters.phase(TAIL)
    if tail and counters[Metric.WAVES] <= 1 and not pipeline.roles.is_persistent:
        part, place = ratio(tail.duration_ns, duration_ns), "the launch's tail"
    figures = {**fix.figures, "part_of_launch": place, "confined_ns": part * duration_ns}
    return replace(fix, figures=figures, at_most=part)


def _room(counters: Counters, time: TimeModel, *others: float) -> float:
    """Returns what feeding the tensor cores can save, before they or the memory set the pace."""
    tensor = ratio(counters.tensor_math, time.balance)
    dram = time.dram_at_own_clock if counters.may_wait_for_dram else time.busy[Unit.DRAM] / 2
    return max(0.0, 1 - time.overhead - max(tensor, dram, *others) / _WELL_FED)


def _main_loop_part(counters: Counters, time: TimeModel) -> float:
    steady = counters.phase(STEADY)
    part = ratio(steady.duration_ns, counters.launch.duration_ns or 0) if steady else 1
    return min(part, 1 - time.overhead)


def _late_data(pipeline: Pipeline) -> Fix:
    for_data, for_own = (pipeline.waiting("mma", x) for x in ("data", "own_mma"))
    for_stage, both = pipeline.waiting("producer", "free_stage"), for_own + for_data
    if for_own > for_data:
        return Fix(COMMIT_ONCE, {"for_own": for_own}, part=both)
    if not pipeline.roles.has_producer:
        return Fix(PRODUCER_WARP, {"waiting": both}, part=both)
    idle = pipeline.waiting("other", "turn")
    if for_stage >= _BEHIND and pipeline.time_of("other") >= _FEWEST_SAMPLES and idle < _BEHIND:
        return Fix(LIGHTER_TRANSFORM, {"for_data": for_data, "idle": idle}, part=for_data)
    remedy = LIGHTER_PRODUCER if for_stage < _BEHIND else MORE_STAGES
    return Fix(remedy, {"for_data": for_data, "for_stage": for_stage}, part=for_data)


def _late_epilogue(pipeline: Pipeline) -> Fix:
    part = pipeline.epilogue_share
    code = {pipeline.flow.instructions[place].address for place in pipeline.epilogue_code}

    def cause(instruction: Instruction) -> float:
        return instruction.samples * (instruction.address in code)

    if not pipeline.roles.has_epilogue_loop:
        return Fix(OVERLAP_EPILOGUE, {"part": part}, part=part, cause=cause)
    idle = pipeline.waiting("epilogue", "result")
    if idle < _BEHIND:  # as in attention, where the MMAs wait for these warps in the main loop
        part = min(1.0, part + pipeline.waiting("mma", "data"))
    return Fix(SHORTER_EPILOGUE, {"part": part, "idle": idle}, part=part, cause=cause)


def _few_stages(step: Step) -> Fix | None:
    """Judges a Triton product by its setting, since without TMA it has no mbarrier waits."""
    tensor, dram = step.counters.tensor_math, step.time.busy[Unit.DRAM]
    stages = step.triton.setting("num_stages").value if step.triton else None
    # Attention has two products in its loop, and is often fastest with two stages.
    if not (tensor and stages in (1, 2) and step.code.count("tl.dot(") == 1):
        return None
    part = 1 - max(tensor / _FED_BY_STAGES, step.dram_load, step.time.overhead)
    return Fix(FEW_STAGES, {"staged": stages, "tensor": tensor, "dram": dram}, part=part)


def pipeline_starved(step: Step) -> Fix | None:
    counters, time, pipeline = step.counters, step.time, step.counters.pipeline
    if not (pipeline.roles.main_loop and pipeline.waits):
        return _few_stages(step)
    if pipeline.time_of("mma") < _FEWEST_SAMPLES:
        return None
    fix = max(_late_epilogue(pipeline), _late_data(pipeline), key=lambda fix: fix.part or 0)
    if fix.remedy in (OVERLAP_EPILOGUE, SHORTER_EPILOGUE):  # a busy L2 may be that epilogue's doing
        room = _room(counters, time)
    else:
        room = min(_room(counters, time, time.busy[Unit.L2]), _main_loop_part(counters, time))
    loads = {"tensor": counters.tensor_math, "dram": time.busy[Unit.DRAM]}
    return replace(fix, figures={**fix.figures, **loads}, at_most=room)


def _issued(pipeline: Pipeline, loop: Loop) -> str | None:
    """Returns what a lane loop is there to issue, by its name in PTX."""
    found = (ptx for name, ptx in _ISSUED_BY_ONE.items() if pipeline.flow.has(loop.body, name))
    return next(found, None)


def redundant_issue(step: Step) -> Fix | None:
    pipeline, flow = step.counters.pipeline, step.counters.pipeline.flow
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
    code = {flow.instructions[place].address for place in hottest.body}
    return Fix(
        ONE_THREAD_ISSUES,
        {
            "what": what,
            "lanes": iterations / entries,
            "issued": iterations,
            "needed": entries,
            "part": part,
            "if_own_operands": flow.has(hottest.body, "R2UR"),  # from each lane's own registers
        },
        part=share,
        cause=lambda x: x.executed * (x.address in code),
    )
