"""Work that only moves data: passes to fuse, and copies to drop."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from bot.analysis.fixes import Figure, Fix, Remedy, in_words
from bot.analysis.line_times import MEMCPYS
from bot.analysis.models import Finding, LineTime
from bot.analysis.origin import (
    CONCATENATE,
    COPY,
    PRODUCT,
    SOFTMAX,
    UNFOLDING,
    builds_kernels,
    is_pass,
)
from bot.analysis.patches import pytorch
from bot.analysis.patches.edits import finished
from bot.analysis.steps import Call, Step
from bot.analysis.time_model import SATURATED
from bot.reports.ncu.metrics import Metric
from bot.units import listed

_MEMCPY, _UNSEEN = "memcpy", "past the launch limit"
_COPIES = (COPY, CONCATENATE, UNFOLDING, _MEMCPY)
# A line that takes this much longer than its kernels has a memcpy too.
_MORE_THAN_KERNELS, _LEAST_MEMCPY_NS = 1.2, 5000
# Of a line that the capture did not reach, only its text tells that it is more than a pass.
_MORE_THAN_A_PASS = re.compile(
    r"@|mm\b|matmul|linear|einsum|conv|sort|topk|cum|scatter|gather|index|linalg|fft|attention"
    r"|\]\(|replay"
)
TRANSPOSING_COPY = re.compile(r"\.(?:t\(\)|m?T|(?:permute|transpose)\([^()]*\))\.contiguous\(")
_ASSIGNS = re.compile(r"\.copy_\(|\] *= ")
_DEVICE_MEMCPY = re.compile(r"cudaMemcpy\w*\(.*DeviceToDevice")
# Passes are over the same data only if they move comparable amounts.
_COMPARABLE = 0.1
# Where the copies are nearly all of the call, making them is its task.
_ALL_OF_THE_CALL = 0.95

_WRITTEN_CALL = re.compile(
    r"\.(contiguous|clone|repeat\w*|tile|to|type\w*|float|double|half|bfloat16|int|long)\("
)

FUSE = Remedy(
    "fuse",
    "unfused",
    "Separate kernels make passes over the same data",
    "{at_least}{passes:pass/passes}{named} move {moved:bytes} in {now:ns}. {fused} would take "
    "about {after:ns}.",
    (
        "{if_own}Fuse {them} into one kernel, and keep the intermediate values in registers.",
        "{if_attention}If this is attention, call `F.scaled_dot_product_attention`. Otherwise fuse "
        "them into one Triton kernel.",
        "{if_not_compiled}Fuse {them} into one kernel, by writing it in Triton or with "
        "`torch.compile`.",
        "Fuse {them} into one kernel, by writing it in Triton.",
    ),
)
DROP_COPY = Remedy(
    "drop_copy",
    "needless_copy",
    "Time goes to copying data",
    (
        "Copies, casts and transposes take {now:ns}.",
        "They move {moved:bytes}.",
        "The longest is strided: a plain pass would take {plain:ns}.",
    ),
    (
        "Drop {layout_copies} where the next operation takes the tensor as it is, as matmul takes "
        "a transpose, or keep one layout throughout.",
        "Drop {clones} if nothing changes the tensor afterwards, or write straight into the "
        "destination.",
        "Remove the copy where the next operation takes the tensor as it is, as matmul takes a "
        "transpose, or keep one layout throughout.",
    ),
)
_OTHER_COPIES = {
    name: replace(DROP_COPY, id=name, step=step)
    for name, step in {
        "write_in_place": "Write straight into the destination, with `out=` or from your kernel, "
        "and not into a tensor that is then copied there.",
        "no_memcpy": "Drop each `cudaMemcpy` that only moves an input or a result: read the input "
        "where it is, and write straight into the output.",
        "convolve_directly": "Do not unfold the input. `F.conv2d` reads it as it is, and picks "
        "among faster algorithms.",
        "no_concatenation": "Write the parts into slices of one tensor, or process them "
        "separately.",
        "no_hidden_copy": "Your code has no explicit copy there, so a reshape or a library call "
        "makes one, to get the layout or type that it needs. Give it the tensor in that form, or "
        "replace the call.",
        "broadcast": "Do not repeat the data. Broadcast it, or reshape the other operand so that "
        "the repeats become rows of one operation.",
        "cast_in_kernel": "The cast {casts} is a separate pass over the data. Let the kernel that "
        "writes the tensor, or the one that reads it, convert it.",
    }.items()
}


@dataclass(frozen=True)
class _Work:
    operation: str | None  # None: it is more than a pass, and ends a run of them
    ns: float
    line: int | None
    read_bytes: float = 0  # in all turns of a loop, as is its time
    written_bytes: float = 0
    step: Step | None = None

    @property
    def moved_bytes(self) -> float:
        return self.read_bytes + self.written_bytes


def _of_step(step: Step) -> _Work:
    word, counters = step.operation, step.counters
    if step.language != "library":
        word = step.short_name if step.first_kind == "dram_bound" else None
    elif not is_pass(word) and word != UNFOLDING:
        word = None
    read, written = counters.read_bytes * step.count, counters.written_bytes * step.count
    return _Work(word, step.ns, step.launch.line, read, written, step)


def _beside_launches(call: Call, line: LineTime) -> _Work | None:
    """Returns what the probe timed on a line, and ncu did not list."""
    captured_ns = sum(step.ns for step in call.steps if step.launch.line == line.line)
    rest_ns = (line.time_ns or 0) - captured_ns
    if rest_ns < max(_LEAST_MEMCPY_NS, captured_ns * (_MORE_THAN_KERNELS - 1)):
        return None
    each_way, is_cut = rest_ns * call.bytes_per_ns / 2, call.analysis.hit_launch_limit
    # Where one line makes the whole call, the memcpys of the file's C++ are its own.
    in_cpp = call.file and len(call.analysis.lines) == 1 and call.file.numbers_of(_DEVICE_MEMCPY)
    if in_cpp and not is_cut:
        return _Work(_MEMCPY, rest_ns, in_cpp[0], each_way, each_way)
    if _MORE_THAN_A_PASS.search(line.text):
        return _Work(None, rest_ns, line.line)
    if is_cut:
        only_library = all(step.language == "library" for step in call.steps)
        return _Work(_UNSEEN if only_library else None, rest_ns, line.line)
    if not MEMCPYS.search(line.text):
        return _Work(None, rest_ns, line.line)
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
        return each.operation not in (None, UNFOLDING) and not is_operand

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
    inputs: Counter[object] = Counter()
    for number, each in enumerate(large):
        # PyTorch copies a large tensor in several launches.
        tensor = (COPY, each.line) if each.operation == COPY and each.line else number
        step = each.step
        inputs[tensor] += round(step.counters.input_bytes * step.count if step else each.read_bytes)
    moved = max(inputs.values()) + large[-1].written_bytes
    return call.overhead_ns + moved / call.bytes_per_ns


def _finding(fix: Fix, work: Sequence[_Work], saved_ns: float, lines: list[int]) -> Finding | None:
    finding = in_words(fix, "cuda")
    return finding and finding.with_(
        saved_ns=saved_ns,
        floor_saved_ns=max(0.0, _floor_ns(work) - (fix.floor_ns or 0)),
        lines=lines,
        metrics=_traffic(work),
    )


def unfused(call: Call) -> Finding | None:
    work = _all_work(call)
    if not call.bytes_per_ns or not call.has_order or not (runs := list(_runs_of_passes(work))):
        return None
    passes = [each for run in runs for each in run]
    now_ns = sum(each.ns for each in passes)
    fused_ns = sum(_one_pass_ns(run, call) for run in runs)
    large = [each for run in runs for each in _large(run) if each.operation != _UNSEEN]
    own = [each.step for each in large if each.step and each.step.language != "library"]
    words = list(dict.fromkeys(x.operation for x in large if x.step not in own and x.operation))
    heavy = [x.step.operation for x in work if x.step and x.operation is None]
    figures: dict[str, Figure] = {
        "at_least": "At least " if any(each.operation == _UNSEEN for each in passes) else "",
        "passes": sum(each.step.count if each.step else 1 for each in large),
        "named": f" ({', '.join(words[:5])})" if words else "",
        "moved": sum(each.moved_bytes for each in passes),
        "now": now_ns,
        "fused": "One pass" if len(runs) == 1 else f"Fused into {len(runs)}, they",
        "them": "them" if len(runs) == 1 else "each consecutive group",
        "after": fused_ns,
        "if_own": bool(own),
        "if_attention": SOFTMAX in words and PRODUCT in heavy,
        "if_not_compiled": not (call.file and "torch.compile" in call.file.code),
    }
    fix = Fix(FUSE, figures, floor_ns=(fused_ns - len(runs) * call.overhead_ns) * SATURATED)
    return _finding(fix, passes, now_ns - fused_ns, _lines(passes))


def _written_copies(call: Call, copy: _Work) -> dict[int, str]:
    """Returns the lines that may make a copy: the one that the probe names, or those that fit."""
    texts = {x.line: x.text for x in call.analysis.lines if x.line == copy.line}
    if texts or not (file := call.file):
        return texts
    if copy.operation == _MEMCPY and copy.line:
        return {copy.line: file.line(copy.line)}
    is_strided = copy.step and copy.step.first_kind == "uncoalesced"
    numbers = (is_strided and file.numbers_of(TRANSPOSING_COPY)) or file.numbers_of(_WRITTEN_CALL)
    return {n: file.line(n) for n in numbers if "tl." not in file.line(n)}


def _copy_remedy(copy: _Work, text: str | None) -> tuple[Remedy, dict[str, Figure]]:
    calls = list(dict.fromkeys(_WRITTEN_CALL.findall(text or "")))

    def named(*prefixes: str) -> str | None:
        return listed([f"`.{x}()`" for x in calls if x.startswith(prefixes)]) or None

    name = None
    if copy.operation == CONCATENATE:
        name = "no_concatenation"
    elif copy.operation == UNFOLDING:
        name = "convolve_directly"
    elif text and _DEVICE_MEMCPY.search(text):
        name = "no_memcpy"
    elif named("repeat", "tile") and copy.line:
        name = "broadcast"
    elif text and _ASSIGNS.search(text) and (copy.operation == _MEMCPY or not calls):
        name = "write_in_place"
    elif calls and not named("contiguous", "clone"):
        name = "cast_in_kernel"
    elif text is not None and not calls:
        name = "no_hidden_copy"
    figures = {"layout_copies": named("contiguous"), "clones": named("clone"), "casts": named("")}
    return _OTHER_COPIES.get(name or "", DROP_COPY), {**figures}


def needless_copy(call: Call) -> Finding | None:
    work = _all_work(call)
    copies = [each for each in work if each.operation in _COPIES]
    copy_ns = sum(each.ns for each in copies)
    if not copies or copy_ns > _ALL_OF_THE_CALL * sum(each.ns for each in work):
        return None
    worst = max(copies, key=lambda each: each.ns)
    written = _written_copies(call, worst)
    remedy, figures = _copy_remedy(
        worst, "\n".join(written.values()) if call.file or written else None
    )
    figures |= {"now": copy_ns, "moved": sum(each.moved_bytes for each in copies) or None}
    if worst.step and worst.step.first_kind == "uncoalesced" and call.bytes_per_ns:
        plain_ns = worst.moved_bytes / call.bytes_per_ns
        figures["plain"] = plain_ns if plain_ns < worst.ns / 2 else None
    lines = _lines(copies) or (list(written) if len(written) == 1 else [])
    lines = list(dict.fromkeys([*filter(None, [worst.line]), *lines]))
    finding = _finding(Fix(remedy, figures), copies, copy_ns, lines)
    # A kernel of the member's may rely on the layout.
    if finding and lines and call.file and remedy is DROP_COPY and not builds_kernels(call.file):
        drafts = pytorch.drop_copy(call.file, lines[0])
        finding.patches = [x for draft in drafts if (x := finished(call.file, draft))]
    return finding
