"""The versions that a study's numbers depend on."""

import sys
from functools import cache
from importlib.metadata import version

from harness.methods import r_packages
from harness.methods.user import RFunction
from harness.methods.user.python_function import source_hash
from harness.sides import LiveR
from harness.study.spec import Study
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


def study_versions(study: Study, choice: RChoice | None) -> dict[str, str]:
    """The software's versions, and a hash of each of the user's Python files and R scripts."""
    hashes = {f"the code of {code.name}": source_hash(code.target)[:12] for code in study.user_code()}
    for estimator in study.estimators:
        if estimator.reference and choice:
            hashes[f"the code of {estimator.reference}"] = RFunction.named(estimator.reference).fingerprint(choice)[:12]
    return software_versions(choice) | hashes


def changes_here(expected: dict[str, str], study: Study, choice: RChoice | None) -> str:
    """How the versions on a worker differ from these. A function given from Python travels with its tasks."""
    travelling = {f"the code of {code.name}" for code in study.user_code() if callable(code.target)}
    return changes(
        {name: each for name, each in expected.items() if name not in travelling}, study_versions(study, choice)
    )


def changes(expected: dict[str, str], found: dict[str, str]) -> str:
    """The differences in words; empty if there are none."""
    differing = (name for name in expected if found.get(name) != expected[name])
    return ", ".join(f"{name} {found.get(name)} instead of {expected[name]}" for name in differing)
