"""Names and figures in plain words: of launches, floors, shapes and scores."""

import math
from collections.abc import Iterable, Sequence

from bot.analysis.kinds import KINDS
from bot.analysis.models import (
    Analysis,
    Basis,
    Finding,
    Floor,
    Glance,
    HotLine,
    Kernel,
    LaunchAnalysis,
)
from bot.models.outcomes import CALL_NS, LAUNCH_NS, ShapeResult, distance
from bot.render.text import joined, one_line
from bot.reports.models import Dimensions, Total
from bot.specs import without_seed
from bot.units import byte_size, counted, duration, factor, percent, three_digits

_MOST_LINES = 4
NO_BENCHMARK = "under the profiler (not a benchmark time)"

_MEMORY, _ARITHMETIC = "memory traffic", "arithmetic"
# A launch that hardly moves or computes anything has a floor that says nothing.
_MEANINGFUL_NS = 100
# Below it, the precision may be only that of the instructions with which constants are loaded.
_MEANINGFUL_PART = 0.1
_AS_SHOWN = 0.001  # times are shown to three digits


# These fixes call other functions, whose arithmetic was not counted.
_UNCOUNTED = ("fast_functions", "float_functions")
_RULES = {"geom": "the geometric mean of {}", "mean": "the mean of {}"}


def finding_title(finding: Finding) -> str:
    kind = KINDS.get(finding.kind)
    return kind.title if kind else finding.kind.replace("_", " ").capitalize()


def is_limit(finding: Finding) -> bool:
    return finding.kind in KINDS and KINDS[finding.kind].is_limit


def is_idle(finding: Finding) -> bool:
    return finding.kind in KINDS and KINDS[finding.kind].is_idle


def finding_heading(finding: Finding) -> str:
    """Returns the title and the saving. A limit's share is how busy its unit is, and no saving."""
    share = None if is_limit(finding) else finding.share
    return joined(finding_title(finding), f"estimated saving {percent(share)}" if share else None)


def line_place(line: HotLine) -> str:
    return f"{line.file}:{line.line}" if line.file else "SASS"


def _dimensions(sizes: Dimensions) -> str:
    shown = list(sizes)
    while len(shown) > 1 and shown[-1] == 1:
        shown.pop()
    return "×".join(map(str, shown))


def _occupancy_limit(glance: Glance) -> str | None:
    # Nothing limits a launch that can fill every warp slot.
    if not glance.occupancy_limit or (glance.theoretical_occupancy or 0) >= 100:
        return None
    blocks = counted(glance.blocks_per_sm or 0, "block")
    return f"{blocks} per SM at most, by {glance.occupancy_limit}"


def glance_lines(glance: Glance) -> list[str]:
    def given(template: str, value: float | None) -> str | None:
        return None if value is None else template.format(value)

    occupancy = joined(
        given("{:.0f}% achieved", glance.achieved_occupancy),
        given("{:.0f}% theoretical", glance.theoretical_occupancy),
        by=", ",
    )
    shared, dram = glance.shared_bytes, glance.dram_gb_per_s
    rows = [
        joined(
            glance.grid and f"grid {_dimensions(glance.grid)}",
            glance.block and f"block {_dimensions(glance.block)}",
            given("clusters of {}", glance.cluster_size),
            given("{:,.2f} waves", glance.waves),
        ),
        joined(
            given("{} registers", glance.registers),
            None if shared is None else f"{byte_size(shared) if shared else 'no'} shared memory",
        ),
        occupancy and joined(f"occupancy {occupancy}", _occupancy_limit(glance)),
        joined(
            None if dram is None else f"DRAM {three_digits(dram)} GB/s",
            given("L1 hits {:.0f}%", glance.l1_hit_rate),
            given("L2 hits {:.0f}%", glance.l2_hit_rate),
        ),
    ]
    return [row for row in rows if row]


def total_figures(total: Total, whole_ns: float | None) -> str:
    """Returns a text such as "424 µs (77%) · 8 × 53.0 µs"."""
    if total.total_ns is None:
        return joined(counted(total.launches, "launch", "launches"), "time not measured")
    share = f" ({percent(total.total_ns / whole_ns)})" if whole_ns else ""
    replayed = "replayed" if total.replayed == total.launches else f"{total.replayed:,} replayed"
    return joined(
        duration(total.total_ns) + share,
        f"{total.launches:,} × {duration(total.total_ns / max(1, total.launches))}",
        byte_size(total.bytes) if total.bytes else None,
        f"{replayed} in a graph" if total.replayed else None,
    )


