"""Encrypts CLI ids at rest."""

import os
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from bot.encoding import decode_text
from bot.errors import SetupError

KEY_VARIABLE = "POPCORN_BOT_SECRET_KEY"


class Vault:
    def __init__(self, key: str, origin: str) -> None:
        try:
            self._fernet = Fernet(key.strip().rstrip("=") + "=")
        except ValueError:
            raise SetupError(
                f"Bad key in {origin}: it must be 32 bytes in URL-safe base64. "
                "Make one with: openssl rand -base64 32 | tr '+/' '-_'"
            ) from None

    def seal(self, secret: str) -> bytes:
        return self._fernet.encrypt(secret.encode())

    def unseal(self, sealed: bytes) -> str:
        return self._fernet.decrypt(sealed).decode()


def stored_vault(given_key: str | None, key_file: Path, sample: bytes | None) -> Vault | None:
    """The vault whose key opens `sample`, or None where there is neither key nor sample yet."""
    if given_key:
        vault, origin = Vault(given_key, KEY_VARIABLE), KEY_VARIABLE
    elif key_file.exists():
        vault, origin = Vault(_read_key(key_file), str(key_file)), str(key_file)
    elif sample:
        raise SetupError(
            f"The members' links are encrypted, and their key is missing. Nothing was changed. "
            f"Set {KEY_VARIABLE}, or put the key file back at {key_file}."
        )
    else:
        return None
    try:
        if sample:
            vault.unseal(sample)
    except InvalidToken:
        raise SetupError(
            f"The key in {origin} is not the one that the members' links were encrypted with. "
            "Nothing was changed. Start with the original key."
        ) from None
    return vault


def _read_key(key_file: Path) -> str:
    try:
        return decode_text(key_file.read_bytes()) or ""
    except OSError as error:
        raise SetupError(f"Cannot read the key file {key_file}: {error.strerror}.") from None


def new_vault(key_file: Path) -> Vault:
    key, draft = Fernet.generate_key(), key_file.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("wb") as file:
        file.write(key)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(key_file)
    return Vault(key.decode(), str(key_file))
