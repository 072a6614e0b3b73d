import shutil
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from memory_plugin import Settings, SettingsError
from memory_plugin.storage.sql.schema import metadata

CONFIG = Path(__file__).parents[2] / "config"


def test_arguments_beat_variables_which_beat_dotenv_which_beats_toml(monkeypatch):
    Path("memory.toml").write_text(
        'agent_id = "toml"\nllm_model = "toml"\nconsent = "opt_in"\nllm_daily_calls = 1'
    )
    Path(".env").write_text(
        "BOT_TOKEN=1:x\nMEMORY_LIMIT=2G\nMEMORY_AGENT_ID=file\nMEMORY_LLM_MODEL=file\nMEMORY_LLM_DAILY_CALLS=2"
    )
    monkeypatch.setenv("MEMORY_AGENT_ID", "variable")
    monkeypatch.setenv("MEMORY_LLM_DAILY_CALLS", "3")
    monkeypatch.setenv("MEMORY_OWNERS", "telegram:1, xmtp:ab")
    chosen = Settings(llm_daily_calls=4)
    assert (chosen.consent, chosen.llm_model, chosen.agent_id, chosen.llm_daily_calls) == (
        "opt_in",
        "file",
        "variable",
        4,
    )
    assert chosen.owners == ("telegram:1", "xmtp:ab")


@pytest.mark.parametrize(
    ("file", "line"), [("memory.toml", 'Consent = "Opt-In"'), (".env", "memory_consent=OPT_IN")]
)
def test_files_as_windows_saves_them_and_people_type_them(file, line):
    Path(file).write_bytes(f"\ufeff{line}\r\n".encode())
    assert Settings().consent == "opt_in"


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("MEMORY_CONSENT", "sometimes", "MEMORY_CONSENT.*notice or opt_in"),
        ("MEMORY_LLM_MODLE", "gpt", "Did you mean llm_model"),
        ("MEMORY_DATABASE_URL", "mysql://me:hunter2@host", "database_url.*postgresql://"),
        ("MEMORY_OWNERS", "123", "owners.*telegram:123"),
        ("MEMORY_PERSONAS", "hunter2", "personas.*JSON"),
        ("MEMORY_CONFIG", "absent.toml", "absent.toml"),
    ],
)
def test_a_bad_setting_is_named_with_its_fix_and_without_its_value(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(SettingsError, match=message) as caught:
        Settings()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (".env", b"MEMORY_ENCRYPTON_KEY=x", "Did you mean encryption_key"),
        (".env", "MEMORY_CONSENT=opt_in".encode("utf-16"), "UTF-8"),
        ("memory.toml", b"consnet = 'opt_in'", "Did you mean consent"),
        ("memory.toml", b"consent = opt_in", "memory.toml.*line 1"),
    ],
)
def test_a_bad_file_is_named(file, content, message):
    Path(file).write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        Settings()


def test_the_examples_load(monkeypatch):
    shutil.copy(CONFIG / "env.example", ".env")
    monkeypatch.setenv("MEMORY_CONFIG", str(CONFIG / "memory.toml"))
    assert Settings().owners == ("telegram:123456",)
    monkeypatch.setenv("MEMORY_CONFIG", str(CONFIG / "personas.toml"))
    assert Settings().agents_linked_to("tutor") == ("support",)


def test_every_setting_is_in_the_manual():
    manual = (CONFIG.parent / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []


async def test_the_migrations_build_the_schema(memory):
    assert (
        await memory.store.db.bare(lambda link: compare_metadata(MigrationContext.configure(link), metadata))
        == []
    )
