"""Reads SASS: the paths through the instructions that ran, their loops, and mbarrier waits."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bot.reports.models import Instruction

_LINE = re.compile(r"(@!?U?P\w+ )?(\S*) ?(.*)")
_TARGET = re.compile(r"0x([0-9a-f]+)$")

_INSTRUCTION_BYTES = 16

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


class Sass(NamedTuple):
    """The parts of one line of SASS. All are empty where it was not disassembled."""

    guard: str  # such as "@!P0 "
    name: str  # with its modifiers, such as "UTMALDG.2D"
    operands: str

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    @property
    def target(self) -> int | None:
        """The address that a branch goes to."""
        found = self.opcode == "BRA" and _TARGET.search(self.operands)
        return int(found[1], 16) if found else None

    @property
    def falls_through(self) -> bool:
        if self.opcode == "BRA":  # its condition can also be an operand
            return bool(self.guard) or "," in self.operands
        return bool(self.guard) or self.opcode not in ("EXIT", "RET", "BRX")

    def mentions(self, register: str) -> bool:
        return bool(re.search(rf"\b{register}\b", self.guard + self.operands))


def parse(text: str | None) -> Sass:
    found = _LINE.match(text or "")
    return Sass(*found.groups("")) if found else Sass("", "", "")


@dataclass(frozen=True, eq=False)
class Loop:
    head: int
    body: frozenset[int]  # with its inner loops
    exits: frozenset[int]  # where it goes on
    entries: int  # how often a warp began it
    iterations: int  # of all warps

    @property
    def trips(self) -> float:
        return self.iterations / max(1, self.entries)


def reached(
    starts: Iterable[int], edges: Sequence[list[int]], ends: Container[int] = ()
) -> set[int]:
    """Returns what can be reached from `starts`. The walk takes in `ends`, and stops there."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        if (place := waiting.pop()) not in ends:
            new = [x for x in edges[place] if x not in seen]
            seen.update(new)
            waiting += new
    return seen


class Flow:
    """An instruction goes by its place in the list."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = instructions
        self.sass = [parse(instruction.sass) for instruction in instructions]
        self.total_samples = sum(instruction.samples for instruction in instructions)
        places = {instruction.address: place for place, instruction in enumerate(instructions)}
        self.after: list[list[int]] = [[] for _ in instructions]
        self.before: list[list[int]] = [[] for _ in instructions]
        for place, (instruction, sass) in enumerate(zip(instructions, self.sass, strict=True)):
            following = instruction.address + _INSTRUCTION_BYTES if sass.falls_through else None
            target = sass.target if instruction.working_threads else None
            for address in (following, target):
                if address in places:
                    self.after[place].append(places[address])
                    self.before[places[address]].append(place)

    def samples(self, places: Iterable[int]) -> int:
        return sum(self.instructions[place].samples for place in places)

    def executed(self, places: Iterable[int]) -> int:
        return sum(self.instructions[place].executed for place in places)

    def has(self, places: Iterable[int], *names: str) -> bool:
        return any(self.sass[place].name.startswith(names) for place in places)

    def is_lane_loop(self, loop: Loop) -> bool:
        """Whether this is the compiler's loop over lanes, around what only one thread can issue."""
        return self.sass[max(loop.body)].name == "BRA.U.ANY"

    @cached_property
    def loops(self) -> list[Loop]:
        """The smallest first, so an inner loop comes before those around it."""
        found = (self._loop(head, ends) for head, ends in self._back_edges().items())
        return sorted(found, key=lambda loop: len(loop.body))

    def _back_edges(self) -> dict[int, list[int]]:
        """Finds loops depth-first: the compiler also jumps back from code that it moved aside."""
        edges: defaultdict[int, list[int]] = defaultdict(list)
        seen: set[int] = set()
        for start in range(len(self.after)):
            path = {} if start in seen else {start: iter(self.after[start])}
            seen.add(start)
            while path:
                place = next(reversed(path))
                if (following := next(path[place], None)) is None:
                    del path[place]
                elif following in path:
                    edges[following].append(place)
                elif following not in seen:
                    seen.add(following)
                    path[following] = iter(self.after[following])
        return edges

    def _loop(self, head: int, ends: Collection[int]) -> Loop:
        body = reached(ends, self.before, {head}) | {head}
        if any(not self.before[place] for place in body):  # it has a second way in
            body &= reached([head], self.after)
        ways_in, ways_out = (
            {x for place in body for x in edges[place]} - body
            for edges in (self.before, self.after)
        )
        # Either may also run for another reason, so the smaller count is the nearer.
        counts = filter(None, map(self.executed, (ways_in, ways_out)))
        iterations = self.instructions[head].executed
        return Loop(
            head, frozenset(body), frozenset(ways_out), min([iterations, *counts]), iterations
        )


@dataclass(frozen=True)
class BarrierWait:
    check: int  # the instruction that tests the barrier
    places: frozenset[int]  # those on which its samples fell
    samples: float
    entries: int  # how often a warp began it
    polling: frozenset[int]  # the loop that repeats the test, or else the test alone


def barrier_of(flow: Flow, place: int) -> str:
    """Returns the address that an instruction uses, traced back to a base, such as "UR5+0x10"."""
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
    """Returns the first instruction on each path that needs the test's result, and so waits."""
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
