"""One Markdown file about a profile, for a person or a coding agent."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from bot.analysis.models import Analysis, Comparison, HotLine, LaunchAnalysis
from bot.analysis.source.python import MemberFile
from bot.popcorn.boards import Board
from bot.render.emitters import as_markdown, fenced
from bot.render.layout.call import line_figures
from bot.render.layout.launch import loop_figures, loop_place
from bot.render.layout.run import call_page, launch_page
from bot.render.phrases import NO_BENCHMARK, kernel_label, line_place, profiler_name, score_rule
from bot.render.sections import BRIEF
from bot.render.text import code, joined, one_line, printable
from bot.reports.models import SourceFile
from bot.specs import without_seed
from bot.units import clip, percent
from bot.wording import REPORT_COMMAND, Words

MOST_BYTES = 39_000
_TASK_CHARACTERS, _LINE_CHARACTERS, _KERNELS = 2500, 160, 12
_MOST_SHAPES = 30
_SASS_BYTES, _FENCE_BYTES = 12_000, 400
_CONTEXTS = (40, 12, 4, 1, 0)  # lines around each measured one, where the whole file is too long


def brief(
    analysis: Analysis,
    *,
    source: SourceFile | None = None,
    task: str | None = None,
    board: Board | None = None,
    wrong: str | None = None,
    description: str | None = None,
    comparison: Comparison | None = None,
    launch: int | None = None,
    words: Words = REPORT_COMMAND,
) -> str:
    """Writes the brief, by default of the launch that leads.

    `task` names the leaderboard, and `wrong` is the evaluator's message.
    """
    index = analysis.lead if launch is None else launch
    shown = None if index is None else analysis.launches[index]
    call = map(as_markdown, call_page(analysis, words, BRIEF))
    opening = _fitted(
        [
            *_heading(analysis, task, description),
            _change(comparison) if comparison else "",
            f"## The evaluator's message\n\n{fenced(clip(wrong, 1500).splitlines())}"
            if wrong
            else "",
            *_rules(analysis, board, source),
            "## Verdict",
            *call,
            *_patch(analysis),
        ],
        MOST_BYTES * 2 // 5,
    )
    about = []
    if shown and index is not None:
        sections = map(as_markdown, launch_page(analysis, index, BRIEF))
        about = _fitted([f"## The launch: {code(kernel_label(shown))}", *sections], MOST_BYTES // 4)
    sass = _fitted(_sass(shown), _SASS_BYTES) if shown else []
    room = MOST_BYTES - _size([*opening, *about, *sass])
    return (
        printable("\n\n".join([*opening, *_source(analysis, shown, source, room), *about, *sass]))
        + "\n"
    )


def _size(paragraphs: Iterable[str]) -> int:
    return sum(len(text.encode(errors="replace")) + 2 for text in paragraphs)


def _fitted(paragraphs: Iterable[str], room: int) -> list[str]:
    """Keeps whole paragraphs, so that no fence is left open."""
    kept: list[str] = []
    for text in paragraphs:
        if text and _size([*kept, text]) <= room:
            kept.append(text)
    return kept


def _heading(analysis: Analysis, task: str | None, description: str | None) -> Iterator[str]:
    yield "# Profile brief"
    shape = joined(
        None if analysis.shape is None else str(analysis.shape),
        analysis.label and code(analysis.label),
        by=", ",
    )
    facts = {
        "Task": task and code(task),
        "Shape": shape,
        "GPU": analysis.device and code(analysis.device),
        "Profiler": f"{profiler_name(analysis)}. Times are {NO_BENCHMARK}.",
    }
    yield "\n".join(f"- {name}: {value}" for name, value in facts.items() if value)
    if description:
        yield fenced(clip(description.strip(), _TASK_CHARACTERS).splitlines())


def _change(comparison: Comparison) -> str:
    said = " ".join([f"{comparison.headline.rstrip('.')}.", *comparison.caveats])
    return f"## Against the baseline\n\n{one_line(said, 300)}"


def _rules(analysis: Analysis, board: Board | None, source: SourceFile | None) -> Iterator[str]:
    """Says what the next version has to meet, and how to try it."""
    if not (work := analysis.work):
        return
    tolerance = board.tolerance if board else work.tolerance
    rule = board and board.ranking_by and score_rule(board.ranking_by, len(board.shapes))
    rules = [
        tolerance and f"The result has to match the reference within a relative {tolerance:g}.",
        rule and f"The score is a benchmark's time: {rule}.",
        'Popcorn refuses a file that holds the letters "stream" anywhere, even in a comment.',
        "Each run counts toward an hourly limit. Submit as ranked only if the user asks.",
    ]
    yield "## The next version\n\n" + "\n".join(f"- {text}" for text in rules if text)
    target = {"--leaderboard": work.leaderboard, "--gpu": work.gpu}
    flags = [x for flag, value in target.items() if value for x in (flag, value)]
    command = shlex.join(["popcorn-bot", "submit", source.name if source else "FILE", *flags])
    yield fenced(f"{command} --mode {mode}" for mode in ("test", "benchmark"))
    if board and len(board.shapes) > 1:
        shapes = enumerate(board.shapes[:_MOST_SHAPES])
        listed = fenced(f"{n}: {clip(without_seed(spec), 120)}" for n, spec in shapes)
        yield f"The benchmark's shapes are:\n\n{listed}"


def _patch(analysis: Analysis) -> Iterator[str]:
    for patch in analysis.patches[:1]:
        said = joined(patch.says, patch.assumes, "It is untested.", by=" ")
        yield f"## A patch to try\n\n{said}\n\n{fenced(patch.diff.splitlines())}"


def _sass(launch: LaunchAnalysis) -> Iterator[str]:
    if not launch.listing:
        return
    yield "## SASS\n\nEach instruction has its share of the launch's samples, and its main stall."
    titles = [
        f"### Loop {loop_place(x)}: {percent(x.share)}, {loop_figures(x)}" for x in launch.loops
    ]
    for title, rows in zip(
        titles or ["### The hottest instructions"], launch.listing.sass, strict=False
    ):
        yield f"{title}\n\n{fenced(clip(row, _LINE_CHARACTERS // 2 + 15) for row in rows)}"


def _notes(analysis: Analysis, launch: LaunchAnalysis | None, name: str) -> dict[int, str]:
    """Returns, by line of the member's file, the probe's time, and the launch's samples."""
    notes = {line.line: f"GPU time {line_figures(line)}" for line in analysis.lines}
    for hot in _sampled(launch):
        if hot.file == name and hot.line:
            sampled = joined(f"{hot.share:.1%} of the launch", hot.stall, by=", ")
            notes[hot.line] = joined(notes.get(hot.line), sampled, by="; ")
    return notes


