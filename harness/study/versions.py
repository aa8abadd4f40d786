"""The versions that a study's numbers depend on."""

import sys
from functools import cache
from importlib.metadata import version

from harness.methods import r_packages
from harness.sides import LiveR
from r_bridge import RChoice

OF_R = ("R", *r_packages())


@cache
def software_versions(choice: RChoice | None) -> dict[str, str]:
    """Of this process and, unless `choice` is None, of its R."""
    found = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    found |= {package: version(package) for package in ("robconform", "numpy", "scipy", "numba")}
    if choice:
        choice.prepare()
        in_r = LiveR(choice).versions()
        found |= {name: in_r.get(name, "none") for name in OF_R}
    return found


def changes_here(expected: dict[str, str], choice: RChoice | None) -> str:
    """How the versions of this process differ from these."""
    return changes(expected, software_versions(choice))


def changes(expected: dict[str, str], found: dict[str, str]) -> str:
    """The differences in words; empty if there are none."""
    differing = (name for name in expected if found.get(name) != expected[name])
    return ", ".join(f"{name} {found.get(name)} instead of {expected[name]}" for name in differing)
