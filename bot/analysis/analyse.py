"""From a report to everything that is said about it."""

from collections import defaultdict

from bot.analysis.call.diagnosis import diagnosed
from bot.analysis.call.line_times import line_times
from bot.analysis.call.steps import Call, Step
from bot.analysis.call.workload import workload
from bot.analysis.capture import capture_warnings, doubt_of_average
from bot.analysis.launch.advice import advise
from bot.analysis.launch.code.hot_loops import hot_loops
from bot.analysis.launch.code.mix import mix
from bot.analysis.launch.counters import Counters
from bot.analysis.launch.diagnosis import diagnose, launch_floor
from bot.analysis.launch.glance import glance, roofline
from bot.analysis.launch.hot_lines import hot_lines
from bot.analysis.launch.listing import listing
from bot.analysis.launch.operations import operation
from bot.analysis.launch.origin import Language, language
from bot.analysis.launch.source_map import SourceMap
from bot.analysis.models import Analysis, Kernel, LaunchAnalysis
from bot.analysis.names import shorten
from bot.reports.models import Launch, Report, SourceFile, Total, lead_index

_NO_KERNELS = "The file holds no kernel launches."
_NO_INSTRUCTIONS = "Hot lines need the .ncu-rep itself. An export does not hold them."


def analyse(report: Report, upload: SourceFile | None = None) -> Analysis:
    totals = report.timeline.kernels if report.timeline else _totals(report.launches)
    short = shorten([*(total.name for total in totals), *(x.name for x in report.launches)])
    upload = upload or report.submission
    sources = SourceMap(report.sources, upload)
    replays = report.timeline.graph_replays if report.timeline else None
    timed = [*totals, replays] if replays else totals
    # Without the source, only a launch whose instructions were read tells its language.
    by_name = {x.name: x for x in sorted(report.launches, key=lambda x: bool(x.instructions))}
    languages = {name: language(launch, upload) for name, launch in by_name.items()}
    operations = {name: operation(name) for name, x in languages.items() if x == "library"}
    analysis = Analysis(
        format=report.format,
        kernels=[
            Kernel(
                **dict(total), short_name=short[total.name], operation=operations.get(total.name)
            )
            for total in totals
        ],
        launches=[
            _launch(report, x, short[x.name], sources, languages[x.name], operations.get(x.name))
            for x in report.launches
        ],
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
    steps = [
        Step(launch, analysed, languages[launch.name], upload, report.leaves_clocks)
        for launch, analysed in zip(report.launches, analysis.launches, strict=True)
        if launch.repeats
    ]
    sequence = report.probe.sequence if report.probe else []
    work = workload(Call(analysis, steps, upload, sequence))
    return diagnosed(analysis.with_(workload=work), None)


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


def _launch(
    report: Report,
    launch: Launch,
    short_name: str,
    sources: SourceMap,
    written_in: Language,
    does: str | None,
) -> LaunchAnalysis:
    doubt = doubt_of_average(launch)
    if doubt:
        launch = launch.model_copy(update={"metrics": {}})
    counters = Counters(launch, leaves_clocks=report.leaves_clocks)
    verdict, findings = diagnose(counters, is_library=written_in == "library")
    floor = launch_floor(counters, findings)
    analysis = LaunchAnalysis(
        name=launch.name,
        short_name=short_name,
        duration_ns=launch.duration_ns,
        tables=launch.tables,
        verdict=doubt or verdict,
        findings=[advise(finding, counters, written_in) for finding in findings],
        glance=glance(launch),
        roofline=roofline(counters),
        rules=launch.rules,
        line=launch.line,
        origin="library" if written_in == "library" else "own",
        operation=does,
        floor_ns=floor and floor.ns,
        floor=floor,
        waits=counters.pipeline.summary(),
        mix=mix(launch),
        phases=counters.phases,
        activity=launch.activity,
        averaged=launch.averaged,
        spec=launch.spec,
    )
    if written_in == "library":
        return analysis  # its instructions are not the member's to change
    if launch.instructions is not None:
        analysis.hot_lines, analysis.hot_lines_note = hot_lines(counters, sources)
        analysis.loops = hot_loops(counters.pipeline)
        analysis.listing = listing(counters, sources, analysis.loops)
    elif report.format == "ncu-rep":
        analysis.detailed = False
    else:
        analysis.hot_lines_note = _NO_INSTRUCTIONS
    return analysis
