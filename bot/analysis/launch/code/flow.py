"""The paths through the instructions that ran, and the loops that they form."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.analysis.launch.code.sass import parse
from bot.reports.models import Instruction

_INSTRUCTION_BYTES = 16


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
    """The walk takes in `ends`, and goes no further from them."""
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
        """The compiler wraps what only one thread can issue in a loop over the warp's lanes."""
        return self.sass[max(loop.body)].name == "BRA.U.ANY"

    @cached_property
    def loops(self) -> list[Loop]:
        """The smallest first, so an inner loop comes before those around it."""
        found = (self._loop(head, ends) for head, ends in self._back_edges().items())
        return sorted(found, key=lambda loop: len(loop.body))

    def _back_edges(self) -> dict[int, list[int]]:
        """By a depth-first walk: the compiler also jumps back from code that it moved aside."""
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
