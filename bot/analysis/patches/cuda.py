"""Edits within a CUDA kernel's own lines, in a .cu file or in a string of load_inline."""

import re
from collections.abc import Iterator

from bot.analysis.fixes import FAST_MATH
from bot.analysis.models import Edit
from bot.analysis.patches.edits import Draft
from bot.analysis.situation import DOUBLE_LITERAL
from bot.analysis.source.python import MemberFile
from bot.analysis.steps import Step
from bot.analysis.time_model import Unit
from bot.reports.ncu.metrics import Metric

_SHARED_ROWS = re.compile(r"__shared__\s+[\w:]+\s+(\w+)\s*\[[^][]+\]\[([^][]+)\]\s*;")
_EXACT_FUNCTIONS = re.compile(r"(?<![\w:.])(?=(?:exp|log|log2|sin|cos|pow)f\()")
_FULL_PIPE = 0.6
_BLOCK_SIZE = re.compile(r"<<< *\w+ *, *(\w+) *[,>]")
_FIXED_SIZE = re.compile(r"__launch_bounds__|__shared__[^;]*\[[^]]")
_MOST_THREADS, _REGISTERS = 1024, 65536  # of a block
_POINTER = re.compile(r"(?<=[(,])\s*(?:const\s+)?[\w:]+(?:\s+const)?\s*\*(?=\s*\w+\s*[,)])")


def _matches(
    step: Step, pattern: re.Pattern[str], end: int | None = None
) -> list[tuple[Edit, re.Match[str]]]:
    """Returns each match in the kernel, with an edit that inserts nothing yet after it."""
    if step.language != "cuda" or not (step.file and step.code):
        return []
    code, found = step.file.code, []
    start = code.find(step.code)
    body_end = re.search(r"(?m)^\}", step.code)
    for match in pattern.finditer(
        code, start, start + (end or (body_end.end() if body_end else 0))
    ):
        line, column = (
            code.count("\n", 0, match.end()) + 1,
            match.end() - code.rfind("\n", 0, match.end()) - 1,
        )
        found.append((Edit(line=line, start=column, end=column, text=""), match))
    return found


def _inserting(
    step: Step, pattern: re.Pattern[str], text: str, end: int | None = None
) -> list[Edit]:
    return [edit.model_copy(update={"text": text}) for edit, _ in _matches(step, pattern, end)]


def pad_rows(step: Step, line: int | None) -> Iterator[Draft]:
    cause = step.file.line(line) if step.file and line else ""
    for edit, array in _matches(step, _SHARED_ROWS):
        name, row = array[1], array[2]
        # Any use but `a[i][j]`, and any address of one, depends on the rows' length.
        uses = re.findall(rf"(&\s*\(?)?\b{name}\b(\[(?:[^][]|\[[^][]*\])*\]\[)?", step.code)
        is_indexed = all(both and not address for address, both in uses)
        if is_indexed and re.fullmatch(r"[\w *{}]+", row) and re.search(rf"\b{name}\[", cause):
            place = edit.start - (array.end() - array.end(2))
            padding = Edit(line=edit.line, start=place, end=place, text=" + 1")
            yield Draft(f"Pads each row of `{name}` by one element.", [padding])


def float_literals(step: Step, _: int | None) -> Iterator[Draft]:
    if not re.search(r'\bdouble\b|"', step.code.partition("\n}")[0]):
        yield Draft(
            "Adds an f suffix to the kernel's double literals.",
            _inserting(step, DOUBLE_LITERAL, "f"),
        )


def may_use_intrinsics(step: Step) -> bool:
    """They run on the special-function pipe too, so they save nothing once that is the limit."""
    is_exact = bool(step.file and "use_fast_math" not in step.file.code)
    has_room = step.time.busy[Unit.SPECIAL] < _FULL_PIPE
    return is_exact and has_room and (step.tolerance or 1) >= FAST_MATH


def fast_intrinsics(step: Step, _: int | None) -> Iterator[Draft]:
    if may_use_intrinsics(step):
        assumes = None if step.tolerance else "The task's tolerance has to be 1e-4 or looser."
        yield Draft("Calls the fast intrinsics.", _inserting(step, _EXACT_FUNCTIONS, "__"), assumes)


def restrict(step: Step, line: int | None) -> Iterator[Draft]:
    """Lets the compiler issue a loop's loads before the stores of its earlier turns."""
    arguments, _, body = step.code.partition("{")
    if "__restrict" not in arguments and "const" in arguments and re.search(r"\bfor\b", body):
        edits = _inserting(step, _POINTER, " __restrict__ ", len(arguments))
        lines = step.file.lines if step.file else []
        spaced = [
            x.model_copy(update={"text": x.text.rstrip()})
            if lines[x.line - 1][x.end :].startswith(" ")
            else x
            for x in edits
        ]
        yield Draft(
            "Marks the kernel's pointers `__restrict__`.",
            spaced,
            "No two of the pointers may point into the same tensor.",
        )


def more_threads(step: Step, line: int | None) -> Iterator[Draft]:
    """For a kernel whose loops step by the block's size. `line` launches it."""
    launch = step.file and line and _BLOCK_SIZE.search(step.file.lines[line - 1])
    # A shared array of a fixed length may have room for only so many warps.
    if not (step.file and line and launch) or _FIXED_SIZE.search(step.code):
        return
    now, registers = step.counters[Metric.BLOCK_THREADS], step.counters[Metric.REGISTERS]
    new = _MOST_THREADS if registers * _MOST_THREADS <= _REGISTERS else _MOST_THREADS // 2
    place: tuple[int, tuple[int, int]] | None = (line, launch.span(1))
    if not launch[1].isdigit():
        place = _only_value(step.file, launch[1], line, f"{now:.0f}")
    if place and registers * new <= _REGISTERS:
        edit = Edit(line=place[0], start=place[1][0], end=place[1][1], text=str(new))
        yield Draft(f"Launches blocks of {new:,} threads instead of {now:.0f}.", [edit])


def _only_value(
    file: MemberFile, name: str, line: int, value: str
) -> tuple[int, tuple[int, int]] | None:
    """Returns where a function sets this name, if it has no other launch and no other value."""
    start = max((x for x in file.numbers_of(r"^\S") if x < line), default=line)
    end = min((x for x in file.numbers_of(r"^\S") if x > line), default=line)
    body, sets = "\n".join(file.lines[start:end]), rf"\b{name} *= *({value})(?= *[;,])"
    if body.count("<<<") != 1 or len(re.findall(rf"\b{name} *[-+*/]?=(?!=)", body)) != 1:
        return None
    found = ((n + 1, re.search(sets, file.lines[n])) for n in range(start, end))
    return next(((n, match.span(1)) for n, match in found if match), None)
