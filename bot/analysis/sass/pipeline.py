"""Tells a pipeline's producer, MMA and epilogue warps apart, and what each of them waits for.

Every resident warp is sampled alike, so samples measure a role's time.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bot.analysis.models import Awaited, Role, Wait
from bot.analysis.sass.flow import (
    ARRIVE,
    CHECK,
    MBARRIER,
    WAITING,
    BarrierWait,
    Flow,
    Loop,
    barrier_of,
    barrier_waits,
    polling_loops,
    reached,
)

_WORK: dict[Role, re.Pattern[str]] = {
    "producer": re.compile(r"UTMALDG|UBLKCP\.S\.G|LDGSTS"),
    "mma": re.compile(r"\w*MMA\b|UTCCP"),
    "epilogue": re.compile(r"LDTM|STG\b|STSM|UTMASTG|UTMAREDG|UBLKCP\.G|UBLKRED|REDG?\b|ATOMG"),
}
# The compiler peels a few turns off a loop, and those are not the main loop.
_MAIN_LOOP = 0.2

_COMMIT = "UTCBAR"
_BLOCK_BARRIERS = ("BAR", "UCGABAR_WAIT")
# A barrier that runs this much more often than any wait holds warps that skip the loop's work.
_MORE_WARPS = 1.5
_MOST_BARRIERS = 6


# Tells a pipeline's producer, MMA and epilogue warps apart. The profiler does not say which warp it
# sampled. But each role has its own code, which is known by the work that it leads to.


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
        """The role of each instruction's loop. Warps that multiply may load and store as well."""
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
        """Each instruction's role. What leads to no more work is the end of the role before it."""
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


@dataclass(frozen=True)
class RoleWait:
    wait: BarrierWait
    role: Role
    awaited: Awaited
    barrier: str


