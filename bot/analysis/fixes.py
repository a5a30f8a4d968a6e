"""What a rule proposes, and how that is put into words once it has been judged.

A text is a template over the fix's figures and the facts of `Situation`. It can be said only if
all that it names is known, and `{if_x}` names a condition. So a step that is already taken, that
does not fit the GPU, or that speaks of something that the file lacks, gives way to the next.
"""

import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from bot.analysis.models import Finding
from bot.analysis.origin import Language
from bot.analysis.time_model import Loads
from bot.reports.models import Instruction
from bot.units import byte_size, counted, duration, percent

if TYPE_CHECKING:
    from bot.analysis.patches.edits import Draft
    from bot.analysis.steps import Step

Texts = str | tuple[str, ...]
Figure = float | str | bool | None
# The tolerances that a task has to have: for operands of three digits, for fast math, and floats.
THREE_DIGITS, FAST_MATH, SINGLE_PRECISION = 5e-3, 1e-4, 1e-5

_COUNT_UNITS = ((1e9, " billion"), (1e6, " million"))
_LIBRARY = (
    "This kernel is a library's, so you can change only the call: try an equivalent one, "
    "or a kernel of your own."
)
# KernelGuard records these, and the organisers decide on them.
_RULED_ON = {"`torch.compile`": "`torch.compile`", "CUDA graph": "graphs"}


@dataclass(frozen=True)
class Remedy:
    """One way to make a kernel or a call faster. Its id is stored, and stands in the JSON."""

    id: str
    kind: str
    summary: str
    evidence: Texts  # each sentence that can be said is
    step: Texts  # the first that can be said is; with none, the fix is not shown
    triton: Texts = ()  # these take the place of `step`
    cutlass: Texts = ()
    library: Texts = ()  # without one, it is not the caller's to fix
    # What its saving rests on. A guess ranks it, and is never shown. A constant that was timed
    # holds only for the GPUs on which it was.
    basis: Literal["counters", "timed", "guess"] = "counters"
    needs: float | None = None  # the least tolerance with which the result is still right
    is_setting: bool = False  # its place is where the launch is set up, and not in the kernel
    is_tuning: bool = False  # likewise, but only in Triton, where its step is to change a setting
    patch: "Callable[[Step, int | None], Iterable[Draft]] | None" = None  # given the cause's line

    def steps(self, language: Language) -> Texts:
        if language == "library":
            return self.library or _LIBRARY
        return {"triton": self.triton, "cutlass": self.cutlass}.get(language) or self.step


@dataclass(frozen=True)
class Fix:
    """A remedy, with the evidence that it applies. Its times are of one launch, or of the call."""

    remedy: Remedy
    figures: Mapping[str, Figure]
    # What it removes: parts of the units' loads and of the warps' waiting, or else a known part
    # of the time.
    waste: Loads = field(default_factory=dict)
    waits: float = 0
    part: float | None = None
    at_most: float = 1
    floor_ns: float | None = None  # after it, where it removes work that the floor counts
    cause: Callable[[Instruction], float] | None = None  # each instruction's part in it


def _count(number: float) -> str:
    for scale, unit in _COUNT_UNITS:
        if number >= scale:
            return f"{number / scale:,.1f}{unit}"
    return f"{number:,.0f}"


class _Unknown(Exception):
    pass


class _Formatter(string.Formatter):
    """Formats `{x:%}`, `{x:ns}`, `{x:bytes}`, `{x:count}`, and `{x:one/many}` with its noun."""

    def __init__(self, figures: Mapping[str, Figure], facts: object) -> None:
        self._figures, self._facts = figures, facts

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Figure:
        name = str(key)
        value = self._figures[name] if name in self._figures else getattr(self._facts, name, None)
        if value is None or value is False:
            raise _Unknown
        return "" if value is True else value

    def format_field(self, value: Any, format_spec: str) -> str:
        units = {"%": percent, "ns": duration, "bytes": byte_size, "count": _count}
        if "/" in format_spec:
            return counted(round(value), *format_spec.split("/"))
        return units[format_spec](value) if format_spec in units else format(value, format_spec)

    def said(self, texts: Texts) -> list[str]:
        said = []
        for text in (texts,) if isinstance(texts, str) else texts:
            try:
                said.append(self.format(text))
            except _Unknown:
                continue
        return said


def is_allowed(remedy: Remedy, tolerance: float | None) -> bool:
    return tolerance is None or remedy.needs is None or tolerance >= remedy.needs


def _caveats(remedy: Remedy, step: str, tolerance: float | None) -> list[str]:
    said = []
    if remedy.needs and tolerance is None:
        said.append(f"The task's tolerance has to be {remedy.needs:.0e} or looser.")
    elif remedy.needs:
        said.append(f"The task's tolerance is {tolerance:.0e}, so test the change.")
    if ruled_on := [name for words, name in _RULED_ON.items() if words in step]:
        said.append(f"Check that the competition's rules allow {' and '.join(ruled_on)}.")
    return [text.replace("e-0", "e-") for text in said]


def in_words(
    fix: Fix, language: Language, facts: object = None, tolerance: float | None = None
) -> Finding | None:
    """Returns the finding without its saving and its place, or None if no step can be taken."""
    remedy, formatter = fix.remedy, _Formatter(fix.figures, facts)
    if not (steps := formatter.said(remedy.steps(language))):
        return None
    return Finding(
        kind=remedy.kind,
        fix=remedy.id,
        summary=formatter.format(remedy.summary),
        evidence=" ".join(formatter.said(remedy.evidence)),
        advice=" ".join([steps[0], *_caveats(remedy, steps[0], tolerance)]),
        figures={name: x for name, x in fix.figures.items() if type(x) in (int, float)},
        needs_tolerance=remedy.needs if tolerance is None else None,
    )
