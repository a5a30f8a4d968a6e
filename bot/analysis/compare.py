"""Picks a capture's baseline, and judges what changed between the two."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Literal

from bot.analysis.kinds import KINDS
from bot.analysis.models import (
    Analysis,
    Basis,
    Comparison,
    Finding,
    Kernel,
    KernelChange,
    MixChange,
    RowChange,
)
from bot.analysis.names import family_name, shorten
from bot.analysis.noise import UNSTEADY, judged
from bot.reports.models import Rows
from bot.specs import same_spec
from bot.units import counted, duration, factor

_DISTINCTIVE_CHARS = 300  # of a name, which can have thousands
_family = lru_cache(maxsize=4096)(family_name)

# Repeats of one launch under the profiler differ by up to 3%, and by a few tenths of a µs each.
_NOISE = 0.03
_NOISE_NS_PER_LAUNCH = 300
# A row has moved when it changed by so many points, or a warp state by so many cycles and a fifth.
_MOVED_POINTS = 3.0
_MOVED_CYCLES, _MOVED_PART = 0.5, 0.2
_MOVED_INSTRUCTIONS = 0.02  # of them all
_SIMILAR_NAME = 0.6
_MOST_MATCHED_BY_SIMILARITY = 30  # each is held against each
_MEANINGFUL_PART = 0.1  # a kernel with less of the time has no findings worth comparing
_LEFT_OUT = {
    Basis.LINES: "This GPU time leaves out idle time.",
    Basis.LAUNCHES: "This kernel time leaves out memcpys and idle time.",
}
Outcome = Literal["faster", "slower", "same", "unknown"]
Pairs = list[tuple[Kernel | None, Kernel | None]]


def obstacle(before: Analysis, after: Analysis) -> str | None:
    """Returns why the two are not of the same work, where that is known."""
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
    """Picks, of the reports that someone named, the one to compare `later` with.

    That is the one of the same shape or file name, or in the same place. Failing all those it is
    the first, so that the comparison can say what differs.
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


def compare(before: Analysis, after: Analysis, *, is_same_file: bool = False) -> Comparison:
    old, new, basis = _times(before, after)
    why = obstacle(before, after)
    if why or not old or not new:
        why = why or f"the {'later' if old else 'earlier'} one has no measured time"
        headline = f"The two cannot be compared: {why}."
        return Comparison(before_ns=old, after_ns=new, outcome="incomparable", headline=headline)

    pairs = _paired_kernels(before.kernels, after.kernels)
    leads, launches = _leads(before, after, pairs), max(before.launch_count, after.launch_count)
    if basis == Basis.LAUNCHES and leads and _are_repeats(before, after, *leads):
        old, new, basis, launches = _mean_ns(leads[0]), _mean_ns(leads[1]), Basis.ONE_LAUNCH, 1
    outcome: Outcome = "unknown"
    if flaw := _flaw(before, after, basis, leads):
        headline = f"No ratio can be given: {flaw}"
    else:
        is_same_file = is_same_file or _have_one_source(before, after)
        # Independent errors add as squares.
        noise = max(_NOISE, _NOISE_NS_PER_LAUNCH * launches**0.5 / min(old, new))
        if basis == Basis.BENCHMARKS:
            noise = after.benchmark_noise or noise
        outcome, headline = _judged(old, new, basis, noise, is_same_file)
    comparison = Comparison(
        before_ns=old,
        after_ns=new,
        outcome=outcome,
        headline=headline,
        basis=basis,
        caveats=[
            *(_launch_counts(*leads, basis) if leads else []),
            *_caveats(before, after, None if flaw else basis),
        ],
        kernels=_kernel_changes(pairs),
        findings_gone=_only_in(before, after, pairs),
        findings_new=_only_in(after, before, [(later, earlier) for earlier, later in pairs]),
    )
    if before.lead is not None and after.lead is not None and _same_lead(before, after, pairs):
        first, second = before.launches[before.lead].tables, after.launches[after.lead].tables
        comparison.rows = [
            *_moved("throughput", first.throughput, second.throughput),
            *_moved("pipes", first.pipes, second.pipes),
            *_moved("warp_state", first.warp_state, second.warp_state),
        ]
        comparison.mix = _mix_changes(
            before.launches[before.lead].mix, after.launches[after.lead].mix
        )
    return comparison


def _judged(
    old: float, new: float, basis: Basis, noise: float, is_same_file: bool
) -> tuple[Outcome, str]:
    times = f"{duration(old)} → {duration(new)}{' a launch' if basis == Basis.ONE_LAUNCH else ''}"
    verdict = judged(old, new, noise, is_same_file=is_same_file)
    if verdict == "unsteady":
        return "unknown", f"{times} for the same file. {UNSTEADY}"
    if verdict == "same file":
        return "same", f"{times} for the same file, so that is noise"
    if verdict == "noise":
        what = "" if basis == Basis.BENCHMARKS else " in GPU time"
        return "same", f"{times} ({new / old - 1:+.1%}), no change beyond noise{what}"
    return verdict, f"{times}, {factor(old, new)} {verdict}"


