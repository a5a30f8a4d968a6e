"""What the member's own code printed, among the lines of the profiler, the probe and the build."""

import re
from itertools import groupby

from bot.popcorn.models import Output

# ncu writes this line bit by bit, so what a kernel prints can land inside it.
_PROGRESS = re.compile(r"==PROF== Profiling [^\n]*?: 0%|(?:\.{4}\d+%)+(?: - \d+ pass(?:es)?)?")
_NOT_THEIRS = re.compile(
    r"==(?:PROF|WARNING|ERROR)==|ninja: no work to do|\[\d+/\d+\] \S*(?:nvcc|hipcc|c\+\+|g\+\+) "
    r"|(?:WARNING|INFO|STAGE|ERROR):\d{4}-\d\d-\d\d [\d:]+ \d+:\d+ \w+\.cpp:"  # torch.profiler's
    r"|Using \S+ as PyTorch extensions root|Creating extension directory|Detected CUDA files"
    r"|Emitting ninja build file|(?:Building|Loading) extension module|Allowing ninja to set"
    r"|No modifications detected for re-loaded extension"
)
# A Python warning, with the line of source that follows it.
_WARNING = re.compile(r"(?m)^(\S+\.py):(\d{1,9}): \w*Warning: .*(?:\n(?:\S.*\n){0,3}?  \S.*)?")
_OWN_FILE = "submission.py"


def printed_by_member(output: Output | None, own_lines: int | None = None) -> list[str]:
    """Past `own_lines`, the submission is the probe. A line that repeats is given once."""

    def own_warning(found: re.Match[str]) -> str:
        is_own = found[1].endswith(_OWN_FILE) and int(found[2]) <= (own_lines or int(found[2]))
        return found[0] if is_own else ""

    if output is None:
        return []
    text = f"{_PROGRESS.sub('', output.stdout)}\n{_WARNING.sub(own_warning, output.stderr)}"
    rows = (row.rstrip() for row in text.splitlines())
    kept = groupby(row for row in rows if row and not _NOT_THEIRS.match(row))
    counted = ((row, len(list(repeats))) for row, repeats in kept)
    return [row if count == 1 else f"{row}  [{count} times]" for row, count in counted]
