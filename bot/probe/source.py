# ---- popcorn-bot's probe. It is added for this one profile, and never to a scored run. ----
# It runs custom_kernel on copies of the inputs: to warm up, to time each line above, and to show
# Nsight Compute the costliest lines. Then it runs it on the real inputs, and returns that result.
# Everything is inside one function, so that no name of yours is replaced.
import typing as _popcorn_typing


def _popcorn_probe(
    kernel: _popcorn_typing.Any, *, entry_line: int, last_line: int, launches: int, aim: bool
) -> _popcorn_typing.Any:
    import copy
    import json
    import linecache
    import sys
    import time
    from collections import Counter, defaultdict
    from collections.abc import Callable
    from contextlib import ExitStack, suppress
    from typing import Any, NamedTuple
    from urllib.parse import quote

    import torch
    from torch.cuda import nvtx

    most_turns, most_lines = 200, 40  # of a loop that are timed; that are reported

    class Visit(NamedTuple):
        line: int
        offset: int  # in the bytecode: a statement over several lines comes back to its first
        turn: int

    class Span(NamedTuple):
        visit: Visit
        ns: float
        state: str  # "timed", "waits" or "untimed"

    def rehearsal(inputs: Any) -> Callable[[], Callable[[], Any]]:
        # The copies keep their addresses from call to call, as a CUDA graph needs.
        leaves = torch.utils._pytree.tree_leaves(inputs)
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        pairs = list(zip(tensors, copy.deepcopy(tensors), strict=True))

        def prepare() -> Callable[[], Any]:
            for original, spare in pairs:
                spare.untyped_storage().copy_(original.untyped_storage())
            args, kwargs = copy.deepcopy(inputs, {id(original): spare for original, spare in pairs})
            torch.ones(32 << 20, dtype=torch.int64, device="cuda")  # clears L2, as a benchmark does
            torch.cuda.synchronize()
            return lambda: kernel(*args, **kwargs)

        return prepare

    def follow(call: Callable[[], Any], enter: Callable[[Visit], None]) -> bool:
        # Tells `enter` of each line of this file as it starts or resumes. False: it had to stop,
        # because nothing may be timed while a CUDA graph is being recorded.
        stack = [Visit(entry_line, -1, 1)]
        turns: Counter[tuple[int, int]] = Counter()
        following = True

        def trace(frame: Any, event: str, _: Any) -> Any:
            nonlocal following
            if event == "call":
                code = frame.f_code
                following = following and code.co_name != "capture_begin"
                if code.co_filename != __file__ or code.co_firstlineno > last_line:
                    return None
                stack.append(stack[-1])
            elif event == "line":
                place = frame.f_lineno, frame.f_lasti
                turns[place] += 1
                stack[-1] = Visit(*place, turns[place])
            elif event == "return":
                stack.pop()
            if following and event in ("line", "return"):
                enter(stack[-1])
            return tracer

        # torch.compile would compile the tracer along with the function that it follows.
        tracer = torch.compiler.disable(trace)
        earlier = sys.gettrace()
        enter(stack[-1])
        sys.settrace(tracer)
        try:
            call()
        finally:
            sys.settrace(earlier)
        return following

    def mark() -> Any:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def hold_gpu(seconds: float) -> Any:
        torch.cuda.synchronize()
        torch.cuda._sleep(int(seconds * 2e9))
        return mark()

    def event_cost() -> float:
        hold_gpu(0.02)
        events = [mark() for _ in range(21)]
        torch.cuda.synchronize()
        return float(events[0].elapsed_time(events[-1]) * 1e6 / 20)

    class Stopwatch:
        # The host queues lines and events while a spin kernel holds the GPU, so the events measure
        # GPU time alone. The spin outlasts any line, unless that line waits for the GPU.
        def __init__(self, spin_seconds: float) -> None:
            self.spin_seconds, self.deadline = spin_seconds, time.monotonic() + 2 + spin_seconds
            self.marks: list[tuple[Visit, Any, Any, str]] = []
            self.visit: Visit | None = None
            self.hold()

        def hold(self) -> None:
            self.spin = self.start = hold_gpu(self.spin_seconds)
            self.renew_at = time.monotonic() + self.spin_seconds / 2
            self.room = 100  # CUDA's queue of launches is finite

        def enter(self, visit: Visit | None) -> None:
            if visit and visit.turn > most_turns:
                visit = None
            if not (visit or self.visit):
                return
            end = mark()
            if self.visit:
                state = "untimed" if not self.spin else "waits" if self.spin.query() else "timed"
                self.marks.append((self.visit, self.start, end, state))
            now, self.visit, self.start, self.room = time.monotonic(), visit, end, self.room - 1
            if visit and self.spin and (self.spin.query() or now > self.renew_at or self.room < 0):
                self.spin = None
                if now < self.deadline:
                    self.hold()

        def spans(self, event_ns: float) -> list[Span]:
            self.enter(None)
            torch.cuda.synchronize()
            return [
                Span(visit, start.elapsed_time(end) * 1e6 - event_ns, state)
                for visit, start, end, state in self.marks
            ]

    def summary(spans: list[Span], event_ns: float) -> tuple[int, int, int, str, str]:
        line, turns = spans[0].visit.line, max(span.visit.turn for span in spans)
        states = {span.state for span in spans} | {"timed" if turns < most_turns else "untimed"}
        state = next(x for x in ("waits", "untimed", "timed") if x in states)
        ns = sum(span.ns for span in spans if span.ns > 0.75 * event_ns)  # less is jitter
        return line, round(ns), turns, state, linecache.getline(__file__, line).strip()[:100]

    def note(**figures: object) -> Any:
        # The figures travel in the report, as a range's name. A " there would break ncu's CSV.
        return nvtx.range("{}", "popcorn probe " + quote(json.dumps(figures), safe=" ,:[](){}=*+"))

    def capture(call: Callable[[], Any], wanted: set[Visit] | None) -> None:
        with ExitStack() as ranges:

            def enter(visit: Visit) -> None:
                ranges.close()
                if wanted is None or visit in wanted:
                    ranges.enter_context(nvtx.range("custom_kernel"))
                    ranges.enter_context(nvtx.range(f"line {visit.line}"))

            follow(call, enter)

    def measure(inputs: Any) -> None:
        prepare = rehearsal(inputs)
        # Compiling and autotuning take one call, and recording a CUDA graph up to two more.
        for warm_up in range(4):
            call, began = prepare(), time.monotonic()
            call()
            host_seconds = time.monotonic() - began
            torch.cuda.synchronize()
            seconds = time.monotonic() - began
            if warm_up and seconds > 2:
                break

        event_ns, timings = event_cost(), []
        for _ in range(3 if seconds < 0.3 else 1):
            call, watch = prepare(), Stopwatch(max(0.03, 3 * host_seconds))
            if follow(call, watch.enter):
                timings.append(watch.spans(event_ns))
        if not timings:
            raise RuntimeError("each call records a CUDA graph")
        spans = min(
            timings, key=lambda x: (sum(s.state != "timed" for s in x), sum(s.ns for s in x))
        )
        by_line: defaultdict[int, list[Span]] = defaultdict(list)
        for span in spans:
            by_line[span.visit.line].append(span)
        lines = [summary(own, event_ns) for own in by_line.values()]
        lines = sorted((x for x in lines if x[1]), key=lambda x: -x[1])
        if not lines:
            raise RuntimeError("no line used the GPU")

        # ncu stops at its launch limit, so each line gets a call of its own, the costliest first.
        # Of a line in a loop, only the longest turn is captured.
        longest = {x.visit[:2]: x.visit for x in sorted(spans, key=lambda span: span.ns)}
        order = [x[0] for x in lines]
        alone = min(launches + 2, int(5 / max(seconds, 0.01))) if aim else 0
        rest = [ns for _, ns, _, state, _ in lines[most_lines:] if state == "timed"]
        # The order in which the lines did their main work tells which of them are neighbours.
        main = sorted(spans.index(max(by_line[x], key=lambda s: s.ns)) for x in order[:most_lines])
        sequence = [spans[index].visit.line for index in main]
        with note(aimed=aim, lines=lines[:most_lines], other_ns=sum(rest), sequence=sequence):
            for group in filter(None, [*([line] for line in order[:alone]), order[alone:]]):
                wanted = {visit for visit in longest.values() if visit.line in group}
                capture(prepare(), wanted if aim else None)
            torch.cuda.synchronize()

    is_first_call = True

    def custom_kernel(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_first_call
        with ExitStack() as ranges:
            if is_first_call:
                is_first_call = False
                with suppress(Exception):
                    nvtx.range_pop()  # the evaluator's own range, if it has one
                    ranges.callback(nvtx.range_push, "probe done")  # for the evaluator to close
                    try:
                        measure((args, kwargs))
                    except Exception as error:  # if it is the kernel's, the call below raises it
                        ranges.enter_context(note(failed=f"{type(error).__name__}: {error}"[:120]))
                        ranges.enter_context(nvtx.range("custom_kernel"))
            return kernel(*args, **kwargs)

    return custom_kernel
