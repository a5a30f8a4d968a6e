"""Warp-specialised Hopper kernels whose repairs were timed, and Blackwell's SASS."""

import random
import re

import pytest

from bot.analysis.analyse import analyse
from bot.analysis.kinds import KINDS
from bot.reports.models import Instruction
from bot.reports.ncu.metrics import Metric
from tests.support import corpus
from tests.support.analyses import PIPELINES, analyse_launch, kinds, lead, report
from tests.support.recordings import FIXTURES

# The words of the step that leads to each repair.
STEPS = {
    "more_stages": "Add stages",
    "lighter_producer": "Do less in the producer",
    "better_epilogue": "Shorten the epilogue",
    "one_thread_issues": "from one thread",
    "more_blocks": "Launch more blocks",
    "fewer_conversions": "Convert less",
    "constant_divisors": "constant",
    "even_pieces": "Split the long blocks",
}
BEST = {
    name: max(saved, key=saved.get)
    for name in PIPELINES
    if max((saved := corpus.savings(f"pipelines/{name}")).values()) > 0.2
}


def waits(launch):
    return {(wait.role, wait.awaited): wait.own_share for wait in launch.waits}


@pytest.mark.parametrize("name", BEST)
def test_the_first_step_is_the_best_timed_repair(name):
    step = STEPS[BEST[name]]
    assert step in lead(name).findings[0].advice
    assert step in analyse(report(name)).findings[0].advice


@pytest.mark.parametrize("name", [name for name in PIPELINES if name.startswith("healthy")])
def test_a_well_fed_pipeline_gets_only_its_limit_although_its_warps_wait(name):
    launch = lead(name)
    assert [KINDS[kind].is_limit for kind in kinds(launch)] == [True]
    assert waits(launch)["mma", "data"] > 0.3


def test_a_librarys_pipeline_is_traced_and_never_called_starved():
    assert waits(lead("hosted_library"))["producer", "free_stage"] > 0.5
    starved = report("one_stage").launches[0].model_copy(update={"name": "nvjet_hsh_128x256"})
    assert "pipeline_starved" not in kinds(analyse_launch(starved))


@pytest.mark.parametrize(
    ("name", "behind"),
    [("slow_producer", ("producer", "free_stage")), ("slow_epilogue_math", ("epilogue", "result"))],
)
def test_the_role_that_is_behind_waits_least(name, behind):
    assert waits(lead(name))[behind] < 0.1 < 0.9 < waits(lead("one_stage"))[behind]


def test_idle_warps_are_no_hot_line_and_an_mbarrier_is_no_load():
    launch = lead("one_stage")
    data = next(wait for wait in launch.waits if wait.awaited == "data")
    assert (launch.hot_lines[0].stall, launch.loops[0].stall) == ("mbarrier", "mbarrier")
    assert launch.loops[0].share > 0.9 > 2 * data.share
    assert "idle by design" in launch.hot_lines_note


def test_uncoalesced_stores_save_at_most_the_epilogue():
    timed = corpus.savings("pipelines/starved_small_uncoalesced")["better_epilogue"]
    shares = {x.kind: x.share for x in lead("starved_small_uncoalesced").findings}
    assert shares.get("uncoalesced", 0) < timed + 0.05


def test_without_its_instructions_a_pipelines_waits_are_not_charged_to_its_stores():
    launch = report("starved_uncoalesced").launches[0].model_copy(update={"instructions": None})
    assert kinds(analyse_launch(launch))[0] == "latency_bound"


def test_a_tiny_fill_is_not_told_to_launch_more_blocks():
    launch = lead("tiny_fill")
    assert kinds(launch) == ["launch_overhead"]
    assert launch.glance.overhead_ns not in (None, 2000)
    assert "no SM works for" in launch.findings[0].evidence


def blackwell(listing, waiting_at, lanes=1):
    """Our own sm_100a code, which was compiled and never run: the counts are made up."""
    text = (FIXTURES / "pipelines" / f"{listing}.sass").read_text()
    code = {int(at, 16): sass for at, sass in re.findall(r"/\*(\w+)\*/ (.*?) ?;", text)}
    lane_loops = [
        range(int(sass.split()[-1], 16), at + 1) for at, sass in code.items() if "BRA.U.ANY" in sass
    ]
    instructions, barrier = [], None
    for at, sass in code.items():
        in_lane_loop = any(at in loop for loop in lane_loops)
        executed = 1000 * (lanes if in_lane_loop else 1)
        stalls = {"wait": lanes if in_lane_loop else 1}
        if "PHASECHK" in sass:
            barrier = int(re.search(r"0x\w+(?=])", sass)[0], 16)
        elif barrier and "BRA" in sass:
            stalls, barrier = {"long_scoreboard": waiting_at.get(barrier, 1)}, None
        counts = {"executed": executed, "working_threads": executed, "stalls": stalls}
        instructions.append(
            Instruction(address=at, sass=sass, samples=sum(stalls.values()), **counts)
        )
    launch = report("one_stage").launches[0]
    return analyse_launch(launch.model_copy(update={"instructions": instructions}))


FULL, EMPTY, SUMMED, DRAINED = 0x20000, 0x20020, 0x20040, 0x20048