def name_of(total: Total) -> str:
    return kernel_label(total) if isinstance(total, Kernel) else total.name


def kernel_label(kernel: Kernel | LaunchAnalysis) -> str:
    """Returns a kernel's name. A library's goes by what it does, and then by its name."""
    return joined(kernel.operation, kernel.short_name, by=": ")


def launch_place(launch: LaunchAnalysis, number: int, analysis: Analysis) -> str | None:
    """Returns which launches its figures are of. A summary has no order to number them by."""
    if any(each.averaged > 1 for each in analysis.launches):
        return f"average of {launch.averaged:,} launches" if launch.averaged > 1 else "one launch"
    count = analysis.launch_count
    return launch.spec or (f"launch {number + 1} of {count:,}" if count > 1 else None)


def finding_place(finding: Finding) -> str | None:
    """Returns a text such as "Lines 7, 14 and 15"."""
    numbers = list(map(str, finding.lines[:_MOST_LINES]))
    if len(numbers) < 2:
        return f"Line {numbers[0]}" if numbers else None
    last = "more" if len(finding.lines) > _MOST_LINES else numbers.pop()
    return f"Lines {', '.join(numbers)} and {last}"


def profiler_name(analysis: Analysis) -> str:
    # An analysis that the first release stored has only its format.
    stored = {"nsys": "Nsight Systems", "rocprof": "rocPROF"}.get(analysis.format, "Nsight Compute")
    return joined(analysis.profiler or stored, analysis.profiler_version, by=" ")


def time_basis(analyses: Iterable[Analysis | None]) -> str:
    """Returns what the times of these captures are the sum of."""
    by_line = [bool(analysis.call_ns) for analysis in analyses if analysis]
    if not any(by_line):
        return Basis.LAUNCHES
    return Basis.LINES if all(by_line) else f"{Basis.LINES}, or else {Basis.LAUNCHES}"


def _distance(time_ns: float, floor_ns: float, needs: str) -> str:
    if floor_ns < _MEANINGFUL_NS:
        return f"though {needs} needs under {duration(_MEANINGFUL_NS)}"
    times = factor(max(time_ns, floor_ns), floor_ns)
    return f"{times} the {duration(floor_ns)} that {needs} needs"


def launch_distance(launch: LaunchAnalysis) -> str | None:
    """Returns what follows its time, such as "82× the 8.90 µs that its memory traffic needs"."""
    if not (launch.duration_ns and (floor := launch.floor)):
        return None
    needs = _MEMORY if floor.ns == floor.memory_ns else _ARITHMETIC
    return _distance(launch.duration_ns, floor.ns, f"its {needs}")


def call_distance(analysis: Analysis) -> str | None:
    if (floor := analysis.floor) is None:
        return None
    work = analysis.workload
    is_uncounted = floor.is_lowered and any(x.fix in _UNCOUNTED for x in analysis.findings)
    if work and work.is_whole and (is_uncounted or floor.time_ns < work.seen_ns / 2):
        # Such a floor, like that of so small a part, says nothing of the call.
        return f"The GPU works for {duration(work.seen_ns)}."
    needs = _MEMORY if floor.by_memory else _ARITHMETIC
    is_one = floor.is_whole or analysis.launch_count == 1
    whose = "its" if is_one else "their"
    distance = _distance(floor.time_ns, floor.ns, f"{whose} {needs}")
    said = f"{duration(floor.time_ns)}, {distance}"
    said += " once the needless work is gone" if floor.is_lowered else ""
    return f"{said}." if is_one else f"The captured launches take {said}."


def repeats_call(analysis: Analysis, launch: LaunchAnalysis) -> bool:
    """Whether the launch's distance is the call's, as where it is the only one."""
    call, own = analysis.floor, launch.floor
    if not (call and own and launch.duration_ns) or call.is_lowered:
        return False
    pairs = (call.time_ns, launch.duration_ns), (call.ns, own.ns)
    is_one = call.is_whole or analysis.launch_count == 1
    return is_one and all(math.isclose(*pair, rel_tol=_AS_SHOWN) for pair in pairs)


