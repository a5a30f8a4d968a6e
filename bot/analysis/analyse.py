"""Turns a report into all that is said about it, and about faults of the capture itself."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.analysis.counters import Counters
from bot.analysis.diagnosis import diagnosed
from bot.analysis.estimate import judged, whole_ns
from bot.analysis.floor import floor, glance, roofline
from bot.analysis.hot_lines import SourceMap, hot_lines, hot_loops, listing
from bot.analysis.kinds import KINDS
from bot.analysis.line_times import line_times
from bot.analysis.models import Analysis, Finding, Kernel, LaunchAnalysis
from bot.analysis.names import shorten
from bot.analysis.origin import language, operation
from bot.analysis.ranking import rank, without_symptoms
from bot.analysis.rules.table import LAUNCH_COSTS, LAUNCH_LIMITS
from bot.analysis.sass.mix import mix
from bot.analysis.source.python import MemberFile
from bot.analysis.steps import Call, Step
from bot.analysis.time_model import TimeModel
from bot.analysis.workload import workload
from bot.reports.models import Launch, Report, SourceFile, Total, lead_index
from bot.reports.ncu.metrics import TITLES, Metric
from bot.units import counted, listed

# The ncu section that records each table.
_SECTIONS = {
    "throughput": "SpeedOfLight",
    "pipes": "ComputeWorkloadAnalysis",
    "warp_state": "WarpStateStats",
}
# Launches are alike if the longest is within this factor of their average, and this jitter.
_ALIKE, _JITTER_NS = 1.2, 500

_NO_KERNELS = "The file holds no kernel launches."
_NO_INSTRUCTIONS = "Hot lines need the .ncu-rep itself. An export does not hold them."


def capture_warnings(report: Report) -> list[str]:
    return [
        *_several_shapes(report.launches),
        *_unmeasured(report.launches),
        *_missing_tables(report),
        *_locked_clock(report),
    ]


def doubt_of_average(launch: Launch) -> str | None:
    """Returns why its counters support no finding.

    The average of unlike launches is none of them.
    """
    if launch.averaged == 1:
        return None
    if not launch.duration_ns or not launch.longest_ns:
        return "Without their times, these launches' average does not tell what limits them."
    if launch.longest_ns <= _ALIKE * launch.duration_ns + _JITTER_NS:
        return None
    return (
        f"These launches differ too much for their average to tell what limits them: the longest "
        f"takes {launch.longest_ns / launch.duration_ns:.1f}× as long. Print the report without "
        "--print-summary."
    )


def _several_shapes(launches: list[Launch]) -> Iterator[str]:
    if (count := len({launch.spec for launch in launches})) > 1:
        yield (
            f"The text holds {count} profiles, each from a different call, so there are no "
            f"findings for a "
            "whole call. Each launch names its shape."
        )


def _has_nan_table(launch: Launch) -> bool:
    return any(rows and set(rows.values()) == {None} for _, rows in launch.tables)


def _unmeasured(launches: list[Launch]) -> Iterator[str]:
    def which(count: int) -> str:
        every = counted(len(launches), "launch", "launches")
        return "The launch" if len(launches) == 1 else f"{count} of {every}"

    failed = list(filter(_has_nan_table, launches))
    if untimed := sum(not launch.duration_ns for launch in failed):
        yield (
            f"{which(untimed)} could not be measured (NaN), which usually means that the kernel "
            "failed. Run it under compute-sanitizer."
        )
    if timed := len(failed) - untimed:
        yield (
            f"{which(timed)} ran and got a time, but the profiler failed to collect counters "
            "(NaN). That is no fault of the kernel. Profile it again."
        )


def _missing_tables(report: Report) -> Iterator[str]:
    launches = report.launches
    missing = [key for key in TITLES if not any(getattr(x.tables, key) for x in launches)]
    if launches and missing:
        titles = listed([TITLES[key] for key in missing])
        sections = " ".join(f"--section {_SECTIONS[key]}" for key in missing)
        noun = "tables" if len(missing) > 1 else "table"
        export = "" if report.format == "ncu-rep" else ", and export with --print-details all"
        yield (
            f"The file has no {titles} {noun}. Profile with ncu --set full (or {sections}){export}."
        )


def _locked_clock(report: Report) -> Iterator[str]:
    """Warns of a locked clock. The longest launch tells, as a short one measures it badly."""
    if not (longest := max(report.launches, key=lambda x: x.duration_ns or 0, default=None)):
        return
    counters = Counters(longest, leaves_clocks=report.leaves_clocks)
    if (part := counters.clock_part) < 1:
        yield (
            f"The SM clock was {counters[Metric.CLOCK] / 1e9:.2f} of this GPU's "
            f"{counters[Metric.DEVICE_KHZ] / 1e6:.2f} GHz, as ncu locks it without --clock-control "
            f"none. Times are up to {1 / part:.1f}× too long. The floor and the savings are for "
            "the full clock."
        )


def analyse(report: Report, upload: SourceFile | None = None) -> Analysis:
    totals = report.timeline.kernels if report.timeline else _totals(report.launches)
    short = shorten([*(total.name for total in totals), *(x.name for x in report.launches)])
    upload = upload or report.submission
    reading = _Reading(
        report, SourceMap(report.sources, MemberFile(upload) if upload else None), short
    )
    replays = report.timeline.graph_replays if report.timeline else None
    timed = [*totals, replays] if replays else totals
    steps = list(map(reading.step, report.launches))
    operations = {step.launch.name: step.operation for step in steps}
    analysis = Analysis(
        format=report.format,
        kernels=[
            Kernel(
                **dict(total), short_name=short[total.name], operation=operations.get(total.name)
            )
            for total in totals
        ],
        launches=[_launch(report, step) for step in steps],
        lead=lead_index(report.launches),
        total_ns=_sum([total.total_ns for total in timed]),
        timeline=report.timeline,
        device=report.device or next((x.device for x in report.launches if x.device), None),
        compute_capability=next(
            filter(None, (x.compute_capability for x in report.launches)), None
        ),
        profiler=report.profiler,
        profiler_version=report.profiler_version,
        launch_limit=report.launch_limit,
        kernel_filter=report.kernel_filter,
        shape=report.shape,
        label=report.label,
        passed=report.passed,
        spec=report.spec,
        autotuning=any(launch.repeats < 1 for launch in report.launches),
        work=report.work,
        is_one_call=report.is_one_call or bool(report.work or report.probe),
        is_partial=report.is_partial,
        warnings=[*report.warnings, *capture_warnings(report)]
        if timed
        else report.warnings or [_NO_KERNELS],
    )
    if report.probe:
        labels = {x.name: x.operation or x.short_name for x in analysis.launches}
        lines, probe = line_times(report, report.probe, labels)
        analysis = analysis.with_(lines=lines, probe=probe)
    if analysis.has_several_shapes:
        return analysis.with_(total_ns=None)
    if analysis.lead is None:
        return diagnosed(analysis, None)
    lead = steps[analysis.lead]
    in_call = [reading.in_call(step, lead) for step in steps if step.launch.repeats]
    call = Call(analysis, in_call, lead, lead.file, report.probe.sequence if report.probe else [])
    return diagnosed(analysis.with_(workload=workload(call, report.probe)), None)


class _Reading:
    def __init__(self, report: Report, sources: SourceMap, short_names: Mapping[str, str]) -> None:
        self._report, self._sources, self._short_names = report, sources, short_names
        launches, limit = report.launches, report.launch_limit
        # Without the source, only the leading launch, whose instructions are always read, can
        # tell its language.
        lead = launches[lead_index(launches) or 0] if launches else None
        named = {x.name: x.model_copy(update={"instructions": None}) for x in launches}
        named |= {lead.name: lead} if lead else {}
        self._languages = {name: language(x, sources.upload) for name, x in named.items()}
        is_cut = report.kernel_filter or report.is_partial or limit == 1
        self._is_alone = not is_cut and sum(x.repeats * x.averaged for x in launches) == 1

    def step(self, launch: Launch) -> Step:
        """Returns the launch with its own findings."""
        report, written_in = self._report, self._languages[launch.name]
        if doubt_of_average(launch):
            launch = launch.model_copy(update={"metrics": {}})
        counters = Counters(launch, leaves_clocks=report.leaves_clocks)
        step = Step(
            launch,
            counters,
            TimeModel(counters),
            floor(counters),
            written_in,
            self._short_names[launch.name],
            operation(launch.name) if written_in == "library" else None,
            self._sources,
            report.work,
            self._is_alone,
        )
        if step.time.is_measured:
            costs, limits = judged(step, LAUNCH_COSTS), judged(step, LAUNCH_LIMITS)[:1]
            step.judged = [*costs, *limits]
            costs = without_symptoms(costs, whole_ns(step))
            step.findings = rank(costs, next(iter(limits), None), whole_ns(step))
        return step

    def in_call(self, step: Step, lead: Step) -> Step:
        """Returns it as the call counts it, which is the same however much of it was read.

        Only the leading launch is always read in full. It speaks for its repeats.
        """
        launch, first = step.launch, lead.launch
        if step is lead:
            return step
        times = sorted([launch.duration_ns or 0, first.duration_ns or 0])
        is_repeat = (launch.name, launch.grid, launch.block) == (
            first.name,
            first.grid,
            first.block,
        )
        if is_repeat and first.instructions and times[1] <= _ALIKE * times[0]:
            scale = whole_ns(step) / whole_ns(lead)
            found = [x.with_(saved_ns=(x.saved_ns or 0) * scale) for x in lead.judged]
            return replace(lead, launch=launch, judged=found)
        if launch.instructions is None:
            return step
        return self.step(launch.model_copy(update={"instructions": None}))


def _sum(times: list[float | None]) -> float | None:
    measured = [time for time in times if time is not None]
    return sum(measured) if measured else None


def _totals(launches: list[Launch]) -> list[Total]:
    by_name: defaultdict[str, list[Launch]] = defaultdict(list)
    for launch in launches:
        by_name[launch.name].append(launch)
    totals = [
        Total(
            name=name,
            launches=sum(x.averaged for x in each),
            total_ns=_sum([x.duration_ns and x.duration_ns * x.averaged for x in each]),
            longest_ns=max(
                filter(None, (x.longest_ns or x.duration_ns for x in each)), default=None
            ),
        )
        for name, each in by_name.items()
    ]
    return sorted(totals, key=lambda total: total.total_ns or 0, reverse=True)


def _as_shown(finding: Finding) -> Finding:
    """Returns it as a launch's, where a limit's share is how busy its unit is."""
    is_limit = KINDS[finding.kind].is_limit
    return finding.with_(
        saved_ns=None, share=finding.figures.get("busy") if is_limit else finding.share
    )


def _verdict(step: Step) -> str:
    if not step.time.is_measured:
        return "Too little was measured to say what limits this launch."
    return f"{step.findings[0].summary}." if step.findings else "No single limit stands out."


def _launch(report: Report, step: Step) -> LaunchAnalysis:
    launch, counters = step.launch, step.counters
    analysis = LaunchAnalysis(
        name=launch.name,
        short_name=step.short_name,
        duration_ns=launch.duration_ns,
        tables=launch.tables,
        verdict=doubt_of_average(launch) or _verdict(step),
        findings=list(map(_as_shown, step.findings)),
        glance=glance(launch),
        roofline=roofline(counters),
        rules=launch.rules,
        line=launch.line,
        origin="library" if step.language == "library" else "own",
        operation=step.operation,
        floor_ns=step.floor and step.floor.ns,
        floor=step.floor,
        waits=counters.pipeline.summary(),
        mix=mix(launch),
        phases=counters.phases,
        activity=launch.activity,
        averaged=launch.averaged,
        spec=launch.spec,
    )
    if step.language == "library":
        return analysis  # its instructions are not the member's to change
    if launch.instructions is not None:
        analysis.hot_lines, analysis.hot_lines_note = hot_lines(counters, step.sources)
        analysis.loops = hot_loops(counters.pipeline)
        analysis.listing = listing(counters, step.sources, analysis.loops)
    elif report.format == "ncu-rep":
        analysis.detailed = False
    else:
        analysis.hot_lines_note = _NO_INSTRUCTIONS
    return analysis
