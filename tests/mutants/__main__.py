"""Draw mutants of py_estimators at random, and see whether `validate` or the tests catch them.

A mutant that nothing catches has survived, unless readings.toml says why it changes no answer. The run fails if
fewer than 95% of the others are caught. Run the same command again to go on, or to give the survivors more time.
"""

import argparse
import difflib
import fnmatch
import itertools
import json
import os
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .copies import ROOT
from .drawing import draw
from .survey import Survey

TARGET = 0.95
COMPILING = 40.0  # seconds of a check's limit, beyond ten times what it takes without the mutant
READINGS = Path(__file__).with_name("readings.toml")
TESTS = ["tests/py_estimators", "tests/test_docstrings.py"]
CAUGHT = ("validate", "pytest")


def trial(survey, mutant, seconds, folder):
    """Run the checks that reach a mutant, for so many of their usual seconds on each side, until one fails."""
    source = mutant.applied(survey.sources[mutant.file])
    copy = survey.plain.mutated(folder / "mutant", mutant.file, mutant.position[0], source)
    result = {"by": None}
    for by, known in survey.checks.items():
        names = survey.checks_for(mutant, by)
        elapsed = itertools.accumulate(known[name]["seconds"] for name in names)
        chosen = [name for name, after in zip(names, elapsed, strict=True) if after < seconds] or names[:1]
        limits = {name: COMPILING + 10 * known[name]["seconds"] for name in chosen}
        result[by] = {"reach it": len(names), "ran": len(limits)}
        while limits:
            ended_well, entries = copy.run(patience=200 + 10 * seconds, **survey.job(by, limits))
            if by == "validate":
                result["other answers"] = [
                    name for name in entries if entries[name].get("answer") != known[name]["answer"]
                ]
            if ended_well:
                break
            # Without a last check, the mutant broke the import. Either way, the plain copy must pass the same.
            last = next(reversed(entries), next(iter(limits)))
            if survey.plain.copied(folder / "plain").run(**survey.job(by, {last: limits[last]}))[0]:
                how = " (a crash or a hang)" * ("seconds" not in entries.get(last, {}))
                return {"by": by, "check": last + how if entries else "import"}
            print(f"Left out, as it also fails without the mutant: {last}", file=sys.stderr)
            del limits[last]
    return result


def result_of(survey, mutant, seconds, is_read):
    """The result of a mutant's trial. It is kept, and tried again only if it survived and has no reading."""
    kept = survey.folder / f"results-{survey.version}" / f"{mutant.id}.json"
    result = json.loads(kept.read_text()) if kept.exists() else None
    if result is None or not (result["by"] or is_read):
        with tempfile.TemporaryDirectory(dir=survey.folder) as folder:
            result = trial(survey, mutant, seconds, Path(folder))
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(result))
    return result


def described(mutant, source):
    mutated = mutant.applied(source)
    changes = [line for line in difflib.ndiff(source.splitlines(), mutated.splitlines()) if line[0] in "+-"]
    lines = [f"{line[0]} {line[1:].strip()}" for line in changes]
    return "\n    ".join([f"{mutant.id} {mutant.file}:{mutant.position[0]}", *lines])


def evidence(result):
    if result["by"]:
        return result["check"]
    counts = ", ".join(f"{result[by]['ran']} of the {result[by]['reach it']} {by} checks" for by in CAUGHT)
    other = result.get("other answers")
    answers = f"{len(other)} cases' answers differ within tolerance" if other else "no case's answer differs in a bit"
    return f"passed {counts} that reach it; {answers}"


def score(survey, options):
    readings = tomllib.loads(READINGS.read_text(encoding="utf-8"))
    sources = {file: survey.sources[file] for file in fnmatch.filter(survey.sources, options.files)}
    mutants = draw(sources, options.seed, options.count)
    counts = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda mutant: result_of(survey, mutant, options.seconds, mutant.id in readings), mutants)
        for mutant, result in zip(mutants, results, strict=True):
            outcome = result["by"] or ("changes no answer" if mutant.id in readings else "survived")
            counts[outcome] += 1
            print(f"{outcome}: {described(mutant, sources[mutant.file])}\n    {evidence(result)}", flush=True)
    caught = sum(counts[by] for by in CAUGHT)
    print(f"{dict(counts)}\nCaught {caught} of the {caught + counts['survived']} that change an answer.")
    return caught >= TARGET * (caught + counts["survived"])


def list_gaps(survey, options):
    gaps = [gap for gap in survey.gaps() if fnmatch.fnmatch(gap.file, options.files)]
    for file, start, end in gaps:
        text = survey.sources[file].splitlines()[start[0] - 1]
        shown = text.encode()[start[1] : end[1] if end[0] == start[0] and end > start else None].decode()
        print(f"{file}:{start[0]}: {'never false: ' * (start == end)}{shown}")
    print(f"{len(gaps)} of {len(survey.branches)} branches are not reached.")


def main():
    parser = argparse.ArgumentParser("tox -e mutants --", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200, help="how many mutants")
    parser.add_argument("--seconds", type=float, default=20, help="of cases, and again of tests, for each mutant")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many mutants to try at once")
    parser.add_argument("--files", default="*", help="mutate only these, such as 'kernels/*'")
    parser.add_argument("--estimators", nargs="+", default=[], help="use only the cases of these")
    parser.add_argument("--tests", nargs="+", default=TESTS, help="the files or folders of tests")
    parser.add_argument("--gaps", action="store_true", help="list the branches that no check reaches, and stop")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "mutants", help="for the copies and results")
    options = parser.parse_args()
    survey = Survey(options.folder.absolute(), options.estimators, options.tests)
    if options.gaps:
        list_gaps(survey, options)
    elif not score(survey, options):
        sys.exit(f"That is below {TARGET:.0%}.")


if __name__ == "__main__":
    main()
