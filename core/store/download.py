"""Models from the Hugging Face hub. The cache comes before the network."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import huggingface_hub as hub

from sctg.core.errors import InputError
from sctg.core.store.files import read_json
from sctg.core.store.model_files import CHAT_TEMPLATE, files_to_fetch, lacking
from sctg.core.terminal import notice, progress

_MEGABYTE = 10**6
_PATIENCE_SECONDS = 3


@cache
def hub_folder(name: str) -> Path:
    """The model's folder in the hub's cache, with whatever it lacked downloaded."""
    config = hub.try_to_load_from_cache(name, "config.json")
    if isinstance(config, str) and not lacking(folder := Path(config).parent):
        _add_chat_template(name, folder)
        return folder
    hub.utils.logging.set_verbosity_error()
    try:
        folder = _download(name)
    except Exception as error:  # the hub client passes on the errors of its HTTP library
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(f"model {name!r} is not cached and could not be downloaded ({cause})") from None
    if missing := lacking(folder):
        raise InputError(f"model {name!r} on the hub has no {missing}")
    return folder


def _download(name: str) -> Path:
    folder = Path(hub.hf_hub_download(name, "config.json", tqdm_class=_counter(lambda _: None))).parent
    sizes = {entry.path: entry.size for entry in hub.list_repo_tree(name) if isinstance(entry, hub.RepoFile)}
    wanted = [file for file in files_to_fetch(list(sizes)) if not (folder / file).exists()]
    if not wanted:
        return folder
    total = max(1, sum(sizes[file] for file in wanted) // _MEGABYTE)
    notice(f"Downloading {name} (once): {total:,} MB")
    with progress(f"{name}, MB", total) as advance:
        received = shown = 0

        def count(size: int) -> None:
            nonlocal received, shown
            received += size
            if (megabytes := min(total, received // _MEGABYTE)) > shown:
                advance(megabytes - shown)
                shown = megabytes

        for file in wanted:
            hub.hf_hub_download(name, file, revision=folder.name, tqdm_class=_counter(count))
        count(total * _MEGABYTE)
    return folder


def _counter(count: Callable[[int], None]) -> Any:
    """A class of progress bar for the hub client, which draws nothing and passes on the bytes received."""
    from huggingface_hub.utils.tqdm import tqdm

    base: Any = tqdm  # typed only if tqdm's stubs happen to be installed

    class Counter(base):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})
            count(options.get("initial", 0))

        def update(self, n: float = 1) -> None:
            count(int(n))

    return Counter


def _add_chat_template(name: str, folder: Path) -> None:
    """Another program may have cached a language model without its template. Ask the hub once, if it is in reach."""
    settings = folder / "tokenizer_config.json"
    kinds = read_json(folder / "config.json").get("architectures") or ()
    if (
        not any(kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in kinds)
        or hub.try_to_load_from_cache(name, CHAT_TEMPLATE) is not None
        or (settings.exists() and read_json(settings).get("chat_template"))
    ):
        return
    with suppress(Exception):  # a cached model works offline, whatever the HTTP library raises
        listed = hub.model_info(name, revision=folder.name, timeout=_PATIENCE_SECONDS).siblings or ()
        if any(file.rfilename == CHAT_TEMPLATE for file in listed):
            hub.hf_hub_download(name, CHAT_TEMPLATE, revision=folder.name, tqdm_class=_counter(lambda _: None))
        else:  # the hub cache's own way to say that a revision has no such file
            absent = folder.parents[1] / ".no_exist" / folder.name / CHAT_TEMPLATE
            absent.parent.mkdir(parents=True, exist_ok=True)
            absent.touch()
