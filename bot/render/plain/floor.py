"""Plain words about the distance to the floor."""

import math

from bot.analysis.models import Analysis, Floor, LaunchAnalysis
from bot.units import byte_size, duration, factor

_MEMORY, _ARITHMETIC = "memory traffic", "arithmetic"
# A launch that hardly moves or computes anything has a floor that says nothing.
_MEANINGFUL_NS = 100
# Below it, the precision may be only that of the instructions with which constants are loaded.
_MEANINGFUL_PART = 0.1
_AS_SHOWN = 0.001  # times are shown to three digits


def _distance(time_ns: float, floor_ns: float, needs: str) -> str:
    if floor_ns < _MEANINGFUL_NS:
        return f"though {needs} needs under {duration(_MEANINGFUL_NS)}"
    times = factor(max(time_ns, floor_ns), floor_ns)
    return f"{times} the {duration(floor_ns)} that {needs} needs"


def launch_distance(launch: LaunchAnalysis) -> str | None:
    """Returns what follows its time, such as "82× the 8.90 µs that its memory traffic needs"."""
    if not (launch.duration_ns and (floor := launch.floor)):
        return None
    needs = _MEMORY if floor.ns == floor.memory_ns else _ARITHMETIC
    return _distance(launch.duration_ns, floor.ns, f"its {needs}")


def call_distance(analysis: Analysis) -> str | None:
    if (floor := analysis.floor) is None:
        return None
    needs = _MEMORY if floor.by_memory else _ARITHMETIC
    is_one = floor.is_whole or analysis.launch_count == 1
    whose = "its" if is_one else "their"
    distance = _distance(floor.time_ns, floor.ns, f"{whose} {needs}")
    said = f"{duration(floor.time_ns)}, {distance}"
    said += " once the needless work is gone" if floor.is_lowered else ""
    return f"{said}." if is_one else f"The captured launches take {said}."


def repeats_call(analysis: Analysis, launch: LaunchAnalysis) -> bool:
    """Whether the launch's distance is the call's, as where it is the only one."""
    call, own = analysis.floor, launch.floor
    if not (call and own and launch.duration_ns) or call.is_lowered:
        return False
    pairs = (call.time_ns, launch.duration_ns), (call.ns, own.ns)
    is_one = call.is_whole or analysis.launch_count == 1
    return is_one and all(math.isclose(*pair, rel_tol=_AS_SHOWN) for pair in pairs)


def assumptions(floor: Floor) -> list[str]:
    moved = (
        "Its DRAM traffic" if floor.bytes is None else f"{byte_size(floor.bytes)} of DRAM traffic"
    )
    said = [f"{moved} takes {duration(floor.memory_ns)} at peak bandwidth."]
    if floor.arithmetic_ns is None:
        said.append("The file does not count its arithmetic.")
    elif floor.arithmetic_ns < _MEANINGFUL_PART * floor.memory_ns:
        said.append("Its arithmetic takes far less.")
    elif floor.precision:
        rate = "at the dense peak and the full clock"
        said.append(
            f"Its {floor.precision} arithmetic takes {duration(floor.arithmetic_ns)} {rate}."
        )
    return [
        *said,
        "The floor is the larger. It assumes these bytes and this arithmetic, and a launch that "
        "costs nothing, so only another algorithm gets under it.",
    ]
