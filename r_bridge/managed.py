"""The managed R: pinned conda-forge packages in the user's cache folder."""

import os
import re
import shutil
import sys
from pathlib import Path

from platformdirs import user_cache_path

from r_bridge.errors import RSetupError

DEFAULT_ROBUSTBASE = "0.99"
PINS = {
    "0.99": (
        "r-base 4.5.*",
        "r-robustbase ==0.99_7",
        "r-rrcov ==1.7_7",
        "r-wrs2 ==1.1_7",
        "rpy2 3.6.*",
        "python 3.12.*",
    ),
    "0.95": ("r-base 4.2.*", "r-robustbase ==0.95_1", "r-rrcov 1.7.*", "rpy2 3.5.*", "python 3.11.*"),
}
COMPLETE = ".complete"  # written last; a folder without it is an interrupted install
SHELL_SYNTAX = re.compile(r"""[\s"'`$&;|()<>\\]""")  # R's start-up script holds its own path unquoted


def cache_folder() -> Path:
    return Path(os.environ.get("ROBCONFORM_CACHE") or user_cache_path("robconform")).absolute()


def prefix(robustbase: str) -> Path:
    return cache_folder() / f"robustbase-{robustbase}"


def is_installed(robustbase: str) -> bool:
    marker = prefix(robustbase) / COMPLETE
    return marker.is_file() and marker.read_text() == _receipt(robustbase)


def discard(robustbase: str) -> None:
    """Make the next use download and install this R afresh. Its files are links to the downloads, so those go too."""
    (prefix(robustbase) / COMPLETE).unlink(missing_ok=True)
    shutil.rmtree(cache_folder() / "packages", ignore_errors=True)


def ensure_installed(robustbase: str) -> Path:
    """The folder of this managed R, installed first if need be. Safe to interrupt, and to call from many processes."""
    target = prefix(robustbase)
    if found := SHELL_SYNTAX.search(str(target)):
        raise RSetupError(
            f"R cannot run from {target}, because the path holds {found[0]!r}. Set ROBCONFORM_CACHE to another folder."
        )
    if is_installed(robustbase):
        return target
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.parent / "install.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _say("Another robconform is installing R; waiting for it.")
        lock.acquire()
    try:
        if not is_installed(robustbase):
            (target / COMPLETE).unlink(missing_ok=True)
            shutil.rmtree(target, ignore_errors=True)
            _install(PINS[robustbase], target)
            (target / COMPLETE).write_text(_receipt(robustbase))
    finally:
        lock.release()
    return target


def _receipt(robustbase: str) -> str:
    """Other pins, or a folder that was moved (R has its own path built in), need a new install."""
    return "\n".join((str(prefix(robustbase).resolve()), *PINS[robustbase]))


def _install(pins: tuple[str, ...], target: Path) -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            pins,
            gateway=rattler.Gateway(cache_dir=target.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        _say(f"{len(records)} packages: at most {megabytes:.0f} MB to download, and about four times that on disk.")
        await rattler.install(records, target, cache_dir=target.parent / "packages", show_progress=sys.stderr.isatty())

    _say(f"Installing R once, from conda-forge ({', '.join(pins)})\ninto {target}")
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class
        raise RSetupError(
            f"R could not be installed: {error}\nCheck the network and the free space in {target.parent}, then run the "
            "command again. Or use your own R (--r-home) or a recording (validate --recording)."
        ) from error
    _say("R is installed.")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
