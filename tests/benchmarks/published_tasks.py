"""python -m tests.benchmarks.published_tasks REFERENCE_KERNELS

What the bot makes of each evaluator in a clone of gpu-mode/reference-kernels.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import yaml

from bot.render.messages.leaderboards import board_remarks
from tests.benchmarks.gpu_runner import problems
from tests.support.replies import parse_boards


def listed(name, folder, gpus):
    """As /leaderboards has it."""
    task = yaml.safe_load((folder / "task.yml").read_text())
    task["files"] = {
        file["name"]: (folder / file["source"]).read_text()
        for file in task["files"]
        if file["source"] != "@SUBMISSION@"
    }
    return {"name": name, "deadline": "2100-01-01", "gpu_types": gpus, "task": task}


if __name__ == "__main__":
    published = {folder: (name, entry["gpus"]) for name, folder, entry in problems(sys.argv[1])}
    for path in Path(sys.argv[1], "problems").rglob("task.yml"):
        published.setdefault(path.parent, (f"{path.parent.name} (in no competition)", ["H100"]))
    body = json.dumps([listed(name, folder, gpus) for folder, (name, gpus) in published.items()])
    by_remark = defaultdict(list)
    for board in parse_boards(body.encode()):
        by_remark[board_remarks(board) or "can be profiled as it is"].append(board.name)
    for remark, names in by_remark.items():
        print(f"{len(names)} × {remark}: {', '.join(names)}")