class Pipeline:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.roles = flow, Roles(flow)
        self._barrier_waits = barrier_waits(flow)
        self._barriers = {x.check: barrier_of(flow, x.check) for x in self._barrier_waits}

    @cached_property
    def waits(self) -> list[RoleWait]:
        return [
            RoleWait(wait, *self._meaning(wait), self._barriers[wait.check])
            for wait in self._barrier_waits
        ]

    def _meaning(self, wait: BarrierWait) -> tuple[Role, Awaited]:
        role, then = self.roles.of[wait.check], self.roles.leads_to.get(wait.check)
        if role == "consumer":
            return role, "data"
        if role == "other":
            return role, "turn"
        if role == "mma" and self._barriers[wait.check] in self._own_commits:
            return "mma", "own_mma"
        if role == "mma" and self._follows_own_load(wait):
            return role, "data"
        if role == "producer" or then == "producer":
            return "producer", "free_stage"
        if role == "epilogue":
            return role, "result"
        if wait.check in self.roles.main_loop or (then == "mma" and self._is_last_before_mma(wait)):
            return role, "data"
        if self.roles.has_epilogue_loop:
            return role, "epilogue"
        return role, "turn" if then == "mma" else "own_mma"

    @cached_property
    def _own_commits(self) -> set[str]:
        # Some wait has to be for data. If none is left, two addresses only looked alike.
        waits = [x for x in self._barrier_waits if self.roles.of[x.check] == "mma"]
        own = {self._barriers[x.check] for x in waits if self._follows_own_commit(x)}
        looping = {self._barriers[x.check] for x in waits if x.check in self.roles.main_loop}
        return own if looping - own else set()

    def _follows_own_commit(self, wait: BarrierWait) -> bool:
        """Whether it waits on the very barrier that its last `tcgen05.commit` will signal."""
        flow = self.flow
        for place in range(wait.check - 1, -1, -1):
            if flow.sass[place].opcode == _COMMIT:
                is_same_role = self.roles.of[place] == self.roles.of[wait.check]
                return is_same_role and barrier_of(flow, place) == self._barriers[wait.check]
            if place in self.roles.work:
                break
        return False

    def _follows_own_load(self, wait: BarrierWait) -> bool:
        # In a loop with one stage, each load is waited for before the next is issued.
        last = max((place for place in self.roles.work if place < wait.check), default=-1)
        return last in self.roles.main_loop and self.roles.work[last] == "producer"

    def _is_last_before_mma(self, wait: BarrierWait) -> bool:
        """Whether an MMA follows this wait, as in an iteration peeled off the main loop."""
        own = self._barriers[wait.check]
        others = {
            check for check, barrier in self._barriers.items() if barrier != own
        } - wait.polling
        return "mma" in self.roles.work_in(reached([wait.check], self.flow.after, others))

    @cached_property
    def idle(self) -> dict[int, float]:
        """Samples of warps that wait by design, by instruction."""
        flow = self.flow
        idle: dict[int, float] = {}
        for each in self.waits:
            if each.awaited in ("free_stage", "result", "turn") and each.wait.samples:
                part = each.wait.samples / flow.samples(each.wait.places)
                idle |= {x: flow.instructions[x].samples * part for x in each.wait.places}
        return idle | self._parked

    @cached_property
    def _waiting_places(self) -> frozenset[int]:
        return frozenset(place for wait in self._barrier_waits for place in wait.places)

    def working_stalls(self, place: int) -> dict[str, int]:
        """Returns an instruction's samples by reason: none idle, and an mbarrier's as such."""
        stalls = dict(self.flow.instructions[place].stalls)
        if place in self._parked:
            del stalls["barrier"]
        elif place in self.idle:
            return {}
        if self.flow.sass[place].opcode == "WARPGROUP":  # it waits for its own wgmma
            stalls["gmma"] = stalls.get("gmma", 0) + stalls.pop("barrier", 0)
        if place in self._waiting_places:
            stalls[MBARRIER] = sum(stalls.pop(reason, 0) for reason in WAITING)
        return {reason: samples for reason, samples in stalls.items() if samples}

    @cached_property
    def _parked(self) -> dict[int, float]:
        # Warps with no part in the main loop sit at a barrier, and are sampled after it.
        flow, parked = self.flow, {}
        busiest = max((wait.entries for wait in self._barrier_waits), default=0)
        for place, sass in enumerate(flow.sass[:-1]):
            if sass.opcode in _BLOCK_BARRIERS and busiest:
                holds_others = flow.instructions[place].executed > _MORE_WARPS * busiest
                if place not in self.roles.of_loops or (
                    holds_others and place in self.roles.main_loop
                ):
                    parked[place + 1] = flow.instructions[place + 1].stalls.get("barrier", 0)
        return {place: float(samples) for place, samples in parked.items() if samples}

    @cached_property
    def _times(self) -> Counter[Role]:
        times: Counter[Role] = Counter()
        for place, role in enumerate(self.roles.of):
            times[role] += self.flow.instructions[place].samples - int(self._parked.get(place, 0))
        return times

    def time_of(self, role: Role) -> float:
        """Returns the role's samples. Where one loop loads and multiplies, both roles have all."""
        if role in ("producer", self.roles.consumer) and not self.roles.has_producer:
            return self._times["producer"] + self._times[self.roles.consumer]
        return self._times[role]

    def waiting(self, role: Role, *awaited: Awaited) -> float:
        """Returns the share of the role's own time."""
        samples = sum(x.wait.samples for x in self.waits if x.role == role and x.awaited in awaited)
        return min(1.0, samples / max(1, self.time_of(role)))

    @cached_property
    def epilogue_code(self) -> frozenset[int]:
        """All that finishes a tile, whichever warps run it, without their waits."""
        return frozenset(
            place
            for place, role in enumerate(self.roles.of)
            if role == "epilogue"
            or (role == "mma" and self.roles.leads_to.get(place) == "epilogue")
        ).difference(self.roles.main_loop, self._waiting_places, self._parked)

    @cached_property
    def epilogue_share(self) -> float:
        """The part of a block's time for which the epilogue holds the main loop up."""
        if self.roles.has_epilogue_loop:
            return self.waiting("mma", "epilogue")
        work = self.flow.samples(self.epilogue_code)
        in_mma = self.flow.samples(x for x in self.epilogue_code if self.roles.of[x] == "mma")
        # Its warps have either slept through the main loop, or run it.
        slept = self.time_of("epilogue") - (work - in_mma) + sum(self._parked.values())
        return work / max(1, work + max(slept, self.time_of("mma") - in_mma))

    def summary(self) -> list[Wait]:
        """Returns a wait for each role and what it waits for, the longest first."""
        groups: defaultdict[tuple[Role, Awaited], list[RoleWait]] = defaultdict(list)
        for each in sorted(self.waits, key=lambda x: -x.wait.samples):
            groups[each.role, each.awaited].append(each)
        waits = [
            Wait(
                role=role,
                awaited=awaited,
                share=sum(x.wait.samples for x in group) / max(1, self.flow.total_samples),
                own_share=self.waiting(role, awaited),
                barriers=list(dict.fromkeys(x.barrier for x in group))[:_MOST_BARRIERS],
            )
            for (role, awaited), group in groups.items()
        ]
        return sorted(waits, key=lambda wait: -wait.share) if self.flow.total_samples else []
