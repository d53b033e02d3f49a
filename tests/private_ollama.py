"""An Ollama server of our own on 127.0.0.1, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from sctg.core.store.hub import model_folder


class PrivateOllama:
    """It keeps its models and its log in `home`. `settings` are more `OLLAMA_` variables, without that prefix."""

    def __init__(self, home, **settings):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.host = f"127.0.0.1:{probe.getsockname()[1]}"
        settings |= {"HOST": self.host, "MODELS": home / "models", "NO_CLOUD": 1}
        self._env = {f"OLLAMA_{key}": str(value) for key, value in settings.items()}
        self._env |= {"PATH": os.environ["PATH"], "HOME": str(home)}
        self._log = home / "log"

    def run(self, *arguments, **options):
        return subprocess.run(["ollama", *arguments], env=self._env, capture_output=True, text=True, **options)

    def create(self, name, model, *options, parameters=""):
        """Import a Hugging Face model under this name, unless that has been done."""
        if self.run("show", name).returncode:
            with tempfile.TemporaryDirectory() as scratch:
                source = shutil.copytree(model_folder(model), Path(scratch) / "source")
                (source / "Modelfile").write_text(f"FROM .\n{parameters}\n")
                self.run("create", name, *options, cwd=source, check=True)

    @contextmanager
    def serving(self):
        with self._log.open("w") as log:
            server = psutil.Popen(["ollama", "serve"], env=self._env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 60
            while self.run("list").returncode:
                assert server.poll() is None and time.monotonic() < deadline, self._log.read_text()
                time.sleep(0.1)
            yield self
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            server.wait()