def _have_one_source(before: Analysis, after: Analysis) -> bool:
    old, new = (x.work and x.work.source_digest for x in (before, after))
    return old is not None and old == new


def _leads(before: Analysis, after: Analysis, pairs: Pairs) -> tuple[Kernel, Kernel] | None:
    """Returns the later capture's costliest kernel, after its partner or else the earlier lead."""
    if not (before.kernels and after.kernels):
        return None
    new = after.kernels[0]
    old = next((x for x, later in pairs if x and later is new), before.kernels[0])
    return (old, new) if old.total_ns and new.total_ns and old.launches and new.launches else None


def _mean_ns(kernel: Kernel) -> float:
    return (kernel.total_ns or 0) / kernel.launches


def _are_repeats(before: Analysis, after: Analysis, old: Kernel, new: Kernel) -> bool:
    # Someone's own program calls a kernel any number of times, so that its sum says nothing.
    if (before.is_one_call and after.is_one_call) or family_name(old.name) != family_name(new.name):
        return False
    return old.launches != new.launches or before.hit_launch_limit or after.hit_launch_limit


def _launch_counts(old: Kernel, new: Kernel, basis: Basis) -> Iterator[str]:
    if old.launches == new.launches and basis != Basis.ONE_LAUNCH:
        return
    earlier, later = (
        f"{counted(x.launches, 'launch', 'launches')} of {x.short_name} ({duration(_mean_ns(x))}"
        f"{' each' if x.launches > 1 else ''})"
        for x in (old, new)
    )
    yield f"The earlier capture has {earlier}, and the later {later}."


def _times(before: Analysis, after: Analysis) -> tuple[float | None, float | None, Basis]:
    """Returns the truest measure that both have."""
    if before.benchmark_ns and after.benchmark_ns and not before.kernel_filter:
        return before.benchmark_ns, after.benchmark_ns, Basis.BENCHMARKS
    if before.call_ns and after.call_ns:
        return before.call_ns, after.call_ns, Basis.LINES
    return before.total_ns, after.total_ns, Basis.LAUNCHES


def _same_lead(before: Analysis, after: Analysis, pairs: Pairs) -> bool:
    """Whether both lead with one kernel.

    Rows move only within one kernel. Where the earlier lead is gone, the later took its work.
    """
    old, new = (x.launches[x.lead or 0].name for x in (before, after))
    partners = [later for earlier, later in pairs if earlier and earlier.name == old]
    return all(partner is None or partner.name == new for partner in partners)


def _flaw(
    before: Analysis, after: Analysis, basis: Basis, leads: tuple[Kernel, Kernel] | None
) -> str | None:
    """Returns why the two times give no ratio, with the next step."""
    sides = ("later", after), ("earlier", before)
    for which, analysis in sides:
        if analysis.passed is False:
            return f"the {which} version gave a wrong result."
    if basis in (Basis.BENCHMARKS, Basis.LINES):
        return None
    for which, analysis in reversed(sides):
        if gap := _gap_in(analysis, is_summed=basis == Basis.LAUNCHES):
            return f"the {which} {gap}. Benchmark both to get a ratio."
    are_calls = before.is_one_call and after.is_one_call
    if (
        basis == Basis.LAUNCHES
        and not are_calls
        and leads
        and leads[0].launches != leads[1].launches
    ):
        return (
            "the two have different kernels and launch counts, and do not say how many launches "
            "make one call. Benchmark both to get a ratio."
        )
    return None


def _gap_in(analysis: Analysis, *, is_summed: bool) -> str | None:
    """Returns why the captured launches do not stand for all."""
    if analysis.autotuning:
        return "capture is of autotuning trials"
    if analysis.is_selection:
        return "capture has only some launches, and not both have line times"
    if analysis.is_partial:
        return "capture could be read only in part"
    if any(launch.duration_ns is None for launch in analysis.launches):
        return "capture has launches without a measured time"
    if is_summed and analysis.timeline and analysis.timeline.unlisted_ns:
        return "summary lacks some of its rows"
    if is_summed and analysis.hit_launch_limit:
        limit = counted(analysis.launch_limit or 0, "launch", "launches")
        return f"capture stopped at its limit of {limit}"
    return None


def _caveats(before: Analysis, after: Analysis, basis: Basis | None) -> Iterator[str]:
    if not (before.device and after.device):
        yield "A file does not name its device, so they may be from different GPUs."
    if bool(before.kernel_filter) != bool(after.kernel_filter):
        yield "Only one capture is known to have a kernel filter, so they may cover different work."
    if basis in _LEFT_OUT and not before.timeline:
        yield _LEFT_OUT[basis]


def _findings_of(analysis: Analysis, kernel: Kernel) -> list[Finding]:
    launches = (launch for launch in analysis.launches if launch.name == kernel.name)
    longest = max(launches, key=lambda launch: launch.duration_ns or 0, default=None)
    return longest.findings if longest else []


