"""What all of a run's messages share: its name, its files, its buttons and the probe's offer."""

from dataclasses import replace
from pathlib import PurePosixPath

from bot.models.outcomes import Outcome, ShapeResult
from bot.models.runs import Request, Run
from bot.popcorn.boards import is_hosted
from bot.popcorn.source import safe_stem
from bot.render.messages.cards import Act, Attachment, Button, Card, Field, action, card
from bot.render.phrases import profiler_name
from bot.render.text import code, escape, joined, lines, one_line
from bot.units import byte_size, counted
from bot.wording import DISCORD, Words, for_own_capture

EXPIRED = "The files of this run are no longer kept. Its numbers are kept."
ONLY_OUTLINED = "The files of that run are no longer kept, and only the time of this shape is left."
RECOMPRESSED = "The zip is packed with LZMA to fit. Open it with 7-Zip or `python -m zipfile -e`."


_WHAT = (
    "The probe is Python that the bot adds to your file, for profiles only. It times each of your "
    "lines and points Nsight Compute at the slowest."
)
_TERMS = (
    "It runs your kernel several times, and Popcorn stores the file with it under your name. Your "
    "choice is remembered; `probe:False` changes it back."
)
PROBE_NOTES = [_WHAT, _TERMS]
PROBE_OFFER = (
    "**Use probe** times each line, from now on. It adds code that runs your kernel several times, "
    "and Popcorn stores that."
)


def safe_file_name(name: str) -> str:
    path = PurePosixPath(name)
    stem, suffix = safe_stem(path.stem) or "file", safe_stem(path.suffix[1:10])
    return f"{stem}.{suffix}" if suffix else stem


def file_name(run: Run, shape: ShapeResult | None, suffix: str, position: int = 0) -> str:
    stem = safe_stem(PurePosixPath(run.request.file_name).stem) or "kernel"
    which = "" if shape is None else f"-shape{position if shape.index is None else shape.index}"
    return f"{stem}-run{run.number}{which}{suffix}"


def source_name(run: Run) -> str:
    return file_name(
        run, None, f".{safe_stem(PurePosixPath(run.request.file_name).suffix[1:12]) or 'txt'}"
    )


def part_name(name: str, number: int) -> str:
    return f"{name}.{number:03}"


def part_text(name: str, number: int, count: int, *, recompressed: bool) -> str:
    text = f"{code(name)}, part {number} of {count}."
    if number > 1:
        return text
    joining = f"Join the parts with `cat {name}.0* > {name}`, or open the first in 7-Zip."
    return lines(f"{text} {joining}", RECOMPRESSED if recompressed else None)


def too_large_text(size: int) -> str:
    return f"The zip ({byte_size(size)}) is too large for Discord, even in parts. Capture less."


def arrived_text(shapes: int) -> str:
    return f"{counted(shapes, 'shape')} still arrived complete. See below."


def spares_text(count: int) -> str:
    return f"**Get file** has {counted(count, 'more zip')} that arrived complete but went unused."


def kind_of(request: Request) -> str:
    if request.kind == "analyze":
        return "analysis"
    if request.mode == "ranked":
        return "ranked run"
    profile = "Brev profile" if request.provider == "brev" else "profile"
    return request.mode or (f"probed {profile}" if request.probe else profile)


def title(run: Run, *details: str | None) -> str:
    subject = run.request.leaderboard or run.request.file_name
    return joined(f"Run #{run.number}", *(escape(x, 90) for x in (subject, *details) if x))


def device_of(outcome: Outcome, shape: ShapeResult) -> str | None:
    """Returns the one that really ran, which need not be the one that was asked for."""
    in_report = shape.analysis.device if shape.analysis else None
    is_timeline = shape.analysis and shape.analysis.timeline
    return (outcome.device or in_report) if is_timeline else (in_report or outcome.device)


def options_text(request: Request) -> str:
    options = request.capture_options()
    return ", ".join(f"{name}={one_line(value, 120)}" for name, value in options.items())


def provenance(run: Run, outcome: Outcome, shape: ShapeResult) -> str:
    request, analysis = run.request, shape.analysis
    return joined(
        request.file_name,
        profiler_name(analysis) if analysis else None,
        request.gpu and ("on Brev" if request.provider == "brev" else f"asked for {request.gpu}"),
        "with the probe" if request.probe or (analysis and analysis.probe) else None,
        options_text(request),
        outcome.fingerprint and f"fingerprint {outcome.fingerprint[:12]}",
    )


def repeat_buttons(run: Run) -> list[Button]:
    new = Button("New version", action(Act.NEW_VERSION, run.number))
    if run.request.kind == "analyze":
        return [new]
    return [new, Button("Run again", action(Act.RUN_AGAIN, run.number))]


def file_button(run: Run) -> Button:
    return Button("Get file", action(Act.SOURCE, run.number))


def can_offer(run: Run) -> bool:
    return run.request.can_probe and not run.request.probe


def words_for(run: Run) -> Words:
    """Returns the words for what the member can do about this run."""
    request, words = run.request, DISCORD
    if not request.gpu:
        words = for_own_capture(words)
    elif not is_hosted(request.gpu):
        words = replace(words, kernel="", launches="")
    if can_offer(run):
        words = replace(words, against_autotuning="The probe warms up first.")
    return words


def offer_field() -> Field:
    return "Use the probe to see the time of each line", lines(_WHAT, _TERMS)


def use_probe_button(run: Run) -> Button:
    return Button("Use probe", action(Act.USE_PROBE, run.number))


def show_button(run: Run) -> Button:
    return Button("See probed file", action(Act.SHOW_PROBE, run.number))


def probed_file_card(run: Run, content: bytes) -> Card:
    was = "was" if run.request.probe else "would be"
    text = (
        f"This is exactly what {was} sent with the probe. The probe comes after your last line, "
        f"and in "
        "front of one import if you use `load_inline`. Tests, benchmarks and ranked runs never "
        "include it."
    )
    return card(content=text).with_files(Attachment(file_name(run, None, "-probed.py"), content))
