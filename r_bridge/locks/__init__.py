"""The tested packages of each managed R, by name, version, build and hash.

A lock file has a line for each package: its path in the channel, its size in bytes and its SHA-256. It names no
host, so any mirror can serve it. `python -m r_bridge.locks` writes this platform's lock files afresh from `PINS`.
"""

import platform
from pathlib import Path
from typing import NamedTuple

PINS = {
    "0.99": (
        "r-base 4.5.*",
        "r-robustbase ==0.99_7",
        "r-rrcov ==1.7_7",
        "r-wrs2 ==1.1_7",
        "r-gparotation ==2026.8_2",
        "r-mass",
        "rpy2 3.6.*",
        "python 3.12.*",
    ),
    "0.95": ("r-base 4.2.*", "r-robustbase ==0.95_1", "r-rrcov 1.7.*", "r-mass", "rpy2 3.5.*", "python 3.11.*"),
}


class Locked(NamedTuple):
    path: str  # such as linux-64/r-base-4.5.3-h502d0c9_4.conda
    size: int
    sha256: str


def lock_file(robustbase: str) -> Path:
    return Path(__file__).with_name(f"robustbase-{robustbase}-{platform.system()}-{platform.machine()}.lock".lower())


def read_lock(robustbase: str) -> list[Locked]:
    """The locked packages, or none if this platform has no lock."""
    if not lock_file(robustbase).is_file():
        return []
    lines = map(str.split, lock_file(robustbase).read_text().splitlines())
    return [Locked(path, int(size), sha256) for path, size, sha256 in lines]
