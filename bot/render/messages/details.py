"""Details: all that a launch's first view leaves out, and Nsight Compute's own advice."""

import re
from collections.abc import Sequence

from bot.models.outcomes import ShapeResult
from bot.models.runs import Run
from bot.render.emitters import as_discord
from bot.render.layout import call
from bot.render.layout.launch import detail_sections, own_findings
from bot.render.messages.cards import Attachment, Card, Field, card, embed, fields_of
from bot.render.messages.heading import file_button, show_button, title, words_for
from bot.render.phrases import shape_name
from bot.render.sections import DETAILS
from bot.render.text import code, escape, joined, lines, printable, prose, units
from bot.reports.models import RuleMessage

FILE_NAME = "advice.txt"
_TITLE = "Nsight Compute's own advice"
_CAVEAT = "Its estimates look at one unit each, and often miss what limits the kernel."
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!Avg\.)\s+(?=[A-Z])")
# Of Discord's 6,000 characters and 25 fields, the rest is for the title and for what is left out.
_ROOM, _MOST_FIELDS, _FIELD_ROOM = 5_500, 24, 1_024
_NAMES_ROOM = 280


def advice_card(rules: Sequence[RuleMessage]) -> Card:
    """Shows NVIDIA's advice, the largest estimates first."""
    ranked = sorted(rules, key=lambda rule: rule.speedup_percent or 0, reverse=True)
    fields: list[Field] = []
    left_out = []
    for rule in ranked:
        if _fits(longer := [*fields, *_fields(rule)]):
            fields = longer
        else:
            left_out.append(rule)
    said = _CAVEAT if rules else "This file has no advice from Nsight Compute."
    if not left_out:
        return card(embed(_TITLE, said, fields))
    whole = "".join(f"{_heading(rule, rule.title)}\n{rule.message}\n\n" for rule in ranked)
    message = card(embed(_TITLE, said, [*fields, _left_out_field(left_out)]))
    return message.with_files(Attachment(FILE_NAME, printable(whole).encode()))


def _heading(rule: RuleMessage, title: str) -> str:
    gain = rule.speedup_percent or 0
    return joined(title or "Rule", f"up to {gain:.0f}%" if gain >= 1 else None)


def _fields(rule: RuleMessage) -> list[Field]:
    # A long message goes on in another field, from the start of a sentence.
    values: list[str] = []
    for sentence in _SENTENCE_END.split(rule.message):
        text = prose(sentence, len(sentence) + 1)
        if values and units(longer := f"{values[-1]} {text}") <= _FIELD_ROOM:
            values[-1] = longer
        else:
            values.append(text)
    heading = _heading(rule, escape(rule.title, 60))
    return [("\u200b" if n else heading, value) for n, value in enumerate(values)]


def _fits(fields: list[Field]) -> bool:
    return (
        len(fields) <= _MOST_FIELDS
        and all(units(value) <= _FIELD_ROOM for _, value in fields)
        and sum(units(name + value) for name, value in fields) <= _ROOM
    )


def _left_out_field(rules: list[RuleMessage]) -> Field:
    titles = list(dict.fromkeys(escape(rule.title, 60) or "Rule" for rule in rules))
    others = ""
    while units(names := ", ".join(titles)) > _NAMES_ROOM:
        titles, others = titles[:-1], " and others"
    return f"{len(rules)} more in {FILE_NAME}", f"{names}{others}. The file holds all the advice."


def details_cards(run: Run, shape: ShapeResult, index: int) -> tuple[Card, Card, Card]:
    """Returns every finding, then the launch's figures, and then NVIDIA's own messages."""
    analysis = shape.analysis
    assert analysis
    launch, words = analysis.launches[index], words_for(run)
    findings = embed(
        title(run, shape_name(shape), "details"),
        as_discord(*call.verdict_rows(analysis, index), call.benchmark_row(analysis, words)),
        fields_of(
            *(call.finding_section(finding, DETAILS) for finding in analysis.findings),
            *own_findings(analysis, index, DETAILS),
            call.line_times_section(analysis, DETAILS, words.launches),
            call.kernels_section(analysis, DETAILS),
            call.evaluators_section(shape.evaluators_table, DETAILS),
        ),
    )
    is_counted = launch.floor and launch.floor.arithmetic_ns is not None
    no_roofline = "The report lacks the counters for a roofline."
    figures = embed(
        None,
        lines(code(launch.name, 700), None if launch.roofline or is_counted else no_roofline),
        fields_of(*detail_sections(launch, DETAILS)),
    )
    files = [file_button(run), *([show_button(run)] if run.request.can_probe else [])]
    return card(findings, rows=[files]), card(figures), advice_card(launch.rules)
