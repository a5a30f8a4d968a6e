"""torch.profiler's Chrome trace: `prof.export_chrome_trace()`, on NVIDIA or AMD.

Its metadata names its author's host, job and files. Of that, only the GPUs' names are read.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bot.reports import limits
from bot.reports.models import Report, UnreadableFile
from bot.reports.text import text_of
from bot.reports.text_file import Export, Start
from bot.reports.timelines.builder import Interval, TimelineBuilder, interval
from bot.reports.timelines.json_arrays import JsonArrays, json_text
from bot.reports.timelines.names import TORCH_COPY, kernel_name, range_name
from bot.units import counted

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
        """On AMD, a kernel's device may be numbered otherwise than the list of devices."""
        used = {self._names.get(gpu, "") for gpu in self.builder.gpus} - {""}
        every = set(self._names.values())
        return ", ".join(sorted(used or (every if len(every) == 1 else ()))) or None


def find_start(line: str, _following: Iterator[str]) -> Start | None:
    """By torch.profiler's own categories, since many tools write Chrome traces."""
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
            "This has events of a torch.profiler trace, but is not a whole trace.",
            "Send the file that export_chrome_trace wrote.",
        )
    report = trace.builder.report("torch-trace", "GPU", _HOW_TO_TRACE)
    report.device = trace.device()
    if arrays.bad_items:
        report.is_partial = True
        events = counted(arrays.bad_items, "event")
        report.warnings.append(f"The totals leave out {events} whose JSON is damaged.")
    return report