def _only_in(one: Analysis, other: Analysis, pairs: Pairs) -> list[Finding]:
    """Returns the findings that only `one` has: kernel by kernel, and then of the call.

    Nothing is said of what the other did not capture.
    """
    if one.autotuning or other.autotuning:
        return []
    found: dict[str, Finding] = {}
    is_whole = not other.lacks_launches
    for own, partner in pairs:
        if own is None or (own.total_ns or 0) < _MEANINGFUL_PART * (one.total_ns or 0):
            continue
        kept = {x.kind for x in _findings_of(other, partner)} if partner else set()
        if kept or (partner is None and is_whole):
            for finding in _findings_of(one, own):
                if finding.kind not in kept:
                    found.setdefault(
                        finding.kind, finding.model_copy(update={"kernel": own.short_name})
                    )
    if is_whole and other.workload:
        left = {finding.kind for finding in (*other.findings, *other.workload.costs)}
        can_see_idle = bool(other.benchmark_ns) or not one.benchmark_ns
        for finding in one.findings:
            kind = KINDS.get(finding.kind)
            if (
                kind
                and kind.is_of_call
                and (can_see_idle or not kind.is_idle)
                and kind.name not in left
            ):
                found[finding.kind] = finding
    return list(found.values())


def _moved(
    table: Literal["throughput", "pipes", "warp_state"], before: Rows | None, after: Rows | None
) -> list[RowChange]:
    changes = []
    for label, old in (before or {}).items():
        if old is None or (new := (after or {}).get(label)) is None:
            continue
        in_cycles = table == "warp_state"
        least = max(_MOVED_CYCLES, _MOVED_PART * max(old, new)) if in_cycles else _MOVED_POINTS
        if abs(new - old) >= least:
            changes.append(RowChange(table=table, label=label, before=old, after=new))
    return sorted(changes, key=lambda change: abs(change.after - change.before), reverse=True)


def _mix_changes(before: dict[str, int], after: dict[str, int]) -> list[MixChange]:
    if not (before and after):
        return []
    whole = MixChange(group="all", before=sum(before.values()), after=sum(after.values()))
    least = _MOVED_INSTRUCTIONS * max(whole.before, whole.after)
    groups = (
        MixChange(group=x, before=before.get(x, 0), after=after.get(x, 0)) for x in before | after
    )
    moved = [x for x in groups if abs(x.after - x.before) >= least]
    return [whole, *sorted(moved, key=lambda x: -abs(x.after - x.before))] if moved else []


class _Pairing:
    """Pairs kernels off, and keeps the rest in order of time."""

    def __init__(self, before: list[Kernel], after: list[Kernel]) -> None:
        self.old = {kernel.name: kernel for kernel in before}
        self.new = {kernel.name: kernel for kernel in after}
        self.pairs: Pairs = []

    def pair(self, old: str, new: str) -> None:
        self.pairs.append((self.old.pop(old), self.new.pop(new)))

    def by_key(self, key: Callable[[str], str]) -> None:
        candidates: dict[str, list[str]] = {}
        for name in reversed(self.new):
            candidates.setdefault(key(name), []).append(name)
        for name in list(self.old):
            if found := candidates.get(key(name)):
                self.pair(name, found.pop())

    def by_similarity(self, key: Callable[[str], str]) -> None:
        scores = [
            (difflib.SequenceMatcher(None, key(old), key(new)).ratio(), old, new)
            for old in list(self.old)[:_MOST_MATCHED_BY_SIMILARITY]
            for new in list(self.new)[:_MOST_MATCHED_BY_SIMILARITY]
        ]
        for score, old, new in sorted(scores, key=lambda entry: -entry[0]):
            if score >= _SIMILAR_NAME and old in self.old and new in self.new:
                self.pair(old, new)


def _paired_kernels(before: list[Kernel], after: list[Kernel]) -> Pairs:
    pairing = _Pairing(before, after)
    pairing.by_key(str)
    pairing.by_key(family_name)
    pairing.by_similarity(lambda name: family_name(name).replace("kernel", "")[-40:])
    if len(pairing.old) == len(pairing.new) == 1:  # one went and one came: it was renamed
        pairing.pair(*pairing.old, *pairing.new)
    pairs = pairing.pairs
    pairs += [(kernel, None) for kernel in pairing.old.values()]
    pairs += [(None, kernel) for kernel in pairing.new.values()]
    return pairs


def _kernel_changes(pairs: Pairs) -> list[KernelChange]:
    """Returns kernels by their short names, which tell apart those of both captures."""
    short = shorten(kernel.name for pair in pairs for kernel in pair if kernel)
    changes = [
        KernelChange(
            before_name=short[old.name] if old else None,
            after_name=short[new.name] if new else None,
            before_ns=old.total_ns if old else None,
            after_ns=new.total_ns if new else None,
            before_launches=old.launches if old else 0,
            after_launches=new.launches if new else 0,
        )
        for old, new in pairs
    ]
    return sorted(changes, key=lambda x: max(x.before_ns or 0, x.after_ns or 0), reverse=True)
