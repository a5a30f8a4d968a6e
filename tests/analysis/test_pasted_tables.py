"""What the three tables alone support, as they are pasted from KernelBot."""

import pytest

from bot.reports.models import Launch
from bot.reports.ncu.metrics import THROUGHPUT
from tests.support.analyses import analyse_launch, read_bytes
from tests.support.recordings import FIXTURES, entry


def pasted(name):
    (whole,) = read_bytes(entry((FIXTURES / "pipelines" / f"{name}.zip").read_bytes())).launches
    metrics = {metric: whole.metrics[metric] for metric in THROUGHPUT.values()}
    kept = whole.model_dump(include={"name", "grid", "block", "tables"})
    return analyse_launch(Launch(**kept, metrics=metrics).model_dump()).findings[0]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("healthy", "Tensor core throughput-bound"),
        ("one_stage", "The tensor cores are idle"),
        ("few_tiles", "The grid is too small"),
        ("starved_small_grid", "The tensor cores are idle"),
    ],
)
def test_the_pipe_table_tells_a_tensor_core_kernel(name, said):
    assert pasted(name).summary.startswith(said)
