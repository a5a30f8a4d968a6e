"""Work that only moves data: passes to fuse, copies to drop, and kernels far under DRAM's peak."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from bot.analysis.counters import SECTOR_BYTES, WARP
from bot.analysis.models import Finding, LineTime
from bot.analysis.origin import CONCATENATE, COPY, PRODUCT, SOFTMAX, is_pass
from bot.analysis.steps import Call, Step
from bot.analysis.time_model import SATURATED, Unit
from bot.reports.ncu.metrics import Metric
from bot.units import byte_size, counted, duration, percent

_MEMCPY, _UNSEEN = "memcpy", "past the launch limit"
_COPIES = (COPY, CONCATENATE, _MEMCPY)
# A line that takes this much longer than its kernels has a memcpy too.
_MORE_THAN_KERNELS, _LEAST_MEMCPY_NS = 1.2, 5000
# Of a line that the capture did not reach, only its text tells that it is more than a pass.
_MORE_THAN_A_PASS = re.compile(
    r"@|mm\b|matmul|linear|einsum|conv|sort|topk|cum|scatter|gather|index|linalg|fft|attention"
    r"|\]\(|replay"
)
_WRITTEN_COPY = re.compile(
    r"\.(?:contiguous|clone|copy_|to|type\w*|float|double|half|bfloat16|int|long|repeat\w*|tile)\("
    r"|\] *= "
)
_REPEATS = re.compile(r"\.(?:repeat|repeat_interleave|tile)\(")
# Passes are over the same data only if they move comparable amounts.
_COMPARABLE = 0.1
# Where the copies are nearly all of the call, making them is its task.
_ALL_OF_THE_CALL = 0.95

# Past this load, tuning has little to win. Under this time, the launch's ramps are most of it.
_NEARLY_SATURATED, _SHORTEST_NS = 0.8, 10_000
# With more instructions than this for each access, arithmetic may be what sets the pace.
_LIGHT_WORK, _LIGHT_WORK_WITH_REDUCTION = 25, 200
_NARROW_BYTES = 4
# Wider loads save none of these. Where they fill this part of the issue slots, they set the pace.
_ARITHMETIC = ("FFMA", "FMUL", "FADD", "HFMA2", "HMUL2", "HADD2", "F2FP", "F2F", "I2F", "I2FP")
_BUSY_COMPUTING = 0.3
# A thread that reads no more than one float4 has nothing to spread its block's fixed costs over.
_ONE_ACCESS_BYTES, _MANY_WAVES = 16, 4
# A GPU starts about one block a nanosecond, so a block has to move more than this to fill DRAM.
_TINY_BLOCK_BYTES = 1024
_OTHER_CAUSES = ("uncoalesced", "bank_conflicts", "register_spills", "fp64_pipe", "small_grid")
_NOT_FOR_WIDTH = (
    *("atomic_contention", "barrier_wait", "divergence", "low_occupancy", "load_imbalance"),
    "partial_wave",
)
# A load whose address is the last one's result cannot be widened.
_CHASE = re.compile(r"\b(\w+) *= *(?:\w+\[\1\]|\1->)")


@dataclass(frozen=True)
class _Work:
    operation: str | None  # None: it is more than a pass, and ends a run of them
    ns: float
    line: int | None
    read_bytes: float = 0
    written_bytes: float = 0
    step: Step | None = None

    @property
    def moved_bytes(self) -> float:
        return (self.read_bytes + self.written_bytes) * (self.step.count if self.step else 1)


def _of_step(step: Step) -> _Work:
    word = step.analysed.operation
    if step.language != "library":
        word = step.analysed.short_name if step.first_kind == "dram_bound" else None
    elif not is_pass(word):
        word = None
    return _Work(word, step.ns, step.launch.line, step.read_bytes, step.written_bytes, step)


def _beside_launches(call: Call, line: LineTime) -> _Work | None:
    """Returns what the probe timed on a line, and ncu did not list."""
    captured_ns = sum(step.ns for step in call.steps if step.launch.line == line.line)
    rest_ns = (line.time_ns or 0) - captured_ns
    if rest_ns < max(_LEAST_MEMCPY_NS, captured_ns * (_MORE_THAN_KERNELS - 1)):
        return None
    if _MORE_THAN_A_PASS.search(line.text):
        return _Work(None, rest_ns, line.line)
    if call.analysis.hit_launch_limit:
        only_library = all(step.language == "library" for step in call.steps)
        return _Work(_UNSEEN if only_library else None, rest_ns, line.line)
    each_way = rest_ns / line.runs * call.bytes_per_ns / 2
    return _Work(_MEMCPY, rest_ns, line.line, each_way, each_way)


def _all_work(call: Call) -> list[_Work]:
    """Returns the work in the program's order, or none if a filter hides what lies between."""
    work = [] if call.analysis.kernel_filter else list(map(_of_step, call.steps))
    if call.analysis.probe and call.analysis.probe.aimed:
        work += filter(None, (_beside_launches(call, line) for line in call.analysis.lines))
    return sorted(work, key=lambda each: call.turn_of(each.line))


