import ast
import importlib
import re
from pathlib import Path

import pytest

from bot.compat import MOVED
from bot.models.causes import Cause
from bot.models.outcomes import Failure

ROOT = Path(__file__).parent.parent
SOURCES = [
    path
    for folder in ("bot", "cogs")
    for path in (ROOT / folder).rglob("*.py")
    if "recordings" not in path.parts
]


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, kind)]


@pytest.mark.parametrize("old", MOVED)
def test_an_old_import_path_gives_the_very_same_things(old):
    module, now = importlib.import_module(old), MOVED[old]
    for new in map(importlib.import_module, now.modules[:1]):
        names = [x for x in vars(new) if x[0] != "_" and x not in now.changed]
        assert [x for x in names if getattr(module, x) is not getattr(new, x)] == []
    assert all(getattr(module, name) for name in now.changed)
    assert not hasattr(module, "never_there")


async def test_a_program_written_for_the_first_release_still_runs(rig, member):
    from bot.analysis.glossary import FINDINGS, STALLS
    from bot.jobs.gate import Gate
    from bot.jobs.reading import Reading

    from bot.moderation.operators import Operation

    services = rig.services
    assert isinstance(services.gate, Gate)
    assert isinstance(services.operation, Operation)
    assert (FINDINGS["divergence"][0], STALLS["Wait"].title) == ("Divergence", "Wait")
    await rig.result(member)
    run, outcome = await services.history.ended(member.id, 1)
    outcome.shapes[0].analysis.launches[0].detailed = False
    reading = Reading(services.store, services.workers, services.gate)
    assert (await reading.detailed(run, outcome, 0, 0)).launches[0].detailed
    assert isinstance(services.reading, Reading)


def test_our_own_code_uses_no_old_path():
    def is_old(module, name):
        path = ROOT / module.replace(".", "/")
        is_gone = module in MOVED and not path.with_suffix(".py").exists()
        return is_gone or name in getattr(MOVED.get(module), "changed", ())

    assert not [
        (path.name, node.module, alias.name)
        for path in SOURCES
        for node in nodes(path, ast.ImportFrom)
        for alias in node.names
        if is_old(node.module, alias.name) or is_old(f"{node.module}.{alias.name}", "")
    ]


def test_cogs_do_not_reach_the_store():
    cogs = [path for path in SOURCES if path.parent.name == "cogs"]
    assert [x.name for x in cogs if "store" in {n.attr for n in nodes(x, ast.Attribute)}] == []


def test_the_manual_lists_every_folder():
    manual = (ROOT / "docs" / "architecture.md").read_text()
    folders = {path.parent.relative_to(ROOT) for path in SOURCES} - {Path("bot")}
    assert [str(x) for x in folders if not re.search(rf"`({x}|{x.name})/`", manual)] == []


def test_a_cause_is_stored_as_its_plain_name_even_if_unknown():
    for name in ("no_nvtx", "another_programs_own"):
        failure = Failure(cause=name, title="", advice="")
        assert isinstance(failure.cause, Cause)
        assert (
            f'"cause":"{name}"'
            in Failure.model_validate_json(failure.model_dump_json()).model_dump_json()
        )
