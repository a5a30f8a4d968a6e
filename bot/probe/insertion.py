"""Puts the probe into a member's file. No line of theirs moves, and at most one gains a prefix."""

import ast
import re
import warnings
from functools import cache
from importlib import resources

DEFAULT_LAUNCHES = 10
# It has to run before load_inline does, so it cannot stand at the end with the rest.
_LINE_INFO = (
    "import torch.utils.cpp_extension as _popcorn_cpp; "
    'getattr(_popcorn_cpp, "COMMON_NVCC_FLAGS", []).append("-lineinfo"); '
)
_HOOK = """

try:
    custom_kernel = _popcorn_probe(
        custom_kernel, entry_line={entry}, last_line={last}, launches={launches}, aim={aim}
    )
except Exception:
    pass  # the file then runs as it is
"""
_SIMPLE_STATEMENTS = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
_BINDING = re.compile(r"(?:def\s+)?custom_kernel\s*[(=:]|.*\bas\s+custom_kernel\b")

_RANGE = re.compile(
    r"(?:range\w{0,9}|annotate)\s*\(\s*(?:\w+\s*=\s*)?f?[\"']custom_kernel[\"']", re.IGNORECASE
)


@cache
def _probe_source() -> str:
    return (resources.files("bot.probe") / "source.py").read_text("utf-8")


def without_comment_lines(source: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", source)


def opens_range(source: str) -> bool:
    """Whether this Python opens the NVTX range that the runner's ncu captures."""
    return bool(_RANGE.search(without_comment_lines(source)))


def lines_of(source: str) -> list[str]:
    """Splits text into Python's lines: `splitlines` would also break at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", source)


def with_probe(source: str, *, launches: int | None = None, filtered: bool = False) -> str:
    """Returns the source with the probe in it.

    With a kernel filter the whole call is captured, as the kernel may be on any line.
    """
    lines = lines_of(source)
    bindings = [n for n, line in enumerate(lines, 1) if _BINDING.match(line.lstrip()[:300])]
    if number := _line_for_prefix(source, lines):
        lines[number - 1] = _LINE_INFO + lines[number - 1]
    hook = _HOOK.format(
        entry=max(bindings, default=len(lines)),
        last=len(lines),
        launches=launches or DEFAULT_LAUNCHES,
        aim=not filtered,
    )
    return f"{''.join(lines)}\n\n{_probe_source()}{hook}"


def _line_for_prefix(source: str, lines: list[str]) -> int | None:
    """Finds the latest place, since the file may set variables that cpp_extension reads."""
    if "cpp_extension" not in source:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # the runner's Python may be newer than the bot's, so it decides
    uses = [
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and "cpp_extension" in ast.unparse(node)
    ]
    starts = [
        node.lineno
        for node in tree.body
        if isinstance(node, _SIMPLE_STATEMENTS)
        and node.col_offset == 0
        and getattr(node, "module", None) != "__future__"
        and not (node.lineno > 1 and lines[node.lineno - 2].rstrip().endswith("\\"))
    ]
    in_time = [number for number in starts if number <= min(uses, default=0)]
    return max(in_time) if in_time else min(starts, default=None)
