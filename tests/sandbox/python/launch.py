"""Installs the sandbox's programs on first use, then becomes the sandbox. Needs only Python itself."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
REQUIREMENTS = HERE / "requirements.txt"
PROGRAMS = ["kubernetes-server==1.34.3", "kubernetes-client==1.34.3", "etcd==3.4.16", "kubernetes-helm==4.2.0"]


def cache_folder() -> Path:
    if chosen := os.environ.get("FITOUT_SANDBOX_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fitout-sandbox"


def install(home: Path) -> None:
    print(f"Installing the sandbox's programs into {home}; this happens once.", file=sys.stderr)
    shutil.rmtree(home, ignore_errors=True)
    python = home / "venv/bin/python"
    steps: list[list[str | Path]] = [
        [sys.executable, "-m", "venv", home / "venv"],
        [python, "-m", "pip", "install", "--quiet", "--no-compile", "--requirement", REQUIREMENTS],
        [python, HERE / "fetch_programs.py", home, *PROGRAMS],
    ]
    for step in steps:
        # Standard output is kept for the line that tells the parent the sandbox is up.
        if subprocess.run(step, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode:
            sys.exit(f"This step of the installation failed: {' '.join(map(str, step))}")
    (home / "complete").touch()


def main() -> None:
    pins = f"{REQUIREMENTS.read_text()}{PROGRAMS}{sys.version_info[:2]}"
    home = cache_folder() / hashlib.sha256(pins.encode()).hexdigest()[:12]
    home.parent.mkdir(parents=True, exist_ok=True)
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "complete").exists():
            install(home)
    python = home / "venv/bin/python"
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("AWS_", "MOTO_", "PYTHON"))}
    own = {"PYTHONPATH": str(HERE), "MOTO_EC2_LOAD_DEFAULT_AMIS": "false", "AWS_EC2_METADATA_DISABLED": "true"}
    os.execve(python, [str(python), "-P", "-m", "sandbox", str(home / "programs/bin"), *sys.argv[1:]], inherited | own)


if __name__ == "__main__":
    if sys.hexversion < 0x030B0000:
        sys.exit("The sandbox needs Python 3.11 or later as `python3`.")
    main()
