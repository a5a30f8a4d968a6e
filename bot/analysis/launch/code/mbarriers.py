"""Finds the waits on mbarriers, which the profiler samples as if they were loads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.analysis.launch.code.flow import Flow, Loop, reached

CHECK, ARRIVE = "SYNCS.PHASECHK", "SYNCS.ARRIVE"
MBARRIER = "mbarrier"  # as a stall reason of its own
WAITING = ("long_scoreboard", "sleeping")
# A loop that only polls is short, even where it polls several barriers or counts to a timeout.
_MOST_POLLING_INSTRUCTIONS = 40
_WORK = ("UT", "UBLK", "LDG", "STG", "LDS", "STS", "LDTM", "HGMMA", "QGMMA", "IGMMA", "BAR", ARRIVE)
_ADDRESS = re.compile(r"\[([^]]*?)(?:\+URZ)?(?:\+(0x[0-9a-f]+))?\]")
# A copy, or a constant added to one register.
_MOVE = re.compile(r"(\w+), (?:U?PT, )*(U?R\d+)(?:, (0x[0-9a-f]+))?(?:, U?RZ)?")
_MOVES = ("UMOV", "MOV", "R2UR", "UIADD3", "IADD3", "VIADD")


@dataclass(frozen=True)
class BarrierWait:
    check: int  # the instruction that tests the barrier
    places: frozenset[int]  # those on which its samples fell
    samples: float
    entries: int  # how often a warp began it
    polling: frozenset[int]  # the loop that repeats the test, or else the test alone


def barrier_of(flow: Flow, place: int) -> str:
    """The address that an instruction uses, traced back to a base, such as "UR5+0x10"."""
    found = _ADDRESS.search(flow.sass[place].operands)
    if not found:
        return ""
    base, offset = found[1], int(found[2] or "0", 16)
    for sass in reversed(flow.sass[:place]):
        if sass.operands.startswith(f"{base},"):
            if not (move := sass.opcode in _MOVES and _MOVE.fullmatch(sass.operands)):
                break
            base, offset = move[2], offset + int(move[3] or "0", 16)
    return f"{base}+{offset:#x}" if offset else base


def _readers(flow: Flow, check: int) -> set[int]:
    """The first instruction on each path that needs the test's result, and so waits for it."""
    predicate = flow.sass[check].operands.partition(",")[0]
    readers, seen, waiting = set(), {check}, list(flow.after[check])
    while waiting:
        if (place := waiting.pop()) not in seen:
            seen.add(place)
            if flow.sass[place].mentions(predicate):
                readers.add(place)
            else:
                waiting += flow.after[place]
    return readers


def polling_loops(flow: Flow) -> list[Loop]:
    return [
        loop
        for loop in flow.loops
        if len(loop.body) <= _MOST_POLLING_INSTRUCTIONS
        and flow.has(loop.body, CHECK)
        and not flow.has(loop.body, *_WORK)
    ]


def barrier_waits(flow: Flow) -> Sequence[BarrierWait]:
    checks = [place for place, sass in enumerate(flow.sass) if sass.name.startswith(CHECK)]
    loops = {place: loop for loop in polling_loops(flow) for place in loop.body} if checks else {}
    owners = {reader: check for check in checks for reader in _readers(flow, check)}
    # All else in a polling loop is waiting too, and goes to the test before it.
    for check in checks:
        if loop := loops.get(check):
            others = {x for x in checks if x != check} | loop.exits
            for place in (reached([check], flow.after, others) & loop.body) - others:
                owners.setdefault(place, check)

    def waited(place: int) -> int:
        instruction = flow.instructions[place]
        stalled = sum(instruction.stalls.get(reason, 0) for reason in WAITING)
        return instruction.samples if place in loops else stalled

    waits = []
    for check in checks:
        places = frozenset(place for place, owner in owners.items() if owner == check)
        loop = loops.get(check)
        entries = loop.entries if loop else flow.instructions[check].executed
        polling = loop.body if loop else frozenset([check])
        waits.append(BarrierWait(check, places, sum(map(waited, places)), entries, polling))
    return waits
