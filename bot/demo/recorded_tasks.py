"""Descriptions and files for the demo's leaderboards, whose recording holds none."""

from typing import Any

from bot.demo import examples

_MATMUL = (
    """Multiply two square half-precision matrices.

Input:
- `data`: a tuple `(a, b)` of `n x n` CUDA tensors in `torch.float16`

Output:
- their product, in `torch.float16`
""",
    "def ref_kernel(data):\n    a, b = data\n    return a @ b\n",
)
_GRAYSCALE = (
    """Turn a square RGB image into a gray one.

Input:
- `data`: a tuple `(image, output)` of CUDA tensors, `size x size x 3` and `size x size`

Output:
- `output`, filled with the weighted sum of each pixel's channels
""",
    "def ref_kernel(data):\n    image, output = data\n"
    "    weights = image.new_tensor([0.2989, 0.5870, 0.1140])\n"
    "    return output.copy_((image * weights).sum(dim=-1))\n",
)
_NOTE = "# Written for the demo, in place of the leaderboard's own file.\n"
_TYPES = "import torch\n\ninput_t = tuple[torch.Tensor, torch.Tensor]\noutput_t = torch.Tensor\n"


def with_task(board: Any) -> Any:
    description, reference = _GRAYSCALE if board["name"] == examples.PROBED_BOARD else _MATMUL
    files = {"reference.py": _NOTE + reference, "task.py": _NOTE + _TYPES}
    task = board["task"] | {"files": files | board["task"].get("files", {})}
    return board | {"description": description, "task": task}
