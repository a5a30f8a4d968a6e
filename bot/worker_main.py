"""A worker's process. Each role loads ahead what its first task would wait for."""

import gc
import importlib
import sys


def _warm_up(role: str) -> None:
    from bot.encoding import decode
    from bot.workers.serving import adapters_of

    if role == "reader":
        from bot.reports.ncu.rep import warm_up
        from bot.workers.tasks import read_shapes

        warm_up()
        importlib.import_module("bot.reports.read")
        adapters_of(read_shapes)
        decode(b" ")
    elif role == "uploads":
        importlib.import_module("bot.workers.reading")
        importlib.import_module("bot.reports.read")
    elif role == "painter":
        from bot.render.charts.plots import times_plot
        from bot.workers.tasks import draw_chart

        draw_chart(times_plot("Loads the fonts", [("once", 1)]))
    elif role == "text":
        from bot.runs.preparation import plan_probe
        from bot.runs.runners.popcorn import judge_replies
        from bot.workers.tasks import outline_zip

        importlib.import_module("bot.reports.outline")
        for task in (outline_zip, plan_probe, judge_replies):
            adapters_of(task)
        decode(b" ")
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    gc.disable()  # imports leave no garbage to look for
    from bot.workers.serving import serve

    serve(lambda: _warm_up(sys.argv[1]))
