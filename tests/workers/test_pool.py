import asyncio
import contextvars

from bot.workers.pool import CLICK, Priority, Urgency, WorkerPool, current_member
from bot.workers.process import Call


def work(name): ...


class Hand:
    """Stands in for a worker: each task lasts until the test ends it."""

    is_ready = True

    def __init__(self, under_way):
        self._under_way = under_way

    async def call(self, call, _seconds):
        task = call.arguments["name"]
        self._under_way[task], self.last_task = asyncio.Event(), task
        try:
            await self._under_way[task].wait()
        finally:
            del self._under_way[task]


class Scene:
    def __init__(self, size):
        self._under_way, self.tasks = {}, {}
        self.workers = [Hand(self._under_way) for _ in range(size)]
        self._pool = WorkerPool(self.workers)

    async def ask(self, name, priority, heavy=False, member=None):
        (context := contextvars.copy_context()).run(current_member.set, member)
        calling = self._pool.call(Call(work, name), priority, heavy=heavy)
        self.tasks[name] = asyncio.create_task(calling, context=context)
        return await self.under_way()

    async def end(self, name):
        self._under_way[name].set()
        return await self.under_way()

    async def under_way(self):
        for _ in range(5):
            await asyncio.sleep(0)
        return set(self._under_way)


def result(run):
    return Priority(Urgency.RESULT, run)


async def test_a_click_goes_first_then_the_earliest_run_and_last_the_background():
    scene = Scene(1)
    await scene.ask("first", result(3))
    await scene.ask("background", Priority(Urgency.BACKGROUND, 1))
    await scene.ask("later", result(5))
    await scene.ask("earlier", result(4))
    await scene.ask("click", CLICK)
    order = ["first", "click", "earlier", "later", "background"]
    assert [await scene.end(name) for name in order] == [*({x} for x in order[1:]), set()]


async def test_huge_files_and_the_background_leave_a_worker_to_the_rest():
    scene = Scene(2)
    await scene.ask("huge", result(1), heavy=True)
    await scene.ask("huge too", result(2), heavy=True)
    assert await scene.ask("background", Priority(Urgency.BACKGROUND)) == {"huge"}
    assert await scene.ask("usual", result(3)) == {"huge", "usual"}
    assert await scene.end("usual") == {"huge"}
    assert await scene.end("huge") == {"huge too"}
    assert await scene.end("huge too") == {"background"}
    await scene.end("background")


async def test_a_worker_that_a_huge_file_wore_out_leaves_the_warm_one_to_the_rest():
    scene = Scene(2)
    await scene.ask("huge", result(1), heavy=True)
    (worn,) = (x for x in scene.workers if hasattr(x, "last_task"))
    worn.is_ready = False
    await scene.end("huge")
    await scene.ask("huge too", result(1), heavy=True)
    assert await scene.ask("usual", result(2)) == {"huge too", "usual"}
    assert worn.last_task == "huge too"
    for task in scene.tasks.values():
        task.cancel()


async def test_a_cancelled_task_gives_up_its_worker_or_its_place():
    scene = Scene(1)
    for run, name in enumerate(("running", "waiting", "last")):
        await scene.ask(name, result(run))
    scene.tasks["waiting"].cancel()
    scene.tasks["running"].cancel()
    assert await scene.under_way() == {"last"}
    await scene.end("last")


async def test_one_members_many_clicks_hold_up_another_for_one_task_at_most():
    scene = Scene(1)
    for n in range(5):
        await scene.ask(f"click {n}", CLICK, member=1)
    await scene.ask("another's result", result(9), member=2)
    assert await scene.end("click 0") == {"another's result"}
    assert await scene.end("another's result") == {"click 1"}
    for task in scene.tasks.values():
        task.cancel()
