"""Lays out one launch: its findings, where its time goes, and its three tables."""

from bot.analysis.models import Analysis, Awaited, HotLoop, LaunchAnalysis, Role, Wait
from bot.render.layout.call import finding_section
from bot.render.phrases import (
    NO_BENCHMARK,
    assumptions,
    glance_lines,
    kernel_label,
    launch_distance,
    launch_place,
    line_place,
    repeats_call,
)
from bot.render.sections import (
    Bold,
    Code,
    Depth,
    Entries,
    Entry,
    Grid,
    Join,
    Prose,
    Quote,
    Row,
    Section,
    Span,
)
from bot.render.tables import tables_of
from bot.render.text import joined
from bot.units import duration, percent

_ROLES: dict[Role, str] = {
    "producer": "Producer",
    "mma": "MMA",
    "consumer": "Consumer",
    "epilogue": "Epilogue",
    "other": "Another role",
}
_AWAITED: dict[Awaited, str] = {
    "data": "data",
    "free_stage": "a free stage",
    "result": "the result",
    "epilogue": "the epilogue",
    "own_mma": "its own MMA",
    "turn": "its turn",
}
_NOTABLE = 0.05
_FED = {"tensor_bound": "the tensor cores stay", "dram_bound": "DRAM stays", "l2_bound": "L2 stays"}
# Loops stand in for single instructions where they hold this much of the time.
_IN_LOOPS = 0.3
_LEAST_GROUP = 0.03


def launch_sections(analysis: Analysis, index: int, depth: Depth) -> list[Section]:
    """Lays out all but the tables, for a full page."""
    launch = analysis.launches[index]
    place = launch_place(launch, index, analysis)
    title: Span = (place or "launch 1 of 1").capitalize()
    if launch.spec:
        title = Join("Shape", Quote(place or ""), by=" ")
    about = [_time_row(analysis, launch), Prose(launch.verdict), *glance_lines(launch.glance)]
    sections = [Section(title, about), *own_findings(analysis, index, depth)]
    if launch.origin != "library":
        sections.append(_waits(launch, by_barrier=depth.cites))
    has_lines = any(line.file for line in launch.hot_lines)
    if not has_lines and sum(loop.share for loop in launch.loops) >= _IN_LOOPS:
        sections.append(_hot_loops(launch, launch.hot_lines_note))
    else:
        sections.append(_hot_lines(launch, depth))
    sections += [_phases(launch), _mix(launch)]
    if not analysis.floor or repeats_call(analysis, launch):
        sections.append(_floor(launch, None))
    return sections


def own_findings(analysis: Analysis, index: int, depth: Depth) -> list[Section]:
    """Lays out a launch's findings. Those of the only one may be the call's, and so be said."""
    is_repeat = analysis.workload and len(analysis.launches) == 1
    said = {finding.kind for finding in analysis.findings} if is_repeat else set()
    findings = analysis.launches[index].findings
    return [finding_section(x, depth) for x in findings if x.kind not in said]


def detail_sections(launch: LaunchAnalysis, depth: Depth) -> list[Section]:
    """Lays out the figures that a card leaves out, and in full what it cuts short."""
    distance = launch_distance(launch)
    return [
        Section("The launch", glance_lines(launch.glance)),
        _hot_lines(launch, depth),
        _floor(launch, distance and f"{duration(launch.duration_ns)}, {distance}."),
        _waits(launch, by_barrier=False),
        _phases(launch),
        _hot_loops(launch, None),
        _mix(launch),
        *table_sections(launch, depth),
    ]


def table_sections(launch: LaunchAnalysis, depth: Depth) -> list[Section]:
    average = f", average of {launch.averaged:,} launches" if launch.averaged > 1 else ""
    sections = []
    for table in tables_of(launch.tables, depth.table_rows):
        share = ", and share of stalls" if any(row.share for row in table.rows) else ""
        sections.append(
            Section(table.title, [Grid(table.cells())], f"{table.unit}{share}{average}")
        )
    return sections


