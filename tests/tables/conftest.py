import pytest

import boundwise as bw
from boundwise.tables._files import text


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut text files into blocks of a few rows, so that small files cross many boundaries."""
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 64)
    monkeypatch.setattr(text, "MOST_TITLE_ROWS", 4)


@pytest.fixture
def estimate_file(tmp_path):
    """Save text or bytes, and estimate from its columns x and se."""

    def run(content, name="data.csv", reading=(), **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = {"value": "x", "se": "se", "within": bw.AtLeast(-1e30)} | options
        return bw.tables.estimate(bw.tables.read(path, **dict(reading)), **options)

    return run
