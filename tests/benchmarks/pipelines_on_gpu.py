"""python3 -m tests.benchmarks.pipelines_on_gpu OUT [VARIANT...]

On a Hopper GPU with nvcc, ncu and PyTorch: builds, checks and times each variant in
tests/fixtures/pipelines and each of its repairs, and profiles the variant. OUT gets a zip for each
variant, and truth.json.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from triton.testing import do_bench_cudagraph

SOURCES = Path(__file__).parent.parent / "fixtures/pipelines"
PLAN = json.loads((SOURCES / "variants.json").read_text())
NVCC = "nvcc -std=c++17 -O3 -gencode=arch=compute_90a,code=sm_90a"
NCU = "ncu --set full --import-source 1 --launch-count 1 --cache-control all --clock-control none"
# A report records its environment.
ENV = {name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH") if name in os.environ}
LEAST_SPEEDUP = 1.1


def settings(name, repair="base"):
    """Macros as NAME=VALUE, and compiler flags. A later value replaces an earlier one."""
    variant = PLAN["variants"][name]
    layers = [PLAN["defaults"][variant["source"]], variant["settings"]]
    layers += [] if repair == "base" else [variant["repairs"][repair]]
    return dict(word.partition("=")[::2] for word in " ".join(layers).split())


def call(folder, *command):
    return subprocess.check_output(command, cwd=folder, env=ENV, text=True, timeout=90)


def build(folder, name, repair):
    flags = [f"-D{key}={value}" if value else key for key, value in settings(name, repair).items()]
    call(folder, *NVCC.split(), *flags, PLAN["variants"][name]["source"], "-o", f"{name}.{repair}")


def cublas_us(macros):
    a, b = (
        torch.rand(int(macros[side]), int(macros["DEPTH"]), device="cuda").sub(0.5).bfloat16()
        for side in ("ROWS", "COLUMNS")
    )
    return round(1000 * do_bench_cudagraph(lambda: a @ b.T, rep=2, return_mode="median"), 2)


def measure(folder, name):
    variant = PLAN["variants"][name]
    base = float(call(folder, f"./{name}.base"))
    repairs = {repair: float(call(folder, f"./{name}.{repair}")) for repair in variant["repairs"]}
    best = min(repairs, key=repairs.get)
    return {
        "about": variant["about"],
        "base_us": base,
        "base_again_us": float(call(folder, f"./{name}.base")),
        "repairs_us": repairs,
        "best_repair": best if base / repairs[best] >= LEAST_SPEEDUP else None,
    } | ({"cublas_us": cublas_us(settings(name))} if variant["source"] == "gemm.cu" else {})


def capture(folder, name, out):
    call(folder, *NCU.split(), "--export", name, f"./{name}.base")
    with zipfile.ZipFile(out / f"{name}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=9) as packed:
        packed.write(folder / f"{name}.ncu-rep", f"{name}.ncu-rep")


def main(out, names):
    out.mkdir(parents=True, exist_ok=True)
    folder = shutil.copytree(SOURCES, Path(tempfile.mkdtemp(), "pipelines"))
    builds = [(name, r) for name in names for r in ("base", *PLAN["variants"][name]["repairs"])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: build(folder, *job), builds))
    truth = {
        "gpu": torch.cuda.get_device_name(),
        "method": "Warm, by CUDA events: the median of 41 replays of a graph of 10 launches. "
        f"A best repair is at least {LEAST_SPEEDUP} times as fast as the base.",
        "variants": {},
    }
    for name in names:
        truth["variants"][name] = measure(folder, name)
        print(name, truth["variants"][name], flush=True)
        capture(folder, name, out)
        (out / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(PLAN["variants"]))
