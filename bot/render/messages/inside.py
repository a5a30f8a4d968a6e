"""The fields about what goes on inside a launch."""

from bot.analysis.models import LaunchAnalysis
from bot.render.messages.embeds import Field
from bot.render.plain import inside
from bot.render.plain.floor import assumptions, launch_distance
from bot.render.plain.text import block, code, escape, joined, lines, prose
from bot.units import percent


def waits_field(launch: LaunchAnalysis) -> Field:
    return inside.WAITS_TITLE, lines(*inside.wait_lines(launch), inside.waits_note(launch))


def loops_field(launch: LaunchAnalysis, most: int, note: str | None = None) -> Field:
    rows = [
        lines(
            joined(code(inside.loop_place(x)), f"**{percent(x.share)}**", inside.loop_figures(x)),
            escape(inside.loop_opcodes(x)),
        )
        for x in launch.loops[:most]
    ]
    return "Hot loops", lines(*rows, note and prose(note, 300))


def detail_fields(launch: LaunchAnalysis) -> list[Field]:
    distance, phases = launch_distance(launch), inside.phase_lines(launch)
    floor = [f"**{distance}.**", " ".join(assumptions(launch.floor))] if launch.floor else []
    barriers = [prose(row, 300) for row in inside.barrier_lines(launch)]
    mix = inside.mix_lines(launch) if launch.origin != "library" else []
    return [
        ("The floor", lines(*floor)),
        (inside.WAITS_TITLE, lines(*barriers, inside.waits_note(launch))),
        ("Phases", block(phases) if phases else ""),
        loops_field(launch, len(launch.loops)),
        ("Instruction mix", block(mix) if mix else ""),
    ]
