import json

import pytest

from tests.support import recordings


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


async def test_it_prints_the_tables_the_findings_and_the_change(cli, saved):
    old = saved("old.zip", recordings.first_zip("hosted_tiled"))
    new = saved("new.ncu-rep", recordings.entry(recordings.first_zip("hosted_naive")))
    source = saved("naive.py", recordings.kernel_source("matmul/naive").decode().encode("utf-16"))
    status, text = await cli("report", new, "--baseline", old, "--source", source)
    assert status == 0
    for fact in ("Warp State", "220.23", "Uncoalesced", "naive.py:16", "19× slower"):
        assert fact in text


async def test_its_json_has_every_row_of_every_launch(cli, saved):
    status, text = await cli("report", saved("a", recordings.first_zip("hosted_graph")), "--json")
    data, expected = json.loads(text), recordings.expected("hosted_graph")["2"]["launches"]
    assert (status, sum(kernel["launches"] for kernel in data["kernels"])) == (0, 4)
    for launch, wanted in zip(data["launches"], expected, strict=True):
        assert "listing" not in launch
        for key, rows in wanted["tables"].items():
            assert launch["tables"][key] == pytest.approx(rows, abs=0.011)


async def test_a_zip_of_several_lists_each_and_leads_with_the_slowest(cli, saved):
    shapes = recordings.zips("hosted_tensor_all_shapes")
    entries = {f"profile.{n}/profile.ncu-rep": recordings.entry(x) for n, x in shapes.items()}
    data = json.loads((await cli("report", saved("a", recordings.zipped(entries)), "--json"))[1])
    assert [each["shape"] for each in (data, *data["reports"])] == [2, 0, 1, 2]


async def test_a_timeline_lists_its_kernels(cli):
    _, text = await cli("report", recordings.FIXTURES / "timelines" / "graph_trace_node.sqlite")
    assert "403 µs (77%) · 5 × 80.6 µs · replayed in a graph" in text


async def test_what_cannot_be_read_gives_one_line(cli, saved, tmp_path):
    for path in (saved("junk", b"NVR\0junk"), tmp_path / "missing", tmp_path):
        status, text = await cli("report", path)
        assert (status, len(text.splitlines())) == (1, 1)
        assert path.name in text


async def test_its_brief_has_the_source_the_sass_and_the_change(cli, saved):
    old = saved("old.zip", recordings.first_zip("hosted_tiled"))
    new = saved("new.zip", recordings.first_zip("hosted_naive"))
    source = saved("naive.py", recordings.kernel_source("matmul/naive"))
    status, text = await cli("report", new, "--brief", "--source", source, "--baseline", old)
    assert (status, text[:15], len(text.encode()) < 40_000) == (0, "# Profile brief", True)
    for fact in ("Uncoalesced", "__half2float", "<-- ", "220.23", "LDG", "19× slower"):
        assert fact in text
