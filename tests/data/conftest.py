import json
from pathlib import Path

import pytest

from sctg.core import read_documents


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def read(tmp_path):
    """Read documents from a new file that holds some text, or a JSON line for each of some records."""

    def read(name, content, **options):
        text = content if isinstance(content, str) else "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / name).write_bytes(text.encode())
        return read_documents(tmp_path / name, **options)

    return read
