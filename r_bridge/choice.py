"""Which R to run, and the command and environment that start its worker."""

import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from r_bridge import managed
from r_bridge.errors import RSetupError

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
WORKER = Path(__file__).with_name("worker.py")


@dataclass(frozen=True)
class RChoice:
    """The user's own R if `home` is given, else the managed R with this robustbase."""

    home: Path | None = None
    robustbase: str = managed.DEFAULT_ROBUSTBASE

    def __post_init__(self) -> None:
        if self.robustbase not in managed.PINS:
            raise ValueError(f"No managed R has robustbase {self.robustbase}. Choose {' or '.join(managed.PINS)}.")

    def prepare(self) -> Path:
        """This R's home folder. Installs the managed R on first use."""
        managed.check_platform()
        if self.home is None:
            return managed.ensure_installed(self.robustbase) / "lib" / "R"
        if not (Path(self.home) / "library" / "base").is_dir():
            raise RSetupError(f"{self.home} is not an R home. Give --r-home the folder that `R RHOME` prints.")
        if importlib.util.find_spec("rpy2") is None:
            raise RSetupError(
                "Your own R needs rpy2 in this Python. This installs it even if R is not on PATH:\n"
                "  RPY2_CFFI_MODE=ABI pip install rpy2"
            )
        return Path(self.home).absolute()

    def added_packages(self) -> dict[str, str]:
        """The version of each package that the user added to the managed R, by its name in R."""
        return {} if self.home else managed.added_packages(self.robustbase)

    def launch(self) -> tuple[list[str], dict[str, str]]:
        """The worker's command and environment: one thread, English messages, none of the user's R settings."""
        home = self.prepare()
        if self.home is None:
            programs = home.parents[1] / "bin"
            command = [str(programs / "python"), "-s", "-B", str(WORKER)]
            environment = {name: os.environ[name] for name in ("HOME", "TMPDIR") if name in os.environ}
            environment |= {"PATH": f"{programs}{os.pathsep}{os.defpath}", "R_LIBS_USER": "NULL"}
        else:  # the user's libraries are where this R's packages live, so they stay
            command = [sys.executable, "-B", str(WORKER)]
            environment = {k: v for k, v in os.environ.items() if not k.startswith("R_") or k.startswith("R_LIBS")}
            libraries = [str(home / "lib"), os.environ.get("LD_LIBRARY_PATH")]
            environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        return command, environment | ONE_THREAD | {
            "R_HOME": str(home),
            "LANGUAGE": "en",
            "LC_ALL": locale,
            "TZ": "UTC",
        }