def assumptions(floor: Floor) -> list[str]:
    moved = (
        "Its DRAM traffic" if floor.bytes is None else f"{byte_size(floor.bytes)} of DRAM traffic"
    )
    said = [f"{moved} takes {duration(floor.memory_ns)} at peak bandwidth."]
    if floor.arithmetic_ns is None:
        said.append("The report has no FLOP counts.")
    elif floor.arithmetic_ns < _MEANINGFUL_PART * floor.memory_ns:
        said.append("Its arithmetic takes far less time.")
    elif floor.precision:
        rate = "at the dense peak and the full clock"
        said.append(
            f"Its {floor.precision} arithmetic takes {duration(floor.arithmetic_ns)} {rate}."
        )
    return [
        *said,
        "The floor is the larger time. It assumes these bytes, this arithmetic and no launch "
        "overhead, so only a different algorithm can beat it.",
    ]


def shape_name(shape: ShapeResult, length: int = 70) -> str:
    spec = one_line(without_seed(shape.spec or ""), length)
    if shape.index is None:
        return spec
    return f"shape {shape.index}" + (f" ({spec})" if spec else "")


def is_cut_off(shape: ShapeResult) -> bool:
    analysis = shape.timed
    return bool(
        analysis and not analysis.call_ns and (analysis.lacks_launches or analysis.is_selection)
    )


def shape_time(shape: ShapeResult) -> str:
    return f"≥ {duration(shape.total_ns)}" if is_cut_off(shape) else duration(shape.total_ns)


def benchmark_of(shape: ShapeResult) -> float | None:
    return shape.timed.benchmark_ns if shape.timed and not shape.wrong else None


def best_known_time(shape: ShapeResult) -> str:
    return duration(ns) if (ns := benchmark_of(shape)) else shape_time(shape)


def probe_would_help(analysis: Analysis) -> bool:
    """Whether the capture was cut off, is mostly of libraries' kernels, or has no source lines."""
    if analysis.lead is None:
        return False
    library_ns = sum(x.duration_ns or 0 for x in analysis.launches if x.origin == "library")
    is_library = library_ns > (analysis.total_ns or 0) / 2
    has_lines = any(line.file for line in analysis.launches[analysis.lead].hot_lines)
    return analysis.hit_launch_limit or is_library or not has_lines


def score_rule(ranking_by: str, shapes: int) -> str | None:
    if ranking_by == "last":
        return "only the last shape counts"
    return _RULES[ranking_by].format(counted(shapes, "shape")) if shapes > 1 else None


def amount(old_ns: float, new_ns: float) -> str:
    """Returns a text such as "1.5%" of the earlier time, or "2.4×"."""
    if max(old_ns, new_ns) >= 1.995 * min(old_ns, new_ns):
        return factor(old_ns, new_ns)
    return f"{abs(new_ns - old_ns) / old_ns:.1%}"


def change(old_ns: float, new_ns: float) -> str:
    return f"{amount(old_ns, new_ns)} {'faster' if new_ns < old_ns else 'slower'}"


def floor_figure(shape: ShapeResult) -> str | None:
    """Returns what follows `best_known_time`: "4.1× its floor", or for an unread one "23% busy"."""
    if floor := shape.floor:
        if floor.ns < _MEANINGFUL_NS:
            return None
        times = factor(max(floor.time_ns, floor.ns), floor.ns)
        shown_ns = benchmark_of(shape) or shape.total_ns or 0
        if not math.isclose(floor.time_ns, shown_ns, rel_tol=_AS_SHOWN):
            return f"{duration(floor.time_ns)} of it at {times} the floor"
        is_one = floor.is_whole or (shape.analysis and shape.analysis.launch_count == 1)
        return f"{times} its floor" if is_one else f"{times} the floor of what was captured"
    busy = shape.outline.busy if shape.is_unread and shape.outline else None
    return f"{percent(busy)} busy" if busy else None


def _room(shape: ShapeResult, ranking_by: str | None) -> float:
    if floor := shape.floor:
        is_benchmark = shape.analysis and floor.time_ns == shape.analysis.benchmark_ns
        return distance(
            floor.time_ns, floor.ns + (CALL_NS if is_benchmark else LAUNCH_NS), ranking_by
        )
    if shape.is_unread and (outline := shape.outline) and outline.busy:
        return distance(outline.total_ns, outline.total_ns * outline.busy + LAUNCH_NS, ranking_by)
    return 0


def by_possible_gain(
    shapes: Sequence[ShapeResult], ranking_by: str | None, only_scored: int | None
) -> list[int]:
    """Returns the shapes' positions: those that failed, and then those with most to gain."""

    def room(position: int) -> tuple[bool, bool, float]:
        shape = shapes[position]
        counts = only_scored in (None, shape.index)
        is_broken = bool(shape.failure or shape.wrong)
        return counts, is_broken, _room(shape, ranking_by)

    return sorted(range(len(shapes)), key=room, reverse=True)
