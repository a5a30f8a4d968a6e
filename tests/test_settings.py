import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from bot.errors import SetupError
from bot.settings import Settings, load_settings
from tests.support.rig import COMMAND

EXAMPLE = (Path(__file__).parent.parent / "config" / "bot.toml").read_text()


def test_the_example_has_every_setting_and_its_true_default():
    written = tomllib.loads("\n".join(re.findall(r"(?m)^# (\w+ = .*)", EXAMPLE)))
    assert set(written) == set(Settings.model_fields)
    defaults = {key: field.default for key, field in Settings.model_fields.items()}
    stated = {key: value for key, value in defaults.items() if isinstance(value, int | float | str)}
    assert stated.items() <= written.items()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_variable_beats_the_file_however_that_was_saved(tmp_path, encoding):
    path = tmp_path / "bot.toml"
    path.write_bytes("Max-Running = 4\r\nkeep_days = 2\r\n".encode(encoding))
    variables = {"POPCORN_BOT_KEEP_DAYS": '"3"\r', "POPCORN_BOT_OPERATORS": "1, 2;3"}
    settings = load_settings({"POPCORN_BOT_CONFIG": str(path)} | variables)
    assert (settings.max_running, settings.keep_days, settings.operators) == (4, 3, {1, 2, 3})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POPCORN_BOT_MAX_RUNNING", "0"),
        ("POPCORN_BOT_GUILDS", "my server"),
        ("POPCORN_BOT_POLL_SECONDS", "nan"),
        ("POPCORN_API_URL", "example.org"),
        ("POPCORN_BOT_CONFIG", "/no/such/file.toml"),
        ("DISCORD_TOKEN", "Bot hunter2"),
    ],
)
def test_a_bad_setting_is_named_and_a_secret_is_not_repeated(name, value):
    with pytest.raises(SetupError, match=name) as raised:
        load_settings({name: value})
    assert "hunter2" not in str(raised.value)


def test_a_misspelt_key_is_refused(tmp_path):
    (path := tmp_path / "bot.toml").write_text("max_runing = 4")
    with pytest.raises(SetupError, match="max_runing"):
        load_settings({"POPCORN_BOT_CONFIG": str(path)})


async def test_a_misspelt_variable_is_named_by_doctor_and_in_the_log(cli):
    variables = {"POPCORN_BOT_GUILD": "5", "POPCORN_BOT_KEEP_DAYS": "2", "DISCORD_TOKEN": "x"}
    said = "POPCORN_BOT_GUILD is not a setting, and is ignored. Did you mean POPCORN_BOT_GUILDS?"
    printed = (await cli("doctor", env=variables))[1]
    assert said in printed
    assert "KEEP_DAYS" not in printed
    # Discord's address is a closed port, so the bot logs its warning and then gives up.
    assert said in subprocess.run(COMMAND, capture_output=True, text=True, timeout=60).stderr
