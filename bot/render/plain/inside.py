"""Plain words about what goes on inside a launch: its waits, loops, phases and instructions."""

from bot.analysis.models import Awaited, HotLoop, LaunchAnalysis, Role, Wait
from bot.render.plain.text import joined
from bot.units import duration, percent

WAITS_TITLE = "Who waits for whom"
_ROLES: dict[Role, str] = {
    "producer": "Producer",
    "mma": "MMA",
    "consumer": "Consumer",
    "epilogue": "Epilogue",
    "other": "Another role",
}
_AWAITED: dict[Awaited, str] = {
    "data": "data",
    "free_stage": "a free stage",
    "result": "the result",
    "epilogue": "the epilogue",
    "own_mma": "its own MMA",
    "turn": "its turn",
}
_NOTABLE = 0.05
_FED = {"tensor_bound": "the tensor cores stay", "dram_bound": "DRAM stays", "l2_bound": "L2 stays"}
# Loops stand in for single instructions where they hold this much of the time.
_IN_LOOPS = 0.3
_LEAST_GROUP = 0.03


def _wait(wait: Wait) -> str:
    return f"for {_AWAITED[wait.awaited]} {percent(wait.own_share)}"


def wait_lines(launch: LaunchAnalysis) -> list[str]:
    """One for each role."""
    rows = []
    for role, name in _ROLES.items():
        if own := [wait for wait in launch.waits if wait.role == role]:
            notable = own[:1] + [wait for wait in own[1:] if wait.own_share >= _NOTABLE]
            rows.append(f"{name} waits {', '.join(map(_wait, notable))}")
    return rows


def waits_note(launch: LaunchAnalysis) -> str | None:
    """MMAs are asynchronous, so a healthy pipeline's warps mostly wait too."""
    if not launch.waits:
        return None
    kinds = [finding.kind for finding in launch.findings]
    fed = _FED.get(kinds[0]) if kinds and "pipeline_starved" not in kinds else None
    harmless = fed and f"These waits cost little, as {fed} busy."
    return joined("Shares are of each role's own time.", harmless, by=" ")


def barrier_lines(launch: LaunchAnalysis) -> list[str]:
    return [
        f"{_ROLES[wait.role]} {_wait(wait)}, {percent(wait.share)} of all samples: "
        + ", ".join(f"`[{barrier}]`" for barrier in wait.barriers)
        for wait in launch.waits
    ]


def shows_loops(launch: LaunchAnalysis) -> bool:
    has_lines = any(line.file for line in launch.hot_lines)
    return not has_lines and sum(loop.share for loop in launch.loops) >= _IN_LOOPS


def loop_place(loop: HotLoop) -> str:
    return f"{loop.start:#06x}–{loop.end:#06x}"


def loop_figures(loop: HotLoop) -> str:
    trips = f"{loop.trips:,.0f} trips" if loop.trips >= 10 else f"{loop.trips:.2g} trips"
    return joined(trips, loop.stall)


def loop_opcodes(loop: HotLoop) -> str:
    return ", ".join(f"{name} {percent(share)}" for name, share in loop.opcodes.items())


def phase_lines(launch: LaunchAnalysis) -> list[str]:
    """A table with its heading."""
    if not launch.phases:
        return []
    rows = [("", "time", "SMs", "tens", "DRAM")]
    for phase in launch.phases:
        sms, tensor, dram = (
            "" if x is None else f"{x:.0%}" for x in (phase.sms, phase.tensor, phase.dram)
        )
        rows.append((phase.name.split()[0], duration(phase.duration_ns), sms, tensor, dram))
    return ["{:<8}{:>8}{:>6}{:>6}{:>6}".format(*row) for row in rows]


def mix_lines(launch: LaunchAnalysis) -> list[str]:
    total = sum(launch.mix.values())
    shares = ((group, executed / total) for group, executed in launch.mix.items())
    return [f"{group:<22}{share:>5.0%}" for group, share in shares if share >= _LEAST_GROUP]
