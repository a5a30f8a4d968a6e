"""The bundled kernels, and their recorded runs in the API's forms."""

import base64
import gzip
import io
import json
import statistics
import tarfile
import zipfile
from collections.abc import Collection
from functools import cache
from importlib import resources
from typing import Any

from bot.probe.insertion import with_probe

FOLDER = resources.files("bot.demo") / "recordings"
BOARD, GPU = "matmul_demo", "H100"
PROBED, PROBED_BOARD = "grayscale.py", "grayscale_v2"
MEMBER = {"user_id": "100000000000000001", "user_name": "member-1"}
TIMELINE, PIPELINE = "timeline.sqlite", "starved_pipeline.zip"
# By file and shape, where None is all shapes.
PROFILES: dict[tuple[str, int | None], str] = {
    (PROBED, 5): "probed_grayscale",
    ("naive.py", 2): "hosted_naive",
    ("tiled.py", 2): "hosted_tiled",
    ("tiled.py", None): "hosted_tiled_all_shapes",
    ("tensor.py", 2): "hosted_tensor",
    ("tensor.py", None): "hosted_tensor_all_shapes",
    ("graph.py", 2): "hosted_graph",
    ("compile_error.py", 2): "hosted_compile_error",
    ("wrong_result.py", 2): "hosted_wrong_result",
}
# A ranked run as the API sends it to a waiting client, with each stage's whole output.
RANKED = {"tiled.py": "ranked_tiled"}
# By file and the API's name for the mode.
SUBMISSIONS = {
    ("tensor.py", "test"): "async_test_pass",
    ("tensor.py", "benchmark"): "async_benchmark",
    ("tensor.py", "leaderboard"): "async_ranked",
    ("wrong_result.py", "test"): "async_test_fail",
    ("wrong_result.py", "leaderboard"): "async_ranked_failed",
}

_DEVICE = "NVIDIA H200"
_RANKED_STAGES = ("test", "benchmark", "leaderboard")

FIRST = "small_tiles.py"
KERNELS = [FIRST, *dict.fromkeys(name for name, _ in PROFILES)]
# What Try it writes for two of those.
PATCHED = {FIRST: "large_tiles.py", PROBED: "grayscale_no_copy.py"}
RECORDED = [*KERNELS, *PATCHED.values()]


def content(name: str) -> bytes:
    if (packed := FOLDER / f"{name}.gz").is_file():
        return gzip.decompress(packed.read_bytes())
    return (FOLDER / name).read_bytes()


@cache
def reply(name: str) -> Any:
    return json.loads(content("api.json"))[name]


def board_of(name: str) -> str:
    return PROBED_BOARD if name in (PROBED, PATCHED[PROBED]) else BOARD


def board(name: str) -> Any:
    """Returns the leaderboard of this example."""
    return next(x for x in reply("leaderboards") if x["name"] == board_of(name))


def kernel_named(source: bytes, *, probed: bool = False) -> str | None:
    """Returns which example this is, whatever its line endings and directives."""

    def sent(name: str) -> bytes:
        return with_probe(content(name).decode()).encode() if probed else content(name)

    def code(text: bytes) -> list[bytes]:
        return [line for line in text.strip().splitlines() if not line.startswith(b"#!POPCORN")]

    return next((name for name in RECORDED if code(sent(name)) == code(source)), None)


# The examples' runs in the API's forms, put together from the recordings, stage by stage. A stage
# is `test`, `benchmark`, `leaderboard`, or `profile.N` for shape N.


def profile(name: str, shape: int | None, *, probed: bool) -> bytes:
    """Returns the reply's body. A `shape` of None is all of them."""
    if _is_as_replied(name, probed) and (whole := PROFILES.get((name, shape))):
        return content(f"{whole}.body")
    specs = dict(enumerate(board(name)["task"]["benchmarks"]))
    specs = specs if shape is None else {shape: specs[shape]}
    runs = _stages(name, [f"profile.{index}" for index in specs], probed=probed)
    result = {
        "success": True,
        "system": {"gpu": _DEVICE},
        "runs": runs,
        "profile_metadata": {"benchmark_specs": specs},
    }
    return f"event: result\ndata: {json.dumps({'results': [result]})}\n\n".encode()


def submission(name: str, mode: str) -> Any:
    """Returns the example's submission, as the polling route gives it."""
    if whole := SUBMISSIONS.get((name, mode)):
        return reply(whole)
    wanted = _RANKED_STAGES if mode == "leaderboard" else (mode,)
    recorded, runs = _stages(name, wanted, probed=False), []
    for stage in wanted:
        runs.append(_polled(name, stage, recorded[stage]))
        if not runs[-1]["passed"]:
            break
    if mode == "leaderboard":  # the service runs it on a secret seed too
        runs += [run | {"secret": True} for run in runs]
    return {"user_id": MEMBER["user_id"], "done": True, "runs": runs}


def _polled(name: str, stage: str, evaluation: Any) -> Any:
    run = evaluation["run"]
    return {
        "mode": stage,
        "secret": False,
        "runner": GPU,
        "passed": run["passed"],
        "score": _score(name, run["result"]) if stage == "leaderboard" else None,
        "result": run["result"],
        "diagnostics": run | {"compilation": evaluation["compilation"]},
    }


def _score(name: str, figures: dict[str, str]) -> float:
    """Returns the score in seconds, by the service's rule."""
    means = [float(value) / 1e9 for key, value in figures.items() if key.endswith(".mean")]
    is_last = board(name)["task"]["ranking_by"] == "last"
    return means[-1] if is_last else statistics.geometric_mean(means)


def _stages(name: str, wanted: Collection[str], *, probed: bool) -> dict[str, Any]:
    """Returns those of the wanted stages that were recorded."""
    kernel = name.removesuffix(".py")
    prefix = f"{kernel}-{'probed' if probed else 'plain'}-"
    measured = json.loads(content("measured.json"))
    stages = {x: measured[prefix + x] for x in wanted if prefix + x in measured}
    if profiles := {prefix + x: stages[x] for x in stages if x.startswith("profile.")}:
        for run, archive in _zips(kernel, profiles).items():
            profiles[run]["profile"] = {"trace": base64.b64encode(archive).decode()}
    if _is_as_replied(name, probed) and len(stages) < len(wanted):
        stages = _in_replies(name) | stages
    return {stage: stages[stage] for stage in wanted if stage in stages}


def _is_as_replied(name: str, probed: bool) -> bool:
    # The whole replies are of files without the probe, but for the one that needs it.
    return probed == (name == PROBED)


def _in_replies(name: str) -> dict[str, Any]:
    replies = [reply for (file, _), reply in PROFILES.items() if file == name]
    stages: dict[str, Any] = {}
    for reply in filter(None, [*replies, RANKED.get(name)]):
        event = json.loads(content(f"{reply}.body").rpartition(b"\ndata: ")[2])
        stages |= event["results"][0]["runs"]
    return stages


def _zips(kernel: str, runs: Collection[str]) -> dict[str, bytes]:
    """Returns the zips by run. A kernel that does not compile has none."""
    packed = FOLDER / f"measured_{kernel}.tar.xz"
    if not packed.is_file():
        return {}
    zips: dict[str, io.BytesIO] = {}
    with packed.open("rb") as file, tarfile.open(fileobj=file) as tar:
        for entry in tar:
            run, _, file_name = entry.name.partition("/")
            if run in runs and (report := tar.extractfile(entry)):
                into = zips.setdefault(run, io.BytesIO())
                with zipfile.ZipFile(into, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    archive.writestr(file_name, report.read())
    return {run: archive.getvalue() for run, archive in zips.items()}
