"""Plain words about a launch and its capture, for Discord and the terminal alike."""

from collections.abc import Iterable

from bot.analysis.kinds import KINDS
from bot.analysis.models import Analysis, Basis, Finding, Glance, HotLine, Kernel, LaunchAnalysis
from bot.render.plain.text import joined
from bot.reports.models import Dimensions, Total
from bot.units import byte_size, counted, duration, percent, three_digits

_MOST_LINES = 4
NO_BENCHMARK = "under the profiler (not a benchmark time)"


def finding_title(finding: Finding) -> str:
    kind = KINDS.get(finding.kind)
    return kind.title if kind else finding.kind.replace("_", " ").capitalize()


def finding_heading(finding: Finding) -> str:
    """A limit's share is how busy its unit is, which its evidence says, and not a cost."""
    kind, cost = KINDS.get(finding.kind), None
    if finding.share and not (kind and kind.is_limit):
        cost = f"estimated saving {percent(finding.share)}"
    return joined(finding_title(finding), cost)


def line_place(line: HotLine) -> str:
    return f"{line.file}:{line.line}" if line.file else "SASS"


def _dimensions(sizes: Dimensions) -> str:
    shown = list(sizes)
    while len(shown) > 1 and shown[-1] == 1:
        shown.pop()
    return "×".join(map(str, shown))


def _occupancy_limit(glance: Glance) -> str | None:
    """Nothing limits a launch that can fill every warp slot."""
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
    """Such as "424 µs (77%) · 8 × 53.0 µs"."""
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
    """A library's kernel goes by what it does, and then by as much of its name as fits."""
    return joined(kernel.operation, kernel.short_name, by=": ")


def launch_place(launch: LaunchAnalysis, number: int, analysis: Analysis) -> str | None:
    """Which launches its figures are of. A summary has no order to number them by."""
    if any(each.averaged > 1 for each in analysis.launches):
        return f"average of {launch.averaged:,} launches" if launch.averaged > 1 else "one launch"
    count = analysis.launch_count
    return launch.spec or (f"launch {number + 1} of {count:,}" if count > 1 else None)


def finding_place(finding: Finding) -> str | None:
    """Such as "Lines 7, 14 and 15"."""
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
    """What the times of these captures are the sum of."""
    by_line = [bool(analysis.call_ns) for analysis in analyses if analysis]
    if not any(by_line):
        return Basis.LAUNCHES
    return Basis.LINES if all(by_line) else f"{Basis.LINES}, or else {Basis.LAUNCHES}"