def _traffic(work: Sequence[_Work]) -> dict[str, float]:
    """Returns the traffic of all its captured launches."""
    steps = [each.step for each in work if each.step]
    names = (Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS) if steps else ()
    return {name: sum(step.counters[name] for step in steps) for name in names}


def _floor_ns(work: Sequence[_Work]) -> float:
    return sum(each.step.floor_ns for each in work if each.step)


def _lines(work: Sequence[_Work]) -> list[int]:
    by_line: dict[int, float] = {}
    for each in work:
        if each.line:
            by_line[each.line] = by_line.get(each.line, 0) + each.ns
    return sorted(by_line, key=by_line.__getitem__, reverse=True)


def _runs_of_passes(work: Sequence[_Work]) -> Iterator[list[_Work]]:
    # A copy that a library call makes of its operands is out of a fused kernel's reach.
    heavy_lines = {each.line for each in work if each.line and each.step and each.operation is None}

    def can_fuse(each: _Work) -> bool:
        is_operand = each.operation == COPY and each.line in heavy_lines
        return each.operation is not None and not is_operand

    for is_fusable, neighbours in groupby(work, key=can_fuse):
        run = list(neighbours)
        large = _large(run)
        # One kernel of the member's that runs again and again is an iteration, and not a chain.
        own = {x.operation for x in large if x.step and x.step.language != "library"}
        is_iteration = len(own) == 1 and own == {x.operation for x in large}
        if is_fusable and len(large) > 1 and any(x.moved_bytes for x in large) and not is_iteration:
            yield run


def _large(run: Sequence[_Work]) -> list[_Work]:
    most = max(each.moved_bytes for each in run)
    return [x for x in run if x.moved_bytes > _COMPARABLE * most or x.operation == _UNSEEN]


def _one_pass_ns(run: Sequence[_Work], call: Call) -> float:
    # It has to read as much as any of them does, and to write what the last one writes.
    large = [each for each in _large(run) if each.moved_bytes]
    moved = max(each.read_bytes for each in large) + large[-1].written_bytes
    return call.overhead_ns + moved / call.bytes_per_ns


