"""What `compare` returns, and the folder that it writes."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from harness.judging.causes import write_scripts
from harness.judging.shrinking import Shrunk
from harness.model.case import Case
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.reporting.folder import check_replaceable, write_reports
from harness.reporting.results import FILE_NAME, FitRecord, Results, parse
from harness.reporting.standing import standing
from harness.userdata import sheets
from harness.userdata.account import describe_fits
from harness.userdata.report import build_report

SHEETS = ("outliers", "estimates", "loadings", "rows", "changed")


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    results : dict
        The content of results.json.
    outliers, estimates, loadings, rows, changed : pandas.DataFrame
        The content of the CSV file of that name.
    """

    results: Results
    outliers: pd.DataFrame
    estimates: pd.DataFrame
    loadings: pd.DataFrame
    rows: pd.DataFrame
    changed: pd.DataFrame
    _cases: list[Case]
    _candidate: Side
    _shrunk: Shrunk | None = None

    @property
    def verdicts(self) -> dict[str, str]:
        """Each estimator's verdict."""
        return {case["id"]: case["verdict"] for case in self.results["cases"]}

    @property
    def conforms(self) -> bool:
        """Whether the report's headline is "Conforms": nothing failed, and every answer given is confirmed."""
        return standing(parse(self.results)).conforms

    def write(self, folder: str | Path) -> None:
        """Write the reports, the CSV files and each mismatch's scripts."""
        check_folder(Path(folder))
        write_reports(self.results, Path(folder), build_report, self.write_data)

    def write_data(self, folder: Path) -> None:
        """Write only the CSV files and the scripts."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in SHEETS:
            sheets.write_csv(getattr(self, name), folder / f"{name}.csv")
        for case, record in zip(self._cases, self.results["cases"], strict=True):
            if scripts := record.get("scripts"):
                write_scripts(folder / scripts, case, FitRecord(**record), self._candidate)
                if self._shrunk:
                    self._shrunk.write(folder / scripts, self._candidate)

    def __repr__(self) -> str:
        found = standing(parse(self.results))
        return "\n".join([" ".join([f"{found.word}.", *found.lines]), *describe_fits(self.results)])


def check_folder(folder: Path, source: Path | None = None) -> None:
    """Refuse a folder in which the CSV files would replace the user's own."""
    check_replaceable(folder, "compare")
    for path in (folder / f"{name}.csv" for name in SHEETS):
        if path.exists() and (not (folder / FILE_NAME).exists() or (source and source.resolve() == path.resolve())):
            raise UsageError(f"{path} would be overwritten. Choose another folder with --out.")
