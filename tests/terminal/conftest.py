import asyncio
import inspect
import json
from dataclasses import dataclass

import pytest

from bot.cli import main
from tests.standins.popcorn_standin import Popcorn
from tests.support import recordings


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """All that it printed, unwrapped."""
        return " ".join(f"{self.out} {self.err}".split())


class Borrowed:
    """The session's warm workers, for the command's own event loop."""

    def __init__(self, workers):
        self._workers, self._loop = workers, asyncio.get_running_loop()

    def __getattr__(self, name):
        async def awaited(*args, **kwargs):
            future = asyncio.run_coroutine_threadsafe(found(*args, **kwargs), self._loop)
            return await asyncio.wrap_future(future)

        found = getattr(self._workers, name)
        return awaited if inspect.iscoroutinefunction(found) else found

    async def aclose(self):
        pass


class Terminal:
    """A signed-in member's shell, in an empty folder."""

    def __init__(self, popcorn, home, capsys):
        self.p, self.home, self.here, self._capsys = popcorn, home, home / "work", capsys
        self.cli_id = popcorn.register("member-1")
        self.here.mkdir()
        (home / ".popcorn.yaml").write_text(f"cli_id: {self.cli_id}\n")

    def kernel(self, name="tensor", data=None):
        path = self.home / f"{name}.py"
        path.write_bytes(recordings.kernel_source(f"matmul/{name}") if data is None else data)
        return path

    async def run(self, *arguments):
        status = await asyncio.to_thread(main, list(map(str, arguments)))
        ran = Ran(status, *self._capsys.readouterr())
        assert self.cli_id not in ran.text
        return ran

    async def profile(self, *flags, kernel="tensor", data=None):
        return await self.run("profile", self.kernel(kernel, data), *flags)

    @property
    def saved(self):
        return sorted(path.name for path in self.here.iterdir())


@pytest.fixture
async def terminal(recorded, workers, tmp_path, monkeypatch, capsys):
    borrowed = Borrowed(workers)
    monkeypatch.setattr("bot.terminal.profile.Workers", lambda *_, **__: borrowed)
    async with Popcorn(recorded) as popcorn:
        shell = Terminal(popcorn, tmp_path, capsys)
        monkeypatch.chdir(shell.here)
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, str(tmp_path))
        monkeypatch.setenv("POPCORN_API_URL", popcorn.url)
        monkeypatch.setenv("POPCORN_BOT_POLL_SECONDS", "0.02")
        yield shell
    assert not (tmp_path / "data").exists()
