"""Runs mypy on the source.

mypy does not follow `package-dir`, so it reads a temporary folder of links laid out as the package.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    project = ROOT / "pyproject.toml"
    folders = tomllib.loads(project.read_text())["tool"]["setuptools"]["package-dir"]
    with tempfile.TemporaryDirectory() as scratch:
        for package, folder in folders.items():
            home = Path(scratch, *package.split("."))
            home.mkdir()
            for entry in (ROOT / folder).iterdir():
                (home / entry.name).symlink_to(entry)
        options = ["--config-file", str(project), "--cache-dir", str(ROOT / ".mypy_cache")]
        return subprocess.run(
            [sys.executable, "-m", "mypy", *options, "oarlock"], cwd=scratch
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
