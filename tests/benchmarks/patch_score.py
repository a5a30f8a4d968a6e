"""python -m tests.benchmarks.patch_score FOLDER [--public FOLDER] [--store OUT]

Writes the patches of the corpus's cases into FOLDER, for `corpus_on_gpu ... evaluate`. --store
takes in what that measured. Prints how many cases got a patch, and how many passed and were faster.
--public is as for `corpus_score`.
"""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path

from bot.analysis.patches.edits import applied
from tests.support import corpus
from tests.support.corpus import CASES, WORTH_MAKING
from tests.support.recordings import FIXTURES


def write(folder, name, source, patches):
    case = CASES[name]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "base.py").write_text(source.text)
    for patch in patches:
        (folder / f"{patch.digest}.py").write_text(applied(source.text, patch.edits))
    if "leaderboard" in case:
        (folder / "case.json").write_text(json.dumps(case))
    else:
        shutil.copy((FIXTURES / case["source"]).with_name("problem.py"), folder)


def measured(patch, times):
    facts = times[patch.digest]
    passes = facts.get("passes", False)
    saved = {"saves": round(1 - facts["us"] / times["base"]["us"], 3)} if passes else {}
    return {"says": patch.says, "passes": passes} | saved


def print_score(group, cases):
    gaining = [x for name, x in cases.items() if corpus.has_something_to_gain(name)]
    results = [x for patches in cases.values() for x in patches]
    timed = list(filter(None, results))
    print(
        f"{group}: {sum(map(bool, gaining))} of {len(gaining)} with something to gain get a patch. "
        f"Of {len(results)} patches, {len(timed)} were run, {sum(x['passes'] for x in timed)} "
        f"passed, and {sum(x.get('saves', 0) >= WORTH_MAKING for x in timed)} saved 10% or more."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for flag in ("folder", "--store", "--public"):
        parser.add_argument(flag, type=Path)
    flags, groups = parser.parse_args(), defaultdict(dict)
    times = json.loads((flags.store / "times.json").read_text()) if flags.store else {}
    for name, source, analysis in corpus.with_sources(flags.public):
        case, patches, folder = CASES[name], analysis.patches, name.replace("/", "-")
        if patches:
            write(flags.folder / folder, name, source, patches)
        if folder in times:
            case["patches"] = {x.digest: measured(x, times[folder]) for x in patches}
        results = [case.get("patches", {}).get(x.digest) for x in patches]
        groups["public" if "repo" in case else "own"][name] = results
        for patch, result in zip(patches, results, strict=True):
            print(name, result or patch.says)
    if flags.store:
        corpus.store_cases()
    for group, cases in groups.items():
        print_score(group, cases)
