"""Write this platform's lock files afresh. Run the whole suite on the result before committing them."""

import re
from collections.abc import Sequence

from rattler import RepoDataRecord

from r_bridge import conda
from r_bridge.locks import PINS, lock_file
from r_bridge.managed import cache_folder

# These are 70% of the download. R needs compilers only to build packages, and WRS2 never imports mc2d.
UNUSED = re.compile(r"(gcc|gxx|gfortran|ld)(_impl)?_linux-.*|r-mc2d")


def needed(specs: Sequence[str], records: Sequence[RepoDataRecord]) -> list[RepoDataRecord]:
    """The records that the specs depend on, other than through an unused package."""
    unvisited = {record.name.normalized: record for record in records if not UNUSED.fullmatch(record.name.normalized)}
    waiting, kept = list(specs), []
    while waiting:
        name = re.split(r"[ <>=!\[]", waiting.pop())[0]
        if record := unvisited.pop(name, None):
            kept.append(record)
            waiting += record.depends
    return sorted(kept, key=lambda record: record.name.normalized)


if __name__ == "__main__":
    for robustbase, pins in PINS.items():
        records = needed(pins, conda.solve(pins, cache_folder()))
        lines = [f"{r.subdir}/{r.file_name} {r.size} {(r.sha256 or b'').hex()}\n" for r in records]
        lock_file(robustbase).write_text("".join(lines))
        print(f"{lock_file(robustbase)}: {len(records)} packages, {conda.megabytes(records)} MB")
