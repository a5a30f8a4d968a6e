"""python -m tests.benchmarks.corpus_score [--store OUT] [--public FOLDER]

Scores the probe, and the first finding by fix and by group. --store first takes in what
`corpus_on_gpu` measured of our own submissions. Other people's code and reports are not kept, so
their cases are scored only if FOLDER has each one's NAME.ncu-rep and NAME.py.
"""

import argparse
import json
import lzma
import re
import statistics
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from bot.reports.ncu.rep import read_ncu_rep
from tests.support import corpus
from tests.support.corpus import CASES


def without_machine_paths(report):
    """A dumped report whose files go by their names, and a package's by its own path."""

    def portable(path):
        package = re.search(r"(site-packages|cuda/include)/.*", path)
        return f"env/{package[0]}" if package else PurePosixPath(path).name

    for launch in report["launches"]:
        for instruction in launch.get("instructions") or []:
            if instruction.get("file"):
                instruction["file"] = portable(instruction["file"])
    return report | {
        "sources": {portable(x): text for x, text in report.get("sources", {}).items()}
    }


def store(out):
    times, reports = json.loads((out / "times.json").read_text()), corpus.stored_reports()
    for path in sorted(out.glob("*.ncu-rep")):
        report, name = read_ncu_rep(path, "lead"), f"submissions/{path.stem}"
        # Headers are their authors', and NVIDIA's messages are NVIDIA's.
        report.sources = {x: text for x, text in report.sources.items() if x.endswith("cuda.cu")}
        left_out = {"launches": {"__all__": {"rules"}}}
        reports[name] = without_machine_paths(
            report.model_dump(exclude_defaults=True, exclude=left_out)
        )
    for folder, files in times.items():
        case = CASES.get(f"submissions/{folder}") or CASES[f"pipelines/{folder}"]
        case |= {"device": files["base"]["device"], "us": files["base"]["us"]}
        for repair, facts in case["repairs"].items():
            facts |= {key: files[repair][key] for key in ("us", "passes") if key in files[repair]}
    corpus.store_cases()
    corpus.REPORTS_FILE.write_bytes(lzma.compress(json.dumps(reports).encode()))


def scores(public):
    yield from ((name, corpus.score(name)) for name in corpus.OWN)
    for name, _, found in corpus.public_cases(public):
        yield name, corpus.score_of(name, found.findings)


def print_table(groups):
    for title, found in sorted(groups.items()):
        errors = [100 * x.error for x in found if x.error is not None]
        off = f"off by {statistics.median(errors):.0f}, at most {max(errors):.0f}" if errors else ""
        print(f"{title:<48}{sum(x.is_right for x in found):>4} of {len(found):<5}{off}")
    print()


def print_probe_totals():
    """Sets the sum of each probed call's lines against its time without the probe or ncu."""
    for name in (f"submissions/{x}" for x in corpus.names("submissions")):
        total_ns, us = corpus.diagnosis(name).probe.total_ns, CASES[name]["us"]
        print(f"{name:<48}{f'{total_ns / 1000 / us:.0%} of the call' if total_ns else 'it waits'}")
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for flag in ("--store", "--public"):
        parser.add_argument(flag, type=Path)
    flags = parser.parse_args()
    if flags.store:
        store(flags.store)
    by_group, by_fix = defaultdict(list), defaultdict(list)
    for name, score in scores(flags.public):
        by_group[name.partition("/")[0]].append(score)
        by_fix[f"{score.fix} on {CASES[name]['device']}"].append(score)
        if not score.is_right or (score.error or 0) > 0.25:
            print(name, score)
    print()
    print_probe_totals()
    print_table(by_fix)
    print_table(by_group)
    for given in ("alone", "with_benchmark"):
        verdicts = Counter(case["unseen"][given] for case in CASES.values() if "unseen" in case)
        print(f"public, as first judged, {given}: {dict(verdicts)}")
