"""Settings: a TOML file, overridden by the environment. config/bot.toml explains each key."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)
from yarl import URL

from bot.encoding import decode_text
from bot.errors import SetupError

PREFIX = "POPCORN_BOT_"
DEFAULT_API_URL = "https://site--bot--dxfjds728w5v.code.run"
_GET_A_TOKEN = (
    "Get one at https://discord.com/developers/applications: your application, Bot, Reset Token."
)
BAD_TOKEN = f"Discord rejects the token in DISCORD_TOKEN. {_GET_A_TOKEN}"
# Variables named by popcorn-cli or by custom. Of two for one key, the later wins.
OTHER_VARIABLES = {
    "DISCORD_TOKEN": "discord_token",
    "DISCORD_API_URL": "discord_api_url",
    "DISCORD_GATEWAY_URL": "discord_gateway_url",
    "POPCORN_API_URL": "api_url",
    "POPCORN_ADMIN_TOKEN": "admin_token",
    "BREV_PROFILER_URL": "brev_url",
    "POPCORN_BREV_PROFILER_URL": "brev_url",
}


def _address(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        url = URL(value)
        if url.scheme not in schemes or not url.host:
            raise ValueError(f"must be an address that starts with {schemes[0]}://")
        return value.rstrip("/")

    return AfterValidator(check)


def _expanded(path: Path) -> Path:
    """Expands ~ as a shell does it, which leaves ~NAME alone if there is no such user."""
    try:
        return path.expanduser()
    except RuntimeError:
        return path


def _split_ids(value: object) -> object:
    if isinstance(value, str):
        return [part for part in re.split(r"[\s,;]+", value) if part]
    return [value] if isinstance(value, int) else value


HttpAddress = Annotated[str, _address("https", "http")]
Ids = Annotated[frozenset[int], BeforeValidator(_split_ids)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    discord_token: SecretStr | None = None
    discord_api_url: HttpAddress | None = None
    discord_gateway_url: Annotated[str, _address("wss", "ws")] | None = None
    api_url: HttpAddress = DEFAULT_API_URL
    brev_url: HttpAddress | None = None
    admin_token: SecretStr | None = None

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("popcorn-bot"))
    secret_key: SecretStr | None = None
    keep_days: Positive = 14
    keep_gb: Positive = 20

    guilds: Ids = frozenset()
    operators: Ids = frozenset()
    moderator_roles: Ids = frozenset()

    privacy_url: Annotated[HttpAddress, Field(max_length=500)] | None = None
    paste_cli_id: bool = True

    max_running: Count = 16
    max_waiting: Count = 5
    full_shapes: Count = 3
    probe: bool = True
    poll_seconds: Positive = 5
    standings_seconds: Positive = 60
    silence_seconds: Positive = 60
    grace_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 20
    readers: Count | None = None
    worker_seconds: Positive = 120
    worker_mib: Annotated[int, Field(ge=512)] = 2048

    health_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    health_host: str = "127.0.0.1"

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, value: Path) -> Path:
        return _expanded(value).absolute()

    @field_validator("discord_token", "admin_token")
    @classmethod
    def _fits_a_header(cls, value: SecretStr | None) -> SecretStr | None:
        if value and not re.fullmatch(r"[!-~]+", value.get_secret_value()):
            raise ValueError("must be the bare token, with no spaces")
        return value

    def serves(self, guild_id: int) -> bool:
        return not self.guilds or guild_id in self.guilds

    def reveal(self, key: Literal["discord_token", "admin_token", "secret_key"]) -> str | None:
        secret: SecretStr | None = getattr(self, key)
        return secret.get_secret_value() if secret else None

    def token(self) -> str:
        if token := self.reveal("discord_token"):
            return token
        raise SetupError(
            f"DISCORD_TOKEN is not set. {_GET_A_TOKEN} To try the bot with no accounts, run "
            "`popcorn-bot demo`."
        )

    def secrets(self) -> list[str]:
        held = (self.discord_token, self.admin_token, self.secret_key)
        return [secret.get_secret_value() for secret in held if secret]


def load_settings(environment: Mapping[str, str]) -> Settings:
    values: dict[str, object] = {}
    origins: dict[str, str] = {}
    if path := _unquoted(environment.get(f"{PREFIX}CONFIG", "")):
        for written, value in _read_config(_expanded(Path(path))).items():
            key = written.lower().replace("-", "_")
            values[key], origins[key] = value, f"{written} in {path}"
    own_variables = {PREFIX + key.upper(): key for key in Settings.model_fields}
    for variable, key in (own_variables | OTHER_VARIABLES).items():
        if text := _unquoted(environment.get(variable, "")):
            values[key], origins[key] = text, variable
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            problem = "there is no such setting; config/bot.toml lists them all"
        raise SetupError(f"Bad setting {origins[str(first['loc'][0])]}: {problem}.") from None


def unknown_variables(environment: Iterable[str]) -> list[str]:
    """Returns a sentence on each that only looks like ours.

    Kubernetes adds such, so none is an error.
    """
    known = [f"{PREFIX}CONFIG", *(PREFIX + key.upper() for key in Settings.model_fields)]
    said = []
    for name in sorted(x for x in environment if x.upper().startswith(PREFIX) and x not in known):
        close = difflib.get_close_matches(name.upper(), known, n=1, cutoff=0.85)
        hint = f"Did you mean {close[0]}?" if close else "config/bot.toml lists the settings."
        said.append(f"{name} is not a setting, and is ignored. {hint}")
    return said


def warnings_about(settings: Settings, environment: Iterable[str]) -> list[str]:
    no_policy = (
        f"{PREFIX}PRIVACY_URL is not set, so /help links no privacy policy. Discord requires one: "
        "see docs/running.md."
    )
    return [*unknown_variables(environment), *([] if settings.privacy_url else [no_policy])]


def _unquoted(text: str) -> str:
    # Docker's --env-file keeps the quotes, and an env file from Windows its carriage returns.
    return text.strip().strip("\"'")


def _read_config(path: Path) -> dict[str, object]:
    try:
        text = decode_text(path.read_bytes())
        if text is None:
            raise SetupError(f"{PREFIX}CONFIG: {path} is not a text file.")
        return tomllib.loads(text)
    except OSError as error:
        raise SetupError(f"{PREFIX}CONFIG: cannot read {path}: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{PREFIX}CONFIG: {path} is not valid TOML: {error}.") from None
