"""The managed R: locked conda-forge packages in the user's cache folder."""

import functools
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from r_bridge import mirror
from r_bridge.errors import RSetupError
from r_bridge.locks import PINS, read_lock
from r_bridge.process import IS_POSIX

DEFAULT_ROBUSTBASE = "0.99"
COMPLETE = ".complete"  # written last; a folder without it is an interrupted install
SHELL_SYNTAX = re.compile(r"""[\s"'`$&;|()<>\\]""")  # R's start-up script holds its own path unquoted
PACKAGE_NAME = re.compile(r"[a-z][a-z0-9.]*")


def check_platform() -> None:
    if not IS_POSIX:
        raise RSetupError(
            "A live R needs Linux or macOS. On Windows, run this command in WSL, or do without R: give --python-only, "
            "or --recording with R's answers that --record saved on another machine."
        )


def cache_folder() -> Path:
    return Path(os.environ.get("ROBCONFORM_CACHE") or user_cache_path("robconform")).absolute()


def prefix(robustbase: str) -> Path:
    """This R's folder. Its name stands for its packages, so releases with other packages can share the cache."""
    return cache_folder() / f"robustbase-{robustbase}-{_digest(robustbase)}"


def is_installed(robustbase: str) -> bool:
    marker = prefix(robustbase) / COMPLETE
    return marker.is_file() and marker.read_text() == _receipt(robustbase)


def discard(robustbase: str) -> None:
    """Make the next use download and install this R afresh. Its files are links to the downloads, so those go too."""
    with _install_lock():
        (prefix(robustbase) / COMPLETE).unlink(missing_ok=True)
        shutil.rmtree(cache_folder() / "packages", ignore_errors=True)


def ensure_installed(robustbase: str) -> Path:
    """The folder of this managed R, installed first if need be. Safe to interrupt, and to call from many processes."""
    check_platform()
    target = prefix(robustbase)
    if found := SHELL_SYNTAX.search(str(target)):
        raise RSetupError(
            f"R cannot run from {target}, because the path holds {found[0]!r}. Set ROBCONFORM_CACHE to another folder."
        )
    if is_installed(robustbase):
        return target
    with _install_lock():
        if not is_installed(robustbase):
            (target / COMPLETE).unlink(missing_ok=True)
            shutil.rmtree(target, ignore_errors=True)
            _install(robustbase, target)
            _restore_added(robustbase)
            (target / COMPLETE).write_text(_receipt(robustbase))
    return target


def add_packages(robustbase: str, names: Sequence[str]) -> None:
    """Add R packages from conda-forge, named as in R or as there. No package that is already installed changes."""
    names = [name.lower().removeprefix("r-") for name in names]
    for name in names:
        if not PACKAGE_NAME.fullmatch(name):
            raise RSetupError(f"{name!r} is not the name of an R package. Give one such as ellipse or r-ellipse.")
    ensure_installed(robustbase)
    with _install_lock():
        _add(names, prefix(robustbase))
        _added_file(robustbase).write_text("\n".join(sorted({*_added_names(robustbase), *names})) + "\n")


def added_packages(robustbase: str) -> dict[str, str]:
    """The packages that the user added: each one's name in R, and its version as R's packageVersion prints it."""
    added = _added_names(robustbase)
    versions = {}
    for description in sorted(prefix(robustbase).glob("lib/R/library/*/DESCRIPTION")):
        if description.parent.name.lower() in added:
            version = re.findall(r"(?m)^Version:\s*(\S+)", description.read_text("latin-1"))[0]
            versions[description.parent.name] = version.replace("-", ".")
    return versions


@functools.cache
def _digest(robustbase: str) -> str:
    packages = [locked.sha256 for locked in read_lock(robustbase)] or PINS[robustbase]
    return hashlib.sha256("\n".join(packages).encode()).hexdigest()[:8]


def _receipt(robustbase: str) -> str:
    """A folder that was moved needs a new install, since R has its own path built in."""
    return str(prefix(robustbase).resolve())


def _added_file(robustbase: str) -> Path:
    """It lies outside R's folder, so that it outlasts a reinstall and an upgrade."""
    return cache_folder() / f"added-{robustbase}.txt"


def _added_names(robustbase: str) -> list[str]:
    if not _added_file(robustbase).is_file():
        return []
    return _added_file(robustbase).read_text().split()


@contextmanager
def _install_lock() -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    lock = FileLock(cache_folder() / "install.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _say("Another robconform is installing R; waiting for it.")
        lock.acquire()
    except (OSError, NotImplementedError) as error:
        raise RSetupError(
            f"Files in {cache_folder()} cannot be locked ({error}). "
            "Set ROBCONFORM_CACHE to a folder on another file system."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _install(robustbase: str, target: Path) -> None:
    from r_bridge import conda  # slow to import

    _say(f"Installing R with robustbase {robustbase} once, from conda-forge,\ninto {target}")
    try:
        locked = [conda.from_lock(package) for package in read_lock(robustbase)]
        records = locked or conda.solve(PINS[robustbase], cache_folder())
        size = conda.megabytes(records)
        _say(f"{len(records)} packages: at most {size} MB to download, and about four times that on disk.")
        conda.install(records, target, cache_folder())
    except Exception as error:  # rattler's errors share no base class
        raise RSetupError(
            f"R could not be installed: {mirror.without_secrets(str(error))}\n"
            f"Check the network and the free space in {target.parent}, then run the command again. "
            f"{mirror.VARIABLE} can name a mirror of conda-forge. Or use your own R (--r-home) or a recording "
            "(validate --recording)."
        ) from None  # a traceback would show the mirror's whole address
    _say("R is installed.")


def _add(names: Sequence[str], target: Path) -> None:
    from r_bridge import conda

    specs = [f"r-{name}" for name in names]
    _say(f"Adding {', '.join(specs)} from conda-forge.")
    try:
        records = conda.solve(specs, cache_folder(), keep=conda.installed_in(target))
        conda.install(records, target, cache_folder())
    except Exception as error:
        raise RSetupError(
            f"{', '.join(specs)} could not be added: {mirror.without_secrets(str(error).strip())}\n"
            "Check the name and the network. If conda-forge has no build for this R, install the package in an R of "
            "your own and give --r-home."
        ) from None


def _restore_added(robustbase: str) -> None:
    """A package that cannot be had again must not cost the user all of R."""
    for name in _added_names(robustbase):
        try:
            _add([name], prefix(robustbase))
        except RSetupError as error:
            _say(f"{error}\nTo try again: robconform doctor --robustbase {robustbase} --add-package {name}")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
