"""What a leaderboard's evaluator lets a profiler see, judged from its source."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bot.probe.insertion import opens_range, without_comment_lines


class Gaps(NamedTuple):
    """Both are False where the source does not tell, so that the run is tried."""

    lacks_profile_mode: bool = False
    lacks_nvtx_range: bool = False


def _has_string(source: str, text: str) -> bool:
    return bool(re.search(f"[\"']{text}[\"']", source))


def judge_evaluator(files: Mapping[str, object], main: str | None) -> Gaps:
    sources = {
        name: without_comment_lines(text) for name, text in files.items() if isinstance(text, str)
    }
    evaluator, everything = sources.get(main or "", ""), "\n".join(sources.values())
    if _has_string(evaluator, "benchmark") and not _has_string(everything, "profile"):
        return Gaps(lacks_profile_mode=True, lacks_nvtx_range=not opens_range(everything))
    # The range's name may reach NVTX through a constant or a helper.
    may_open_range = "nvtx" in everything.lower() and _has_string(everything, "custom_kernel")
    has_range = may_open_range or opens_range(everything)
    return Gaps(lacks_nvtx_range="custom_kernel" in evaluator and not has_range)
