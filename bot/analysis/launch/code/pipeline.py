"""What each role's warps wait for, and for how much of their time.

Every resident warp is sampled alike, so samples measure a role's time.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from bot.analysis.launch.code.flow import Flow, reached
from bot.analysis.launch.code.mbarriers import (
    MBARRIER,
    WAITING,
    BarrierWait,
    barrier_of,
    barrier_waits,
)
from bot.analysis.launch.code.roles import Roles
from bot.analysis.models import Awaited, Role, Wait

_COMMIT = "UTCBAR"
_BLOCK_BARRIERS = ("BAR", "UCGABAR_WAIT")
# A barrier that runs this much more often than any wait holds warps that skip the loop's work.
_MORE_WARPS = 1.5
_MOST_BARRIERS = 6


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
        """Some wait has to be for data. If none is left, two addresses only looked alike."""
        waits = [x for x in self._barrier_waits if self.roles.of[x.check] == "mma"]
        own = {self._barriers[x.check] for x in waits if self._follows_own_commit(x)}
        looping = {self._barriers[x.check] for x in waits if x.check in self.roles.main_loop}
        return own if looping - own else set()

    def _follows_own_commit(self, wait: BarrierWait) -> bool:
        """It waits on the very barrier that its last `tcgen05.commit` will signal."""
        flow = self.flow
        for place in range(wait.check - 1, -1, -1):
            if flow.sass[place].opcode == _COMMIT:
                is_same_role = self.roles.of[place] == self.roles.of[wait.check]
                return is_same_role and barrier_of(flow, place) == self._barriers[wait.check]
            if place in self.roles.work:
                break
        return False

    def _follows_own_load(self, wait: BarrierWait) -> bool:
        """In a loop with one stage, each load is waited for before the next is issued."""
        last = max((place for place in self.roles.work if place < wait.check), default=-1)
        return last in self.roles.main_loop and self.roles.work[last] == "producer"

    def _is_last_before_mma(self, wait: BarrierWait) -> bool:
        """As in a turn that was peeled off the main loop."""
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
        """An instruction's samples by reason: none that are idle, and an mbarrier's as such."""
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
        """Warps with no part in the main loop sit at a barrier, and are sampled after it."""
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
        """In samples. Where one loop loads and multiplies, both roles have all of its time."""
        if role in ("producer", self.roles.consumer) and not self.roles.has_producer:
            return self._times["producer"] + self._times[self.roles.consumer]
        return self._times[role]

    def waiting(self, role: Role, *awaited: Awaited) -> float:
        """The share of the role's own time."""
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
        """One for each role and what it waits for, the longest first."""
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