def _time_row(analysis: Analysis, launch: LaunchAnalysis) -> Span:
    distance = None if analysis.floor else launch_distance(launch)  # a page has one floor
    time = Join(Join(Bold(duration(launch.duration_ns)), NO_BENCHMARK, by=" "), distance, by=", ")
    return Join(
        Code(kernel_label(launch), 70),
        "a library's kernel" if launch.origin == "library" else None,
        f"line {launch.line}" if launch.line else None,
        time if launch.duration_ns else "time not measured",
    )


def _floor(launch: LaunchAnalysis, distance: str | None) -> Section:
    rows: list[Row] = [Bold(distance), " ".join(assumptions(launch.floor))] if launch.floor else []
    return Section("The floor", rows)


def _waits(launch: LaunchAnalysis, *, by_barrier: bool) -> Section:
    def awaited(wait: Wait) -> str:
        return f"for {_AWAITED[wait.awaited]} {percent(wait.own_share)}"

    rows: list[Row] = []
    if by_barrier:
        for wait in launch.waits:
            barriers = ", ".join(f"`[{barrier}]`" for barrier in wait.barriers)
            share = f"{percent(wait.share)} of all samples"
            rows.append(Prose(f"{_ROLES[wait.role]} {awaited(wait)}, {share}: {barriers}", 300))
    else:
        for role, name in _ROLES.items():
            if own := [wait for wait in launch.waits if wait.role == role]:
                notable = own[:1] + [wait for wait in own[1:] if wait.own_share >= _NOTABLE]
                rows.append(f"{name} waits {', '.join(map(awaited, notable))}")
    # MMAs are asynchronous, so a healthy pipeline's warps mostly wait too.
    kinds = [finding.kind for finding in launch.findings]
    fed = _FED.get(kinds[0]) if kinds and "pipeline_starved" not in kinds else None
    harmless = fed and f"These waits cost little, as {fed} busy."
    note = joined("Shares are of each role's own time.", harmless, by=" ")
    return Section("Who waits for whom", rows and [*rows, note])


def _hot_lines(launch: LaunchAnalysis, depth: Depth) -> Section:
    entries = [
        Entry(
            [Code(line_place(line), 70), Bold(percent(line.share)), line.stall],
            [Code(line.text, 110) if line.text.strip() else None],
        )
        for line in launch.hot_lines
    ]
    note = launch.hot_lines_note
    if not launch.detailed and not depth.is_full:
        note = "The report is no longer kept, so this launch's lines cannot be read."
    return Section("Hot lines", [Entries(entries), note and Prose(note, 300)])


def loop_place(loop: HotLoop) -> str:
    return f"{loop.start:#06x}–{loop.end:#06x}"


def loop_figures(loop: HotLoop) -> str:
    trips = f"{loop.trips:,.0f} trips" if loop.trips >= 10 else f"{loop.trips:.2g} trips"
    return joined(trips, loop.stall)


def _hot_loops(launch: LaunchAnalysis, note: str | None) -> Section:
    entries = [
        Entry(
            [Code(loop_place(loop)), Bold(percent(loop.share)), loop_figures(loop)],
            [Quote(", ".join(f"{name} {percent(part)}" for name, part in loop.opcodes.items()))],
        )
        for loop in launch.loops
    ]
    return Section("Hot loops", [Entries(entries), note and Prose(note, 300)])


def _phases(launch: LaunchAnalysis) -> Section:
    cells = [
        [
            phase.name.split()[0],
            duration(phase.duration_ns),
            *("" if x is None else f"{x:.0%}" for x in (phase.sms, phase.tensor, phase.dram)),
        ]
        for phase in launch.phases
    ]
    heading = ["", "time", "SMs", "tens", "DRAM"]
    return Section("Phases", [Grid(cells and [heading, *cells], "right", gap=2)])


def _mix(launch: LaunchAnalysis) -> Section:
    mix = {} if launch.origin == "library" else launch.mix
    total = sum(mix.values())
    shares = {group: executed / total for group, executed in mix.items()}
    cells = [(group, f"{share:.0%}") for group, share in shares.items() if share >= _LEAST_GROUP]
    return Section("Instruction mix", [Grid(cells, "right", gap=2)])
