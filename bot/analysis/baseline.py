"""Which earlier capture a later one is held against, by one rule for every front end."""

from collections.abc import Sequence
from functools import lru_cache

from bot.analysis.models import Analysis
from bot.analysis.names import family_name
from bot.specs import same_spec

_DISTINCTIVE_CHARS = 300  # of a name, which can have thousands
_family = lru_cache(maxsize=4096)(family_name)


def obstacle(before: Analysis, after: Analysis) -> str | None:
    """Why the two are not of the same work, where that is known."""
    if (before.timeline is None) != (after.timeline is None):
        return "one is a timeline, and the other times each kernel alone under Nsight Compute"
    if {before.format, after.format} == {"rocprof", "torch-table"}:
        return "one is rocPROF's of the whole process, and the other torch.profiler's of a part"
    # Brev numbers the shapes by its own list, so the specs decide wherever both are known.
    shapes: tuple[object, object] = before.shape, after.shape
    if (old_spec := before.spec) and (new_spec := after.spec):
        shapes = (None, None) if same_spec(old_spec, new_spec) else (old_spec, new_spec)
    devices = before.device, after.device
    boards: tuple[str | None, str | None] = None, None
    if before.work and after.work:
        boards = before.work.leaderboard, after.work.leaderboard
        devices = devices if all(devices) else (before.work.gpu, after.work.gpu)
    for what, old, new in (
        ("they are of different leaderboards", *boards),
        ("they ran on different devices", *devices),
        ("their compute capabilities differ", before.compute_capability, after.compute_capability),
        ("they are of different shapes", *shapes),
        ("they have different kernel filters", before.kernel_filter, after.kernel_filter),
    ):
        if old is not None and new is not None and old != new:
            return f"{what} ({'none' if old == '' else old} and {'none' if new == '' else new})"
    return None


def is_baseline(earlier: Analysis, later: Analysis) -> bool:
    """Whether the bot may pair the two unasked: `earlier` is correct, and the same work."""
    if earlier.passed is False or not earlier.total_ns or obstacle(earlier, later):
        return False
    return bool(earlier.work and later.work) or _kernels(earlier) == _kernels(later)


def counterpart(later: Analysis, position: int, earlier: Sequence[Analysis]) -> Analysis:
    """Of reports that someone named, the one of the same shape or file name, or in the same place.

    Failing all those it is the first, so that the comparison can say what differs.
    """

    def name(analysis: Analysis) -> str:
        return (analysis.label or "").rpartition("/")[2]

    def resemblance(place: int) -> tuple[bool, ...]:
        other = earlier[place]
        return (
            obstacle(other, later) is None,
            bool(later.spec and other.spec and same_spec(later.spec, other.spec)),
            later.shape is not None and other.shape == later.shape,
            other.label == later.label,
            name(other) == name(later),
            place == position,
        )

    return earlier[max(range(len(earlier)), key=resemblance)]


def _kernels(analysis: Analysis) -> set[str]:
    return {_family(kernel.name[:_DISTINCTIVE_CHARS]) for kernel in analysis.kernels}
