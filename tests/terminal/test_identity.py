import pytest

from bot.models.outcomes import RunFailed
from bot.terminal.profile import stored_cli_id
from tests.support import recordings

ID, OLD = "0b9f6c1e-7a52-4d3b-9c11-5e2f8a7d4c60", "11111111-2222-4333-8444-555555555555"


@pytest.fixture
def config(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path / ".popcorn.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        f"cli_id: {ID}",
        f"---\r\ncli_id: '{ID}'\r\n",
        f'# cli_id: {OLD}\ncli_id: "{ID}"  # café\nold_cli_id: {OLD}\n',
        f'{{"cli_id": "{ID}"}}',
        f"cli_id:\t{ID.upper()} \n",
        f"cli_id: {OLD}\ncli_id:\n  {ID}\n",
    ],
)
def test_the_id_is_found_as_people_save_it(config, text, encoding):
    config.write_bytes(text.encode(encoding))
    assert stored_cli_id() == ID


@pytest.mark.parametrize("text", [None, "", "cli_id: null", f"#cli_id: {ID}", f"cli_id: {ID[:-1]}"])
def test_without_one_it_says_how_to_sign_in_and_quotes_nothing(config, text):
    if text is not None:
        config.write_text(text)
    with pytest.raises(RunFailed, match="popcorn-cli register") as raised:
        stored_cli_id()
    assert ID[:8] not in str(raised.value)


async def test_an_id_that_a_run_prints_reaches_no_output_or_file(terminal):
    body = recordings.body("hosted_syntax_error")
    terminal.p.next_reply(body.replace(b"SyntaxError:", f"SyntaxError: {terminal.cli_id}".encode()))
    assert "SyntaxError: [id]" in (await terminal.profile()).text
    (log,) = terminal.here.iterdir()
    assert "SyntaxError: [id]" in log.read_text()
