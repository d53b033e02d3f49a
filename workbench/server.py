"""Running the workbench on this machine alone."""

import mimetypes
import os
import socket
from collections.abc import Callable
from pathlib import Path

import platformdirs
import uvicorn

from sctg.core import InputError, Registry
from sctg.core.store.outputs import locked
from sctg.core.terminal import notice
from sctg.workbench.app import make_app
from sctg.workbench.desk import Desk
from sctg.workbench.engines import Engines

HOST, PORT = "127.0.0.1", 8765


def drafts_folder() -> Path:
    """Among the user's data, since the cache folder may be deleted at any time."""
    return Path(os.environ.get("SCTG_DRAFTS") or platformdirs.user_data_path("sctg", appauthor=False) / "drafts")


def serve(
    spec: Path | str | None = None,
    *,
    schema: str | None = None,
    port: int | None = None,
    drafts: Path | str | None = None,
    registry: Registry | None = None,
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve the page until interrupted. `on_ready` gets its address. Port 0 is any that is free."""
    engines = Engines(Path(spec) if spec else None, schema, registry or Registry())
    folder = Path(drafts) if drafts else drafts_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules need it
    with _listening(PORT if port is None else port) as listener, locked(folder / "lock", folder):
        desk, address = Desk(folder, engines), f"http://{HOST}:{listener.getsockname()[1]}/"
        config = uvicorn.Config(make_app(desk), log_level="warning", ws="none", timeout_graceful_shutdown=2)
        notice(f"The workbench is at {address}\nDrafts are saved in {folder}. Ctrl-C stops the server.")
        if on_ready:
            on_ready(address)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            desk.worker.close()


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply may wait 40 ms
    return listener
