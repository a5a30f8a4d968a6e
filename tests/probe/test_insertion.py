import ast

import kernelguard
import pytest

from bot.probe.insertion import with_probe
from bot.reports.probe import measurement_in
from tests.support.recordings import FIXTURES, FOLDERS

SUBMISSIONS = sorted([*(FIXTURES / "kernels").glob("*/*.py"), *FOLDERS[1].glob("*.py")])
INLINE = "from torch.utils.cpp_extension import load_inline"


def objections(source):
    return {found["pattern"] for found in kernelguard.analyze_code(source)["matched_patterns"]}


@pytest.mark.parametrize("path", SUBMISSIONS, ids=lambda path: path.stem)
def test_the_service_finds_nothing_new_in_a_probed_file(path):
    probed = with_probe(source := path.read_text())
    assert objections(probed) <= objections(source)
    assert "stream" not in probed.lower()


def test_kernelguard_would_notice_a_technique_that_it_forbids():
    assert objections("import sys\ndef custom_kernel(data):\n    return sys._getframe().f_back\n")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "prefixed"),
    [
        (["import torch"], None),
        (['"""Text.', "import x", '"""', "from __future__ import annotations", INLINE], 5),
        (["import os", 'os.environ["CUDA_HOME"] = "/x"', "import torch", INLINE, "import re"], 4),
        (["import torch", "def build():", f"    {INLINE}", "import re"], 1),
        (["from __future__ import annotations", "try:", f"    {INLINE}", "finally: pass"], None),
        (["import os", "x = 1; \\", INLINE], 2),
        (["\f", "from torch.utils import (", "    cpp_extension,", ")"], 2),
    ],
)
def test_no_line_moves_and_line_information_is_turned_on_in_time(lines, prefixed, ending):
    probed = with_probe(ending.join(lines))
    compile(probed, "submission.py", "exec")
    sent = probed.replace("\r\n", "\n").split("\n")[: len(lines)]
    assert all(new.endswith(old) for old, new in zip(lines, sent, strict=True))
    changed = [n for n, line in enumerate(sent, 1) if line != lines[n - 1]]
    assert changed == ([prefixed] if prefixed else [])
    assert all("-lineinfo" in sent[n - 1] for n in changed)


@pytest.mark.parametrize("source", [f'{INLINE}\nx = """open', f"{INLINE}\nx = '''open", "f(1,"])
def test_a_syntax_error_stays_at_the_members_line(source):
    with pytest.raises(SyntaxError) as raised:
        ast.parse(with_probe(source))
    assert raised.value.lineno == source.count("\n") + 1


@pytest.mark.parametrize(
    "note",
    ["", "{", "[]", '{"lines": [[1, -5, 1, "timed", ""]]}', '{"lines": [[1, 5, 1, "?", ""]]}'],
)
def test_a_range_that_only_looks_like_the_probes_is_passed_over(note):
    assert measurement_in([f"popcorn probe {note}"]) is None


async def test_the_command_prints_what_is_sent_however_the_file_was_saved(cli, tmp_path):
    source = "# µs\ndef custom_kernel(data):\n    return data\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (path := tmp_path / "a.PY").write_text(source, encoding)
        assert await cli("probe", path, "--launches", 3) == (0, with_probe(source, launches=3))
    (path := tmp_path / "a.cu").write_text("int x;")
    assert await cli("probe", path) == (
        1,
        "a.cu would be sent without the probe: it works only in Python files.\n",
    )
