import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCES = [
    path
    for folder in ("bot", "cogs")
    for path in (ROOT / folder).rglob("*.py")
    if "recordings" not in path.parts
]


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, kind)]


def test_cogs_do_not_reach_the_store():
    cogs = [path for path in SOURCES if path.parent.name == "cogs"]
    assert [x.name for x in cogs if "store" in {n.attr for n in nodes(x, ast.Attribute)}] == []


def test_the_manual_lists_every_folder():
    manual = (ROOT / "docs" / "architecture.md").read_text()
    folders = {path.parent.relative_to(ROOT) for path in SOURCES} - {Path("bot")}
    assert [str(x) for x in folders if not re.search(rf"`({x}|{x.name})/`", manual)] == []
