"""torch.profiler's Chrome trace, from NVIDIA or AMD, which is read one event at a time.

Its metadata names its author's host, job and files. Of that, only the GPUs' names are read.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from bot.reports import limits
from bot.reports.models import Report, UnreadableFile
from bot.reports.text import Export, Start, text_of
from bot.reports.timelines.builder import (
    TORCH_COPY,
    Interval,
    TimelineBuilder,
    interval,
    kernel_name,
    range_name,
)
from bot.units import counted

_CHUNK_CHARS = 1 << 16
_LONGEST_OPENING = 100
_BETWEEN = re.compile(r"[\s,]*")

# The capitalised categories are those of PyTorch 1.
_KERNELS = ("kernel", "Kernel")
_COPIES = ("gpu_memcpy", "gpu_memset", "Memcpy", "Memset")
_RANGE = "user_annotation"
_WANTED = (*_KERNELS, *_COPIES, _RANGE)
_ON_HOST = ("cpu_op", "cuda_runtime", "python_function", "Operator")
_CATEGORY = re.compile(rf'"cat" ?: ?"(?:{"|".join(_WANTED + _ON_HOST)})"|"PyTorch Profiler \(')
_EVENT_START = re.compile(r'\{\s{0,20}"ph"\s?:')
_EVENTS, _DEVICES = "traceEvents", "deviceProperties"
_LATEST_US = 1e16
_HOW_TO_TRACE = "Profile with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]."


# The items of a huge JSON file's arrays, one at a time. torch.profiler pastes names and paths into
# its trace unescaped, so a parser of whole documents would refuse many real traces. Here a bad item
# costs only itself, and all else is not parsed.


def _damaged() -> UnreadableFile:
    return UnreadableFile("The trace is damaged or cut short.", "Export it again and resend it.")


def json_text(value: object) -> str:
    """Returns text without halves of surrogate pairs, which JSON can spell and nothing stores."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


class JsonArrays:
    def __init__(self, file: TextIO, item_start: re.Pattern[str]) -> None:
        # `item_start` finds the next item after one that is not JSON.
        self._file, self._item_start = file, item_start
        self._text, self._at = file.read(_CHUNK_CHARS).lstrip("\ufeff"), 0
        self._decode = json.JSONDecoder(strict=False).raw_decode
        self.bad_items = 0

    def _read_on(self, keep_from: int) -> bool:
        """Doubles what is kept, so that a long item is parsed only a few times."""
        kept = self._text[keep_from:]
        more = self._file.read(max(_CHUNK_CHARS, len(kept)))
        self._text, self._at = kept + more, 0
        return bool(more)

    def enter_whole(self) -> bool:
        """Enters the file, if that is itself an array."""
        if is_array := self._text.lstrip().startswith("["):
            self._at = self._text.index("[") + 1
        return is_array

    def next_key(self, *keys: str) -> str | None:
        """Enters the next array that has one of these keys."""
        opening = re.compile(rf'"({"|".join(keys)})"\s{{0,20}}:\s{{0,20}}\[')
        while not (found := opening.search(self._text, self._at)):
            if not self._read_on(max(self._at, len(self._text) - _LONGEST_OPENING)):
                return None
        self._at = found.end()
        return found[1]

    def _get_past_fault(self, start: int) -> None:
        # The item is bad if another follows it. Otherwise the text so far ends inside it.
        if following := self._item_start.search(self._text, start + 1):
            self._at = following.start()
            self.bad_items += 1
        elif len(self._text) - start > limits.MAX_LINE_CHARS or not self._read_on(start):
            raise _damaged()
        if self.bad_items > limits.MAX_BAD_EVENTS:
            raise _damaged()

    def items(self) -> Iterator[object]:
        while True:
            gap = _BETWEEN.match(self._text, self._at)
            start = gap.end() if gap else self._at
            try:
                item, self._at = self._decode(self._text, start)
            except (ValueError, RecursionError):
                if self._text.startswith("]", start):
                    self._at = start
                    return
                self._get_past_fault(start)
            else:
                yield item


def _ns(us: object) -> int | None:
    return round(us * 1000) if isinstance(us, int | float) and abs(us) < _LATEST_US else None


def _times(event: dict[str, Any]) -> Interval:
    start, length = _ns(event.get("ts")), _ns(event.get("dur"))
    return None if start is None or length is None else interval(start, start + length)


def _whole(*values: object) -> int | None:
    return next((x for x in values if isinstance(x, int) and 0 <= x < 2**63), None)


class _Trace:
    def __init__(self) -> None:
        self.builder = TimelineBuilder()
        self._names: dict[int | None, str] = {}
        self._items = 0

    def _objects(self, items: Iterable[object]) -> Iterator[dict[str, Any]]:
        for item in items:
            self._items += 1
            if self._items > limits.MAX_TRACE_EVENTS:
                raise UnreadableFile(
                    f"The trace has more than {limits.MAX_TRACE_EVENTS:,} events.",
                    "Trace a shorter part of the run, without with_stack.",
                )
            if isinstance(item, dict):
                yield item

    def _add(self, category: str, event: dict[str, Any]) -> None:
        name, times = json_text(event.get("name")), _times(event)
        details = args if isinstance(args := event.get("args"), dict) else {}
        gpu = _whole(details.get("device"), event.get("pid")) or 0
        if category == _RANGE:
            self.builder.add_range(range_name(name), times)
        elif category in _COPIES or TORCH_COPY.match(name):
            self.builder.add_copy(gpu, name or "Other copy", times, _whole(details.get("bytes")))
        else:
            self.builder.add_kernel(gpu, kernel_name(name), times)

    def read_events(self, items: Iterable[object]) -> None:
        for event in self._objects(items):
            if (category := event.get("cat")) in _WANTED and event.get("ph") == "X":
                self._add(category, event)

    def read_devices(self, items: Iterable[object]) -> None:
        for device in self._objects(items):
            if len(self._names) < limits.MAX_GPUS:
                name = json_text(device.get("name"))[: limits.MAX_GPU_NAME_CHARS]
                self._names[_whole(device.get("id"))] = name

    def device(self) -> str | None:
        """Returns the GPU's name. On AMD, kernels may number devices otherwise than their list."""
        used = {self._names.get(gpu, "") for gpu in self.builder.gpus} - {""}
        every = set(self._names.values())
        return ", ".join(sorted(used or (every if len(every) == 1 else ()))) or None


def find_start(line: str, _following: Iterator[str]) -> Start | None:
    """Finds a trace by torch.profiler's own categories, since many tools write Chrome traces."""
    return Start() if '"' in line and _CATEGORY.search(line) else None


def read_export(exports: Sequence[Export]) -> Report:
    trace = _Trace()
    with text_of(exports[0].open_file) as file:
        arrays = JsonArrays(file, _EVENT_START)
        key = _EVENTS if arrays.enter_whole() else arrays.next_key(_EVENTS, _DEVICES)
        unread = {_EVENTS: trace.read_events, _DEVICES: trace.read_devices}
        while key:
            unread.pop(key)(arrays.items())
            key = arrays.next_key(*unread) if unread else None
    if _EVENTS in unread:
        raise UnreadableFile(
            "This file has events of a torch.profiler trace, but is not a complete trace.",
            "Send the file that export_chrome_trace wrote.",
        )
    report = trace.builder.report("torch-trace", "GPU", _HOW_TO_TRACE)
    report.device = trace.device()
    if arrays.bad_items:
        report.is_partial = True
        events = counted(arrays.bad_items, "event")
        report.warnings.append(f"The totals leave out {events} whose JSON is damaged.")
    return report
