"""Run sctg from a clone, on a machine that has only Python 3.11 or newer.

    python3 run.py generate "HEADLINE"    any sctg command
    python3 run.py serve                  the workbench, with the libraries that it needs
    python3 run.py test [PYTEST OPTIONS]  the tests
    python3 run.py lint                   ruff, strict mypy and the import direction

The first call installs what it needs into `.venv`.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TESTED_TORCH = "torch==2.13.0"


def install(extra: str) -> None:
    """Install the project, unless this `pyproject.toml` has been installed with this extra already."""
    stamp = ENVIRONMENT / f"installed{extra}-{hashlib.sha256((ROOT / 'pyproject.toml').read_bytes()).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT} (once; it takes a few minutes)", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    for requirement in [TESTED_TORCH], ["--editable", f".{extra}"]:
        command = [PROGRAMS / "python", "-m", "pip", "install", "-qq", *requirement]
        if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
            sys.exit("The installation failed; pip's message is above.")
    stamp.touch()


def link_sources() -> None:
    """Type checkers cannot follow the mapping from folders to `sctg.*`, so give them links to follow."""
    package = ROOT / "build" / "typing" / "sctg"
    package.mkdir(parents=True, exist_ok=True)
    for marker in ROOT.glob("*/py.typed"):
        link = package / marker.parent.name
        link.unlink(missing_ok=True)
        link.symlink_to(marker.parent, target_is_directory=True)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is what an old Python meets first
        sys.exit("sctg needs Python 3.11 or newer.")
    if arguments[:1] == ["test"]:
        install("[dev]")
        return subprocess.call([PROGRAMS / "python", "-m", "pytest", *arguments[1:]], cwd=ROOT)
    if arguments == ["lint"]:
        install("[dev]")
        link_sources()
        checks = ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]
        return max(subprocess.call([PROGRAMS / program, *options], cwd=ROOT) for program, *options in checks)
    install("[serve]" if "serve" in arguments else "")
    return subprocess.call([PROGRAMS / "sctg", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
