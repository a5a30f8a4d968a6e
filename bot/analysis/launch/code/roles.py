"""Tells a pipeline's producer, MMA and epilogue warps apart.

The profiler does not say which warp it sampled. But each role has its own code, which is known by
the work that it leads to.
"""

import re
from collections import deque
from collections.abc import Iterable
from functools import cached_property

from bot.analysis.launch.code.flow import Flow, Loop
from bot.analysis.launch.code.mbarriers import (
    ARRIVE,
    CHECK,
    polling_loops,
)
from bot.analysis.models import Role

_WORK: dict[Role, re.Pattern[str]] = {
    "producer": re.compile(r"UTMALDG|UBLKCP\.S\.G|LDGSTS"),
    "mma": re.compile(r"\w*MMA\b|UTCCP"),
    "epilogue": re.compile(r"LDTM|STG\b|STSM|UTMASTG|UTMAREDG|UBLKCP\.G|UBLKRED|REDG?\b|ATOMG"),
}
# The compiler peels a few turns off a loop, and those are not the main loop.
_MAIN_LOOP = 0.2


class Roles:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._checks = [
            place for place, sass in enumerate(flow.sass) if sass.name.startswith(CHECK)
        ]
        self.work: dict[int, Role] = {
            place: role
            for place, sass in enumerate(flow.sass)
            for role, pattern in _WORK.items()
            if pattern.match(sass.name) and flow.instructions[place].working_threads
        }
        self.has_mma = "mma" in self.work.values()
        self.consumer: Role = "mma" if self.has_mma else "consumer"

    def work_in(self, places: Iterable[int]) -> set[Role]:
        return {self.work[place] for place in places if place in self.work}

    @cached_property
    def written_loops(self) -> list[Loop]:
        """A loop that polls, or that goes through the lanes, is a part of the one around it."""
        polling = polling_loops(self.flow)
        return [x for x in self.flow.loops if x not in polling and not self.flow.is_lane_loop(x)]

    @cached_property
    def leads_to(self) -> dict[int, Role]:
        """The nearest work on the way from each instruction."""
        nearest, waiting = dict(self.work), deque(self.work)
        while waiting:
            place = waiting.popleft()
            for earlier in self.flow.before[place]:
                if earlier not in nearest:
                    nearest[earlier] = nearest[place]
                    waiting.append(earlier)
        return nearest

    @cached_property
    def of_loops(self) -> dict[int, Role]:
        """Whose loop each instruction is in. Warps that multiply may load and store as well."""
        roles: dict[int, Role] = {}
        for loop in self.written_loops:  # an outer loop comes later, and decides
            if role := self._role_of(loop):
                roles |= dict.fromkeys(loop.body, role)
        return roles

    def _role_of(self, loop: Loop) -> Role | None:
        work, flow = self.work_in(loop.body), self.flow
        role: Role | None = next((x for x in ("mma", "producer", "epilogue") if x in work), None)
        if not self.has_mma:
            return (
                "producer" if role == "producer" and not flow.has(loop.body, "LDS") else "consumer"
            )
        if role is None and flow.has(loop.body, CHECK) and flow.has(loop.body, ARRIVE):
            return "producer" if flow.has(loop.body, "LDG") else "other"
        return role

    @cached_property
    def main_loop(self) -> frozenset[int]:
        """The innermost loops around the matrix instructions, which walk along K."""
        products = [place for place, role in self.work.items() if role == "mma"]
        most = max((self.flow.instructions[place].executed for place in products), default=0)
        inner = {
            next((loop for loop in self.written_loops if place in loop.body), None)
            for place in products
            if self.flow.instructions[place].executed >= _MAIN_LOOP * most
        }
        return frozenset(place for loop in inner if loop for place in loop.body)

    @cached_property
    def of(self) -> list[Role]:
        """Of each instruction. What leads to no more work is the end of the role before it."""
        roles: list[Role] = []
        for place in range(len(self.flow.sass)):
            earlier = [roles[x] for x in self.flow.before[place] if x < place]
            role = self.of_loops.get(place) or self.leads_to.get(place)
            role = role or next(iter(earlier), self.consumer)
            roles.append(role if self.has_mma or role == "producer" else "consumer")
        return roles

    @cached_property
    def has_producer(self) -> bool:
        """Whether the loads have a loop, and so warps, of their own."""
        return "producer" in self.of_loops.values()

    @cached_property
    def has_epilogue_loop(self) -> bool:
        """Whether warps of their own finish one tile while the next is multiplied."""
        return any(self.of_loops.get(x) == "epilogue" for x in self._checks)

    @cached_property
    def is_persistent(self) -> bool:
        """Whether a block works through several tiles."""
        in_loops = (x for x, role in self.work.items() if role == "epilogue" and x in self.of_loops)
        return self.has_epilogue_loop or any(self.of_loops[x] == "mma" for x in in_loops)
