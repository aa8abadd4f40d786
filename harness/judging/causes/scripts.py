"""A mismatch's data, with a Python script and an R script that show it without the harness."""

import json
import pickle
import re
import sys
import textwrap
from importlib.resources import files
from pathlib import Path

import numpy as np

from harness.methods.user import RFunction
from harness.model.calls import Call
from harness.model.case import Case
from harness.model.outcome import Side
from harness.model.r_values import r_value
from harness.model.records import CaseRecord
from harness.sides.candidates import Candidate

_READABLE_CELLS = 100_000

_PYTHON = """\
from pathlib import Path

import numpy as np

{imports}

{data}
fit = {call}

np.set_printoptions(precision=15, linewidth=120)
{parts}
for name, value in (parts or {{"value": fit}}).items():
    if value is not None:
        print(name, value, sep="\\n")
"""
_PYTHON_MAIN_PARTS = """\
SHOWN = "h subset raw_center raw_location raw_covariance center location covariance correlation eigenvalues".split()
parts = fit if isinstance(fit, dict) else {name: getattr(fit, name) for name in dir(fit) if name.rstrip("_") in SHOWN}\
"""
_PYTHON_ALL_PARTS = 'parts = fit if isinstance(fit, dict) else getattr(fit, "__dict__", None)'

_R = """\
{helpers}{data}
{seed}fit <- {call}

{parts}"""
_R_MAIN_PARTS = """\
parts <- if (isS4(fit)) attributes(fit) else if (is.list(fit)) unclass(fit) else list(value = fit)
shown <- c("quan", "best", "raw.center", "raw.cov", "raw_center", "raw_cov", "center", "cov", "wcenter", "wcov",
           "eigenvalues", "loadings", "value")
print(parts[intersect(shown, names(parts))], digits = 15, max = 1000) # R counts rows from 1, Python from 0
"""
_R_ALL_PARTS = "print(if (isS4(fit)) attributes(fit) else unclass(fit), digits = 15, max = 1000)\n"


def write_scripts(folder: Path, case: Case, record: CaseRecord, candidate: Side) -> None:
    """Write the case's data, show.py and show.R."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("data.csv", "show.py", "show.R"):  # an earlier run's would not fit these data
        (folder / name).unlink(missing_ok=True)
    in_python, in_r = _write_data(folder, case)
    finding = f"{case.id}: {record.cause.summary if record.cause else record.reason}"
    scripts = {}
    users = case.reference if isinstance(case.reference, RFunction) else None
    if (call := record.candidate_side.call) and (imports := _imports(candidate, call, users)):
        parts = _PYTHON_ALL_PARTS if users else _PYTHON_MAIN_PARTS
        scripts["show.py"] = "python show.py", _PYTHON.format(imports=imports, data=in_python, call=call, parts=parts)
    if call := record.reference_side.call:
        seed, call = re.findall(r"(?s)^(set\.seed\(-?\d+\); )?(.*)", call)[0]
        helpers, parts = (_sourcing(users), _R_ALL_PARTS) if users else (_r_helpers(call), _R_MAIN_PARTS)
        text = _R.format(helpers=helpers, data=in_r, seed=seed, call=call, parts=parts)
        scripts["show.R"] = "Rscript show.R, in this folder", text
    for name, (command, text) in scripts.items():
        comment = textwrap.wrap(" ".join(finding.split()), 116, initial_indent="# ", subsequent_indent="# ")
        (folder / name).write_text("\n".join([*comment, f"# Run: {command}", "", text]), encoding="utf-8")


def _write_data(folder: Path, case: Case) -> tuple[str, str]:
    """Returns the code with which each language reads the arguments back."""
    X = case.data.values
    of_r = Call(*case.data.call.args, **case.keywords) if isinstance(case.reference, RFunction) else case.data.call
    if case.data.call.is_one_matrix and len(of_r.variables()) == 1:
        np.asarray(X, dtype="<f8").tofile(folder / "data.f64")
        if X.size <= _READABLE_CELLS:
            np.savetxt(folder / "data.csv", X, fmt="%s", delimiter=",")
        return (
            f'X = np.fromfile(Path(__file__).with_name("data.f64"), "<f8").reshape({X.shape})',
            f'X <- readBin("data.f64", "double", {X.size}, endian = "little")\n'
            f"X <- matrix(X, {len(X)}, {X.shape[1]}, byrow = TRUE)",
        )
    import rdata

    (folder / "arguments.pickle").write_bytes(pickle.dumps(case.data.call.variables()))
    rdata.write_rds(folder / "arguments.rds", {name: r_value(value) for name, value in of_r.variables().items()})
    builder = re.findall(r"(?ms)^r_value <- function.*?^}", files("r_bridge").joinpath("R/user.R").read_text("utf-8"))[
        0
    ]
    return (
        'import pickle\n\nglobals().update(pickle.loads(Path(__file__).with_name("arguments.pickle").read_bytes()))',
        f'{builder}\ninvisible(list2env(lapply(readRDS("arguments.rds"), r_value), globalenv()))',
    )


def _imports(candidate: Side, call: str, users: RFunction | None) -> str | None:
    if candidate.is_ours:
        import py_estimators

        names = sorted(set(re.findall(r"(?<!['\w])\w+(?=[(,)])", call)) & set(py_estimators.__all__))
        partial = "from functools import partial\n" if "partial(" in call else ""
        return f"{partial}from py_estimators import {', '.join(names)}"
    if not isinstance(candidate, Candidate):
        return None
    target, name = candidate.target, re.split(r"[.(]", call)[0]
    if isinstance(target, str):
        module = target.partition(":")[0]
    else:
        module = target.__module__
        if module == "__main__" or getattr(sys.modules.get(module), name, None) is not target:
            return None  # a lambda, a partial or a notebook's function, which no script can import
    lines = ["import sys", 'sys.path.insert(0, "")  # run it from where the candidate was run']
    if users:
        lines[1] = f"sys.path.insert(0, {users.folder!r})"
    if "RRandom(" in call:
        lines.append("from py_estimators import RRandom")
    return "\n".join([*lines, f"from {module} import {name}"])


def _sourcing(function: RFunction) -> str:
    """R code that runs a user's script in its own working folder. A JSON string is an R string too."""
    if not function.path:
        return ""
    folder, path = (json.dumps(text, ensure_ascii=False) for text in (function.folder, function.path))
    return f"robconform_folder <- setwd({folder})\nsource({path})\nsetwd(robconform_folder)\n\n"


def _r_helpers(call: str) -> str:
    """The source of any R functions of ours that the call uses."""
    used = set(re.findall(r"(?<![\w:.$\"])[\w.]+", call))
    sources = sorted(path.read_text("utf-8") for path in files("r_bridge").joinpath("R").iterdir())
    return "".join(f"{text}\n" for text in sources if used & set(re.findall(r"(?m)^([\w.]+) <- function", text)))
