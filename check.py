"""Sets up .venv with all that the checks need, then runs them. Arguments go to pytest."""

import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def run(program, *arguments):
    print("+", program, *arguments, flush=True)
    if subprocess.run([SCRIPTS / program, *arguments], cwd=ROOT).returncode:
        sys.exit(f"{program} failed")


if __name__ == "__main__":
    if not shutil.which("pip", path=SCRIPTS):
        venv.create(SCRIPTS.parent, with_pip=True)
    # Only what is imported gets compiled, once. Threads that spin would take the cores from the other tests.
    os.environ.update(PYTHONDONTWRITEBYTECODE="", OMP_WAIT_POLICY="PASSIVE")
    run("python", "-m", "pip", "install", "--quiet", "--no-compile", "-c", "constraints.txt", "-e", ".[train,test]")
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("lint-imports")
    # mypy takes a minute over torch, in which the first tests can run.
    with ThreadPoolExecutor() as pool:
        types = pool.submit(run, "mypy")
        run("pytest", "-n", "4", "--dist", "loadfile", *sys.argv[1:])  # the daemon's tests mostly wait
        types.result()