@pytest.mark.parametrize(
    ("waiting_at", "summary"),
    [
        ({FULL: 500, EMPTY: 500, SUMMED: 2000}, "Too few loads"),
        ({FULL: 500, SUMMED: 2000}, "The producer is too slow"),
        ({DRAINED: 500, EMPTY: 500}, "The epilogue is too slow"),
    ],
)
def test_blackwells_roles_are_told_apart(waiting_at, summary):
    launch = blackwell("blackwell_elected", waiting_at)
    assert launch.findings[0].summary.startswith(summary)
    barriers = {(x.role, x.awaited): x.barriers[0].rpartition("+")[2] for x in launch.waits}
    assert barriers == {
        ("mma", "data"): hex(FULL),
        ("producer", "free_stage"): hex(EMPTY),
        ("epilogue", "result"): hex(SUMMED),
        ("mma", "epilogue"): hex(DRAINED),
    }


def test_a_lane_loop_is_redundant_only_where_it_turns():
    repeated = blackwell("blackwell_all_threads", {}, lanes=32).findings[0]
    assert (repeated.kind, "32 lanes" in repeated.evidence) == ("redundant_issue", True)
    assert "tcgen05" in repeated.summary
    assert "redundant_issue" not in kinds(blackwell("blackwell_all_threads", {}))


def test_a_busy_tc_unit_that_seldom_multiplies_is_not_at_the_roof():
    launch = report("healthy").launches[0].model_copy(deep=True, update={"instructions": None})
    launch.metrics |= {Metric.TENSOR_BLACKWELL: 85, Metric.TENSOR: 5}
    assert "seldom multiply" in analyse_launch(launch).verdict


def traced(*roles):
    """A kernel whose warps each run one loop. A row is SASS, or that and its waiting samples."""
    rows = [f"@P5 BRA {0x100 * n:#x}" for n in range(1, len(roles) + 1)]
    code = dict(zip(range(0, 0x100, 16), [*rows, "EXIT"], strict=False))
    for n, role in enumerate(roles, 1):
        body = [*role, f"@P4 BRA {0x100 * n:#x}", "EXIT"]
        code |= dict(zip(range(0x100 * n, 0x100 * (n + 1), 16), body, strict=False))
    instructions = []
    for at, row in code.items():
        sass, samples = (row, 1) if isinstance(row, str) else row
        stall = "long_scoreboard" if "SEL" in sass else "wait"
        counts = {"executed": 100, "working_threads": 100, "stalls": {stall: samples}}
        instructions.append(Instruction(address=at, sass=sass, samples=samples, **counts))
    launch = report("one_stage").launches[0]
    return analyse_launch(launch.model_copy(update={"instructions": instructions}))


def wait_on(barrier, samples):
    return [f"SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [{barrier}], R0", ("SEL R1, RZ, 0x1, P0", samples)]


PRODUCER = [*wait_on("UR4+0x20", 500), "UTMALDG.2D [UR8], [UR6]"]
MMA = [*wait_on("UR4", 500), "UTCHMMA gdesc[UR6]", "UTCBAR [UR9], URZ"]


@pytest.mark.parametrize(
    ("waiting", "working", "summary"), [(2000, 1, "Too few loads"), (1, 2000, "The warps between")]
)
def test_a_scheduler_or_transform_warp_is_not_taken_for_the_mma_warp(waiting, working, summary):
    third = [
        *wait_on("UR4+0x40", waiting),
        ("F2FP R2, R3", working),
        "SYNCS.ARRIVE.TRANS64 RZ, [R7]",
    ]
    launch = traced(PRODUCER, MMA, third)
    assert waits(launch)["mma", "data"] > 0.95
    assert launch.findings[0].summary.startswith(summary)


def test_an_mma_warp_that_waits_for_its_own_commit_is_told_so():
    commit = ["UTCHMMA gdesc[UR6]", "UIADD3 UR9, UPT, UPT, UR4, 0x8, URZ", "UTCBAR [UR9], URZ"]
    launch = traced(PRODUCER, [*wait_on("UR4", 50), *commit, *wait_on("UR4+0x8", 500)])
    assert "commit once" in launch.findings[0].advice


def test_a_register_that_is_used_for_two_barriers_does_not_make_them_one():
    mma = ["ULEA UR4, UR7, UR8, 0x3", "UTCBAR [UR4], URZ", "ULEA UR4, UR7, UR9, 0x3"]
    launch = traced(PRODUCER, [*mma, *wait_on("UR4", 500), "UTCHMMA gdesc[UR6]"])
    assert launch.findings[0].summary.startswith("Too few loads")


def test_one_loop_that_loads_and_waits_is_told_to_get_a_producer():
    launch = traced(["UTMALDG.2D [UR8], [UR6]", *wait_on("UR4", 500), "UTCHMMA gdesc[UR6]"])
    assert "let a producer warp run ahead" in launch.findings[0].advice


def test_any_order_of_these_instructions_is_traced_without_an_error():
    rng, rows = random.Random(0), [*PRODUCER, *MMA, "LDTM.x4 R4, tmem[UR6]", "BAR.SYNC 0x0", "EXIT"]
    jumps = [
        f"{branch} {at:#x}"
        for branch in ("@P0 BRA", "BRA", "@P0 BRA.U.ANY")
        for at in (0x110, 0x220)
    ]
    for _ in range(150):
        launch = traced(*(rng.choices([*rows, *jumps], k=rng.randint(1, 12)) for _ in range(3)))
        assert sum(wait.share for wait in launch.waits) <= 1 + 1e-9
        assert all(
            0 <= (x.share or 0) <= 1 for x in (*launch.findings, *launch.loops, *launch.hot_lines)
        )
