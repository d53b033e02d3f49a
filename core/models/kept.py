"""What is worked out once for a model and kept on disk: packed weights, and the results of checks."""

import json
import platform
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from sctg.core.store.storage import cache_folder, digest, file_digest, replacing, write_json

_UNUSED_SECONDS = 30 * 24 * 3600


class Kept:
    """A folder of results that hold for these facts, these source files of ours, and this processor and torch.

    Each file is whole or absent. One that cannot be read is made again, and one that cannot be written is done without.
    """

    def __init__(self, *facts: Any, sources: tuple[str, ...]) -> None:
        import transformers

        code = [file_digest(path) for source in sources for path in sorted(Path(__file__).parent.glob(f"{source}.py"))]
        machine = platform.machine(), torch.backends.cpu.get_cpu_capability(), torch.cpu._is_vnni_supported()
        versions = torch.__version__, transformers.__version__
        self.folder = cache_folder() / "packed" / digest(facts, code, machine, versions)
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self.folder.touch()
            for other in self.folder.parent.iterdir():  # a packed model is large, and each upgrade leaves one behind
                if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                    shutil.rmtree(other)

    def value(self, name: str, make: Callable[[], Any]) -> Any:
        path = self.folder / f"{name}.json"
        with suppress(OSError, ValueError):
            return json.loads(path.read_text(encoding="utf-8"))
        value = make()
        with suppress(OSError):
            write_json(path, value)
        return value

    def tensors(self, name: str, make: Callable[[], Mapping[str, Tensor]], device: torch.device) -> dict[str, Tensor]:
        path = self.folder / f"{name}.safetensors"
        with suppress(OSError, SafetensorError):
            return load_file(path, str(device))
        tensors = {key: tensor.contiguous() for key, tensor in make().items()}
        with suppress(OSError, SafetensorError), replacing(path) as scratch:
            save_file(tensors, scratch)
        return tensors
