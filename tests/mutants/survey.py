"""Which checks reach which branches, and so which to try on a mutant. What is known is kept until its code changes."""

import ast
import hashlib
import json
import re
import sys
from collections import defaultdict

from .copies import COMPILERS, PACKAGE, Copy
from .probes import instrument


def digest(*paths):
    files = sorted(file for path in paths for file in (path, *path.rglob("*")) if file.suffix in (".py", ".R"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


class Survey:
    """`checks` has the log's entries by name, for "validate" and for "pytest". All of them pass without a mutant."""

    def __init__(self, folder, estimators, tests):
        self.folder, self.plain, self.probed = folder, Copy(folder / "plain"), Copy(folder / "probed")
        self.plain.renew()
        self.probed.renew()
        self.branches = instrument(self.probed.package)
        files = sorted(self.plain.package.rglob("*.py"))
        self.sources = {path.relative_to(self.plain.package).as_posix(): path.read_text("utf-8") for path in files}
        self.version = digest(self.plain.package)
        self.store = folder / f"cases-{digest(self.plain.folder / 'r_bridge')}"
        self.store.mkdir(exist_ok=True)
        self.checks = {"validate": self._cases(estimators), "pytest": self._tests(tests)}
        self.reaching = {by: defaultdict(list) for by in self.checks}
        for by, checks in self.checks.items():
            for name, entry in checks.items():
                for number in entry["reached"]:
                    self.reaching[by][number].append(name)

    def job(self, by, limits):
        if by == "validate":
            return {"by": by, "limits": limits, "store": str(self.store), "estimators": []}
        return {"by": by, "limits": limits, "files": sorted({name.partition("::")[0] for name in limits})}

    def _cases(self, estimators):
        """Probes change the last bits and the time, so those come from a second run, which also compiles."""
        kept = self.folder / f"validate-{self.version}-{digest(self.plain.folder / 'harness')}-{'+'.join(estimators)}"
        if not kept.exists():
            job = self.job("validate", {}) | {"estimators": estimators}
            probed, plain = (_passing(copy, job) for copy in (self.probed, self.plain))
            kept.write_text(json.dumps({name: plain[name] | {"reached": probed[name]["reached"]} for name in probed}))
        return json.loads(kept.read_text())

    def _tests(self, paths):
        root = self.plain.folder
        files = [file for path in map(root.joinpath, paths) for file in (path, *sorted(path.rglob("test_*.py")))]
        kept = {
            file.relative_to(root).as_posix(): self.folder / f"pytest-{self.version}-{digest(file)}"
            for file in files
            if file.is_file()
        }
        if new := [file for file, path in kept.items() if not path.exists()]:
            entries = _passing(self.probed, {"by": "pytest", "limits": {}, "files": new})
            for file in new:
                own = {name: entry for name, entry in entries.items() if name.startswith(f"{file}::")}
                kept[file].write_text(json.dumps(own))
        return {name: entry for path in kept.values() for name, entry in json.loads(path.read_text()).items()}

    def gaps(self):
        """The branches that no check reaches."""
        reached = set().union(*self.reaching.values())
        return sorted(branch for number, branch in enumerate(self.branches) if number not in reached)

    def checks_for(self, mutant, by):
        """The checks that reach a mutant. Quick ones come first, and those that take other paths through its file."""
        checks, numbers = self.checks[by], self._branches_of(mutant)
        names = dict.fromkeys(name for number in numbers for name in self.reaching[by].get(number, ()))
        if mutant.file.removeprefix("kernels/") in COMPILERS or not numbers:
            names = [name for name, entry in checks.items() if entry["reached"]]
        # A check that enters no function can still read a signature or a constant.
        names = [*names, *(name for name, entry in checks.items() if not entry["reached"])]
        files = {mutant.file, *(self.branches[number].file for number in numbers)}
        nearby = {number for number, branch in enumerate(self.branches) if branch.file in files}
        spent, turn = defaultdict(float), {}
        for name in sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest()):
            path = frozenset(nearby.intersection(checks[name]["reached"]))
            spent[path] += checks[name]["seconds"]
            turn[name] = spent[path]
        return sorted(turn, key=turn.get)

    def _branches_of(self, mutant):
        """The innermost branch that holds the mutant. For a constant, those that name it, or else all of its file."""
        own = {number: branch for number, branch in enumerate(self.branches) if branch.file == mutant.file}
        line, characters = mutant.position
        position = line, len(self.sources[mutant.file].splitlines()[line - 1][:characters].encode())  # as ast counts
        if around := [number for number, branch in own.items() if branch.start <= position < branch.end]:
            return [max(around, key=lambda number: own[number].start)]
        if not (names := _names_set_at(self.sources[mutant.file], line)):
            return list(own)
        naming = re.compile(rf"\b({'|'.join(names)})\b")
        lines = {file: source.splitlines() for file, source in self.sources.items()}
        return [
            number
            for number, (file, start, end) in enumerate(self.branches)
            if (file == mutant.file or not names[0].startswith("_"))
            and naming.search("\n".join(lines[file][start[0] - 1 : end[0]]))
        ] or list(own)


def _names_set_at(source, line):
    """The constants that this line of a module sets, and those made from them."""
    names = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            used = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            if statement.lineno <= line <= statement.end_lineno or any(node.id in names for node in used):
                names += [node.id for node in used if isinstance(node.ctx, ast.Store)]
    return names


def _passing(copy, job):
    print(f"Finding what {job['by']} reaches in {copy.folder / PACKAGE}", file=sys.stderr, flush=True)
    ended_well, entries = copy.run(**job)
    failing = [name for name, entry in entries.items() if not entry["passed"]]
    unfinished = [name for name, entry in entries.items() if "seconds" not in entry]
    if unfinished or not (ended_well or failing) or (failing and job["by"] == "validate"):
        sys.exit(f"The checks fail without a mutant: {failing}. See {copy.folder / 'output.txt'}.")
    for name in failing:
        print(f"Left out, as it fails beside the probes: {name}", file=sys.stderr)
    return {name: entry for name, entry in entries.items() if entry["passed"]}