def _sampled(launch: LaunchAnalysis | None) -> list[HotLine]:
    return [] if launch is None else launch.listing.lines if launch.listing else launch.hot_lines


def _annotated(rows: Sequence[str], notes: dict[int, str], context: int | None) -> Iterator[str]:
    near = {n + step for n in notes for step in range(-(context or 0), (context or 0) + 1)}
    is_cut = False
    for number, row in enumerate(rows, 1):
        if context is None or number in near:
            note = f"   <-- {notes[number]}" if number in notes else ""
            yield f"{number:4} {clip(row.rstrip(), _LINE_CHARACTERS)}{note}".rstrip()
        elif not is_cut:
            yield "     ..."
        is_cut = context is not None and number not in near


def _source(
    analysis: Analysis, launch: LaunchAnalysis | None, source: SourceFile | None, room: int
) -> list[str]:
    elsewhere = [
        joined(line_place(hot), f"{hot.share:.1%}", hot.stall, hot.text, by="  ")
        for hot in _sampled(launch)
        if hot.file and not (source and hot.file == source.name)
    ]
    note = launch and launch.hot_lines_note
    rest = _fitted([fenced(elsewhere[: _KERNELS * 2]), note or ""], room // 3)
    heading = f"## Source: {code(source.name)}" if source else "## Source"
    if source is None:
        return [heading, *rest] if rest else []
    rows, notes = source.text.rstrip().split("\n"), _notes(analysis, launch, source.name)
    for context in (None, *(_CONTEXTS if notes else ())):
        whole = [heading, fenced(_annotated(rows, notes, context)), *rest]
        if _size(whole) <= room:
            return whole
    # With no line to show the surroundings of, it shows the kernel from its start.
    file = MemberFile(source)
    start = file.code.count("\n", 0, file.code.find(file.definition(launch.name) if launch else ""))
    numbered = list(_annotated(rows, notes, None))[start:]
    sizes = accumulate(_size([row]) for row in numbered)
    room -= _size([heading, *rest]) + _FENCE_BYTES
    fitting = [row for row, size in zip(numbered, sizes, strict=True) if size <= room]
    return [heading, fenced([*fitting, "     ..."]), *rest]
