import pytest

from stream_scale.records.files import blocks


@pytest.fixture
def saved(tmp_path):
    """Write text to a file exactly as it is, and return the path."""

    def save(text, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few hundred rows span many blocks."""
    monkeypatch.setattr(blocks, "BLOCK", 64)
    monkeypatch.setattr(blocks, "_TAIL", 0)
