"""A result as JSON: what `report --json` gives, and the facts of the run."""

import json
from typing import Any

from bot.models.outcomes import Failure
from bot.operations.report import report_json
from bot.terminal.result import Result
from bot.wording import PROFILE_COMMAND, worded

_ASKED = {
    *("file_name", "leaderboard", "gpu", "provider", "probe"),
    *("shape", "kernel", "kernel_name_base", "launches"),
}


def result_json(result: Result) -> str:
    outcome = result.outcome
    reports = {
        position: report_json(shape.analysis, result.comparison(position), PROFILE_COMMAND)
        for position, shape in enumerate(outcome.shapes)
        if shape.analysis
    }
    failure = outcome.failure or next((x.failure for x in outcome.shapes if x.failure), None)
    run = {
        "ok": result.is_ok,
        "failure": _failure(failure),
        "log": outcome.log,
        "notes": result.notes,
        "request": result.request.model_dump(include=_ASKED),
        "shapes": [_shape(result, position) for position in result.order],
    }
    lead = {} if result.lead is None else reports[result.lead]
    every = {"reports": list(reports.values())} if len(outcome.shapes) > 1 else {}
    return json.dumps(run | lead | every, indent=2)


def _failure(failure: Failure | None) -> dict[str, Any] | None:
    if failure is None:
        return None
    return failure.model_dump(mode="json") | {"advice": worded(failure.advice, PROFILE_COMMAND)}


def _shape(result: Result, position: int) -> dict[str, Any]:
    shape, compared = result.outcome.shapes[position], result.compared.get(position)
    return {
        "shape": shape.index,
        "spec": shape.spec,
        "time_ns": shape.total_ns,
        "floor": shape.floor and shape.floor.model_dump(),
        "verdict": shape.analysis and shape.analysis.verdict,
        "change": compared and compared.comparison.headline,
        "baseline": compared and str(compared.baseline),
        "failure": _failure(shape.failure),
        "wrong": shape.wrong,
        "printed": shape.printed and shape.printed.model_dump(),
        "evaluators_table": (table := shape.evaluators_table)
        and report_json(table, None, PROFILE_COMMAND)["kernels"],
        "zip": shape.archive,
        "log": shape.log,
        "download_url": shape.download_url,
    }