def unfused(call: Call) -> list[Finding]:
    work = _all_work(call)
    if not call.bytes_per_ns or not call.has_order or not (runs := list(_runs_of_passes(work))):
        return []
    passes = [each for run in runs for each in run]
    now_ns = sum(each.ns for each in passes)
    fused_ns = sum(_one_pass_ns(run, call) for run in runs)
    fused_floor_ns = (fused_ns - len(runs) * call.overhead_ns) * SATURATED
    large = [each for run in runs for each in _large(run) if each.operation != _UNSEEN]
    own = [each.step for each in large if each.step and each.step.language != "library"]
    words = list(dict.fromkeys(x.operation for x in large if x.step not in own and x.operation))
    at_least = "At least " if any(each.operation == _UNSEEN for each in passes) else ""
    named = f" ({', '.join(words[:5])})" if words else ""
    count = round(sum(each.step.count if each.step else 1 for each in large))
    if own:
        advice = "Fuse them into one kernel, and keep what lies between them in registers."
    else:
        advice = "Fuse them into one kernel, with `torch.compile` or by writing it in Triton."
    heavy = [x.step.analysed.operation for x in work if x.step and x.operation is None]
    if SOFTMAX in words and PRODUCT in heavy:
        advice = f"If this is attention, call `F.scaled_dot_product_attention`. Otherwise: {advice}"
    fused = "One pass" if len(runs) == 1 else f"Fused into {len(runs)}, they"
    return [
        Finding(
            kind="unfused",
            summary="Separate kernels make passes over the same data",
            evidence=f"{at_least}{counted(count, 'pass', 'passes')}{named} move "
            f"{byte_size(sum(each.moved_bytes for each in passes))} in {duration(now_ns)}. "
            f"{fused} would take about {duration(fused_ns)}.",
            advice=advice,
            saved_ns=now_ns - fused_ns,
            floor_saved_ns=max(0.0, _floor_ns(passes) - fused_floor_ns),
            lines=_lines(passes),
            metrics=_traffic(passes),
        )
    ]


def _copy_advice(call: Call, copy: _Work) -> str:
    if copy.operation == _MEMCPY:
        return (
            "Write straight into the destination, with `out=`, or return the tensor that you "
            "have. Drop any `clone` that nothing needs."
        )
    if copy.operation == CONCATENATE:
        return "Write the parts into slices of one tensor, or work on them apart."
    whole_file = call.source.text if call.source else ""
    text = next((x.text for x in call.analysis.lines if x.line == copy.line), whole_file)
    if text and not _WRITTEN_COPY.search(text):
        return (
            "No copy is written there, so a reshape or a library call makes it, to get the layout "
            "or type that it needs. Give it the tensor in that form, or replace the call."
        )
    if copy.line and _REPEATS.search(text):
        return (
            "Do not repeat the data. Broadcast it, or reshape the other operand so that the "
            "repeats become rows of one operation."
        )
    return (
        "Remove the copy: drop `.contiguous()`, `.to()` and `.float()` where the next operation "
        "takes the tensor as it is, as matmul takes a transpose, or keep one layout throughout."
    )


def needless_copy(call: Call) -> list[Finding]:
    work = _all_work(call)
    copies = [each for each in work if each.operation in _COPIES]
    copy_ns = sum(each.ns for each in copies)
    if not copies or copy_ns > _ALL_OF_THE_CALL * sum(each.ns for each in work):
        return []
    worst = max(copies, key=lambda each: each.ns)
    moved = sum(each.moved_bytes for each in copies)
    evidence = f"Copies, casts and transposes take {duration(copy_ns)}"
    evidence += f" to move {byte_size(moved)}." if moved else "."
    if worst.step and worst.step.first_kind == "uncoalesced" and call.bytes_per_ns:
        plain_ns = worst.moved_bytes / call.bytes_per_ns
        if plain_ns < worst.ns / 2:
            evidence += f" The longest is strided: a plain pass would take {duration(plain_ns)}."
    return [
        Finding(
            kind="needless_copy",
            summary="Time goes to copying data",
            evidence=evidence,
            advice=_copy_advice(call, worst),
            saved_ns=copy_ns,
            floor_saved_ns=_floor_ns(copies),
            lines=_lines(copies),
            metrics=_traffic(copies),
        )
    ]


def _accesses(step: Step) -> float:
    return step.counters.total(Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES)


def _asked_bytes(step: Step) -> float:
    return step.counters[Metric.IDEAL_SECTORS] * SECTOR_BYTES


def _bytes_per_block(step: Step) -> float:
    return step.moved_bytes / max(1, step.counters.blocks)


