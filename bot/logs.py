"""One JSON object a line, with the run's number and without secrets."""

import json
import logging
import re
import traceback
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import ValidationError

current_run: ContextVar[int | None] = ContextVar("current_run", default=None)

CLI_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_INTERACTION_TOKEN = re.compile(r"(/(?:webhooks|interactions)/\d+/)[\w.-]+")


def without_cli_ids(text: str) -> str:
    return CLI_ID.sub("[id]", text)


class JsonFormatter(logging.Formatter):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__()
        self._secrets = list(secrets)

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redacted(record.getMessage()),
        }
        if (run := getattr(record, "run", current_run.get())) is not None:
            entry["run"] = run
        if record.exc_info and (error := record.exc_info[1]):
            # These two quote their input, which may be a member's source.
            quotes_input = isinstance(error, ValidationError | UnicodeError)
            detail = "" if quotes_input else f": {self._redacted(str(error))[:500]}"
            entry["error"] = type(error).__name__ + detail
            entry["frames"] = frames(error)
        return json.dumps(entry)

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return _INTERACTION_TOKEN.sub(r"\1[token]", without_cli_ids(text))


def frames(error: BaseException) -> list[str]:
    return [f"{x.filename}:{x.lineno} {x.name}" for x in traceback.extract_tb(error.__traceback__)]


def configure_logging(secrets: Iterable[str], level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(secrets))
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every address, signed ones too
