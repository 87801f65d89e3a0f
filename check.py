"""Sets up .venv with all that the checks need, then runs them. Arguments go to pytest; `--install` only sets up."""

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


def install():
    if not shutil.which("pip", path=SCRIPTS):
        venv.create(SCRIPTS.parent, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--no-compile", "-c", "constraints.txt", "-e", ".[train,test]")


def check(arguments):
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("lint-imports")
    with ThreadPoolExecutor() as pool:
        types = pool.submit(run, "mypy")
        run("pytest", "--collect-only", "-qq")  # compiles what the tests import, or each worker would
        if os.name != "nt":
            os.nice(19)  # the daemon teaches and retrains at a low priority, and would starve beside other tests
        # Four, since the daemon's tests mostly wait. In their own order, the longest files come early.
        run("pytest", "-n", "4", "--dist", "loadfile", "--no-loadscope-reorder", *arguments)
        types.result()


if __name__ == "__main__":
    # Only what is imported gets compiled, once. Threads that spin would take the cores from the other tests.
    os.environ.update(PYTHONDONTWRITEBYTECODE="", OMP_WAIT_POLICY="PASSIVE")
    install()
    if sys.argv[1:] != ["--install"]:
        check(sys.argv[1:])
