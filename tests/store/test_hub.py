"""Models by name, against a stand-in for the hub that fills a real cache folder."""

import hashlib
import json
import shutil
import threading
from types import SimpleNamespace

import huggingface_hub
import pytest

from sctg.core import InputError
from sctg.core.store import hub, model_digest, weights_digest
from sctg.core.store.download import hub_folder
from sctg.core.store.hub import model_folder, model_key
from sctg.core.terminal import Update, listening, notice

NAME = "someone/model"
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
FILES = {
    "config.json": json.dumps({"architectures": ["LlamaForCausalLM"]}),
    "tokenizer.json": "{}",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))}),
    SHARDS[0]: "a" * 2_000_000,
    SHARDS[1]: "b" * 1_000_000,
    "README.md": "A model.",
}


class Hub:
    def __init__(self, cache):
        self.repository = cache / "models--someone--model"
        self.files, self.revision, self.asked, self.broken = dict(FILES), "1" * 40, [], ()

    def ask(self, what):
        self.asked.append(what)
        if what in self.broken:
            raise ConnectionError

    def list_repo_tree(self, name):
        self.ask("list")
        return [huggingface_hub.RepoFile(path=path, size=len(text), oid="") for path, text in self.files.items()]

    def model_info(self, name, **_):
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file.path) for file in self.list_repo_tree(name)])

    def hf_hub_download(self, name, file, revision=None, tqdm_class=None):
        self.ask(file)
        blob = self.repository / "blobs" / hashlib.sha256(self.files[file].encode()).hexdigest()
        link, main = self.repository / "snapshots" / self.revision / file, self.repository / "refs" / "main"
        for path in blob, link, main:
            path.parent.mkdir(parents=True, exist_ok=True)
        with tqdm_class(total=len(self.files[file])) as bar:
            bar.update(blob.write_text(self.files[file]))
        main.write_text(self.revision)
        link.unlink(missing_ok=True)
        link.symlink_to(blob)
        return str(link)

    def commit(self, revision, files):
        """Change the repository, and fetch it anew."""
        self.revision, self.files = revision * 40, self.files | files
        (self.repository / "refs" / "main").unlink()
        hub_folder.cache_clear()


@pytest.fixture
def served(tmp_path, monkeypatch):
    fake = Hub(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    for function in "list_repo_tree", "model_info", "hf_hub_download":
        monkeypatch.setattr(huggingface_hub, function, getattr(fake, function))
    yield fake
    hub_folder.cache_clear()


def test_a_download_tells_its_size_first_and_then_its_progress(served):
    heard = []
    with listening(heard.append):
        model_folder(NAME)
    assert heard[0] == Update(f"Downloading {NAME} (once): 3 MB")
    assert [(update.done, update.total) for update in heard[1:]] == [(0, 3), (2, 3), (3, 3)]
    assert "README.md" not in served.asked


def test_a_listener_hears_only_its_own_thread_and_block():
    heard = []
    with listening(heard.append):
        other = threading.Thread(target=notice, args=["theirs"])
        other.start()
        other.join()
        notice("ours")
    notice("later")
    assert heard == [Update("ours")]


@pytest.mark.parametrize("missing", [*SHARDS, "model.safetensors.index.json", "tokenizer.json"])
def test_a_model_that_was_cached_in_part_is_completed(served, missing):
    (model_folder(NAME) / missing).unlink()
    hub_folder.cache_clear()
    served.broken = [missing]
    with pytest.raises(InputError, match="could not be downloaded"):
        model_folder(NAME)
    served.broken, served.asked = (), []
    assert (model_folder(NAME) / missing).exists()
    assert served.asked == ["config.json", "list", missing]


def test_a_cached_model_gets_the_chat_template_that_it_lacks(served):
    template = model_folder(NAME) / "chat_template.jinja"
    served.files[template.name] = "{{ messages }}"
    for served.broken in ["list"], []:  # offline, it still opens
        hub_folder.cache_clear()
        model_folder(NAME)
        assert template.exists() == (not served.broken)


def test_the_hub_is_asked_only_once_for_a_template_that_it_lacks(served):
    model_folder(NAME)
    served.asked = []
    for _ in range(3):
        hub_folder.cache_clear()
        model_folder(NAME)
    assert served.asked == ["list"]


def test_digests_go_by_the_files_that_matter(served, tmp_path):
    def digests(name=NAME):
        return model_digest(name), weights_digest(name)

    first = digests()
    assert digests(str(shutil.copytree(model_folder(NAME), tmp_path / "copy"))) == first
    served.commit("2", {"README.md": "A better card.", "eval_results.json": "{}"})
    assert digests() == first
    served.commit("3", {"tokenizer.json": "[]"})
    assert [now == then for now, then in zip(digests(), first, strict=True)] == [False, True]
    served.commit("4", {SHARDS[1]: "c"})
    assert weights_digest(NAME) != first[1]


def test_large_files_are_read_at_most_once(served, tmp_path, monkeypatch):
    read, file_digest = [], hub.file_digest
    monkeypatch.setattr(hub, "file_digest", lambda file: read.append(file.name) or file_digest(file))
    monkeypatch.setattr(hub, "_REMEMBERED_BYTES", 1000)
    first, folder = weights_digest(NAME), shutil.copytree(model_folder(NAME), tmp_path / "copy")
    for _ in range(2):
        hub._sha256.cache_clear()
        assert weights_digest(str(folder)) == first
    assert read == SHARDS
    (folder / SHARDS[1]).write_text("c" * 1_000_000)
    assert weights_digest(str(folder)) != first


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / NAME
    folder.mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def test_a_name_is_never_looked_for_in_the_working_directory_or_at_home(served, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert model_folder(NAME).is_relative_to(served.repository)
    assert model_key(NAME) == "someone--model"
    for name in f"./{NAME}", f"~/{NAME}", "someone/..":
        with pytest.raises(InputError, match="not a hub name"):
            model_folder(name)


def test_a_folders_key_is_the_one_that_stored_schemas_have(folder):
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    assert model_key(str(folder)) == "local-0d38b5da85cc"


@pytest.mark.parametrize(("missing", "message"), [("tokenizer.json", "tokenizer files"), (SHARDS[0], SHARDS[0])])
def test_a_folder_that_lacks_files_is_refused(folder, missing, message):
    (folder / "tokenizer_config.json").write_text("{}")
    (folder / missing).unlink()
    with pytest.raises(InputError, match=f"has no {message}"):
        model_folder(str(folder))
