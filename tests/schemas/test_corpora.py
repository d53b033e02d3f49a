import functools
import http.server
import json
import threading

import pytest
from attrs import evolve

from sctg.core import read_documents
from sctg.core.store.storage import file_digest
from sctg.schemas.corpora import CORPORA, SPLITS, get_corpus


@pytest.mark.parametrize("name", CORPORA)
def test_the_publishers_files_convert_to_the_known_corpus(shared, tmp_path, name):
    for split, path in zip(SPLITS, get_corpus(name, tmp_path / "out", shared / name / "original"), strict=True):
        assert read_documents(path) == read_documents(shared / name / f"{split}.jsonl")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A small stand-in for CSAbstruct, served on 127.0.0.1."""
    folder = tmp_path / "served"
    folder.mkdir()
    for stem, openings in {"train": ["A."], "dev": ["B."], "test": ["A.", "C."]}.items():
        (folder / f"{stem}.jsonl").write_text(
            "".join(json.dumps({"sentences": [text], "labels": ["x"]}) + "\n" for text in openings)
        )
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = {file.name: file_digest(file) for file in folder.iterdir()}
        monkeypatch.setitem(
            CORPORA,
            "csabstruct",
            evolve(CORPORA["csabstruct"], url=f"http://127.0.0.1:{server.server_port}", files=files),
        )
        monkeypatch.setenv("SCTG_CACHE", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_an_error_page_is_refused_and_a_good_download_follows(cli, mirror, tmp_path):
    good = (mirror / "dev.jsonl").read_text()
    (mirror / "dev.jsonl").write_text("<html>Too many requests</html>")
    for source in [], ["--from", mirror]:
        refused = cli("data", "get", "csabstruct", "--out", tmp_path / "out", *source)
        assert (refused.status, "dev.jsonl: checksum mismatch" in refused.err) == (2, True)
        assert not (tmp_path / "out").exists()
    (mirror / "dev.jsonl").write_text(good)
    assert cli("data", "get", "csabstruct", "--out", tmp_path / "out").status == 0
    assert [document.sentences for document in read_documents(tmp_path / "out" / "test.jsonl")] == [("C.",)]


def test_a_bad_proxy_is_not_called_a_checksum_mismatch(cli, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://")
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    refused = cli("data", "get", "csabstruct", "--out", tmp_path / "out")
    assert (refused.status, "could not be downloaded (InvalidProxyURL)" in refused.err) == (2, True)