def _is_slow_stream(step: Step, most_instructions: float, spare_bytes: float = 0) -> bool:
    """Whether it touches each byte about once, but for some to spare, with little work on it."""
    return (
        step.language != "library"
        and step.first_kind not in _OTHER_CAUSES
        and not step.time.is_pipelined
        and (step.launch.duration_ns or 0) >= _SHORTEST_NS
        and step.dram_load < _NEARLY_SATURATED
        and 0 < _asked_bytes(step) <= 2 * step.moved_bytes + spare_bytes
        and step.counters[Metric.INSTRUCTIONS] <= most_instructions * _accesses(step)
    )


def _closing(step: Step) -> str | None:
    """Returns what each block pays at its end, however little it did."""
    counters = step.counters
    if counters.has_closing_atomic:
        return "a reduction and an atomic"
    if step.first_kind == "atomic_contention":
        return None
    # A norm writes as much as it reads, and its reduction weighs only where the rows are tiny.
    is_tiny = _bytes_per_block(step) <= _TINY_BLOCK_BYTES and counters.executed("SHFL")
    reduces = counters.executed("SHFL", "BAR") and step.written_bytes < step.read_bytes / 10
    return "a reduction" if reduces or is_tiny else None


def little_work_per_block(step: Step) -> Finding | None:
    counters, closing = step.counters, _closing(step)
    threads = counters.blocks * counters[Metric.BLOCK_THREADS]
    if not threads or counters[Metric.WAVES] < _MANY_WAVES:
        return None
    each = _bytes_per_block(step)
    if closing:
        is_thin = step.read_bytes / threads <= _ONE_ACCESS_BYTES * 1.1
        weights = counters.blocks * _TINY_BLOCK_BYTES  # as a norm's, which every block reads
        is_little = is_thin and _is_slow_stream(step, _LIGHT_WORK_WITH_REDUCTION, weights)
    else:
        is_tiny = each <= _TINY_BLOCK_BYTES and step.first_kind != "atomic_contention"
        is_little = is_tiny and _is_slow_stream(step, _LIGHT_WORK)
    if not is_little:
        return None
    finding = Finding(
        kind="little_work_per_block",
        summary="Each block does too little to pay for itself",
        evidence=f"{counters.blocks:,.0f} blocks move {byte_size(each)} each"
        + (f", and each pays for {closing}" if closing else "")
        + f". DRAM is {percent(step.time.busy[Unit.DRAM])} busy.",
        advice="Give each program several thousand elements: raise `BLOCK`, take several rows at "
        "once, or loop."
        if step.language == "triton"
        else "Launch a few blocks per SM, and let each thread work through many elements in a "
        "grid-stride loop, with any running sum in a register.",
    )
    return step.saving(finding, 1 - step.dram_load)


def narrow_access(step: Step) -> Finding | None:
    if not _is_slow_stream(step, _LIGHT_WORK) or little_work_per_block(step):
        return None
    width = _asked_bytes(step) / _accesses(step) / WARP
    if width > _NARROW_BYTES * 1.1 or step.first_kind in _NOT_FOR_WIDTH or _CHASE.search(step.code):
        return None
    if step.part_of_instructions(*_ARITHMETIC) * step.time.busy[Unit.ISSUE] > _BUSY_COMPUTING:
        return None
    finding = Finding(
        kind="narrow_access",
        summary="Each thread moves too few bytes at a time",
        evidence=f"A load or store moves {width:.0f} of a possible 16 bytes per thread, and DRAM "
        f"is only {percent(step.time.busy[Unit.DRAM])} busy.",
        advice="Raise `BLOCK` or lower `num_warps`, so that each thread has 16 bytes or more. "
        "Sizes and strides that are multiples of 16 let Triton use wide loads."
        if step.language == "triton"
        else "Move 16 bytes per thread at a time, with `float4` or `uint4` loads and stores.",
    )
    return step.saving(finding, 1 - step.dram_load)
