"""The part of a report on the cases whose answer is known."""

from collections.abc import Iterator

from harness.model.records import TruthRecord
from harness.reporting.document import Block, Bullets, Paragraph, Table, Text, bad_if, code
from harness.reporting.parts import grouped
from harness.truth.groups import FAMILIES

_NOTE = (
    "These cases need no R. The variance is that estimated for 2,000 normal rows, as a share of the true one; for a "
    "PCA, that of the first component. Efficiency is the classical estimate's mean squared error over the method's, at "
    "500 rows of 5 columns. Resistance is the share of samples, with 10 to 40% of outliers in 2 to 50 columns, in "
    "which the method flags nine tenths of them and keeps its centre and spread. The level is the share of regular "
    "rows that outlier_test flags at 2.5%. A dash marks what the method does not promise."
)
_COLUMNS = {
    "Variance, p = 2": "/consistency/p=2",
    "Variance, p = 10": "/consistency/p=10",
    "Efficiency": "/efficiency",
    "Resistance at 10 sd": "-10",
    "Resistance at 30 sd": "-30",
    "Level": "/level/fitted",
}


def truth_blocks(records: list[TruthRecord]) -> Iterator[Block]:
    """The guarantees that fail, then one row of measurements for each method."""
    if failed := [record for record in records if not record.holds]:
        yield Bullets([(code(record.id), f": {record.reason}") for record in failed])
    of_groups = [record for record in records if record.id.split("/")[2] in FAMILIES]
    if of_scatters := [record for record in records if record not in of_groups]:
        by_method = grouped(of_scatters, lambda each: each.title)
        rows = [_row(title, own) for title, own in by_method.items()]
        yield Table(["Method", *_COLUMNS], rows, slice(1, None))
        yield Paragraph(_NOTE, is_note=True)
    if of_groups:
        rows = [[each.title, each.claim, _cell([each], ".1%")] for each in of_groups]
        yield Table(["Method", "Measure", "Value"], rows, slice(2, None))


def _row(title: str, records: list[TruthRecord]) -> list[Text]:
    return [title, *(_cell([each for each in records if each.id.endswith(ending)]) for ending in _COLUMNS.values())]


def _cell(records: list[TruthRecord], form: str = ".0%") -> Text:
    values = [record.measured for record in records if record.measured is not None]
    if not values:
        return bad_if(records, "failed" if records else "–")
    mean = sum(values) / len(values)
    return bad_if(
        not all(record.holds for record in records), f"{mean:.1%}" if "/level/" in records[0].id else f"{mean:{form}}"
    )
