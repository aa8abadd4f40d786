"""robconform compare"""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli.options import (
    Out,
    RHome,
    Robustbase,
    check_writable,
    command_line,
    estimator_of,
    finish,
    options_from,
    out_folder,
    r_choice,
    say,
)
from harness.cli.pair_options import (
    AbsoluteTolerances,
    AnySign,
    FromZero,
    Ignore,
    Only,
    Pair,
    PythonOptions,
    ReferenceName,
    ROptions,
    Tolerances,
    choices_from,
)
from harness.model.errors import UsageError


def _option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **limits)


def compare(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file of data, PACKAGE::NAME, or an R fit in .rds.")],
    estimator: Annotated[
        list[str] | None, _option("NAME", "Repeat it, or separate by commas. [default: mcd,ogk,olive_hawkins,pca]")
    ] = None,
    option: Annotated[
        list[str] | None,
        _option("NAME=VALUE", "An estimator's keyword, as in alpha=0.75 or ogk.scale=mad. Repeatable."),
    ] = None,
    columns: Annotated[list[str] | None, _option("A,B,…", "The columns to use. [default: all measurements]")] = None,
    keep: Annotated[list[str] | None, _option("A,B,…", "Also fit these, though they look like labels.")] = None,
    drop: Annotated[list[str] | None, _option("A,B,…", "Leave out these columns.")] = None,
    index: Annotated[str | None, _option("COLUMN", "The column of row labels.")] = None,
    by: Annotated[str | None, _option("COLUMN", "Look for outliers within each group of this column.")] = None,
    seed: Annotated[int, _option("N", "The seed for both sides. [default: 1]", min=0, max=2**31 - 1001)] = 1,
    seeds: Annotated[
        int | None, _option("N", "Count the MCD's flags over this many seeds. [default: 20; 5 for large data]")
    ] = None,
    candidate: Annotated[
        str | None, _option("MODULE:NAME", "Judge this function f(X, seed) or scikit-learn class.")
    ] = None,
    reference: ReferenceName = None,
    pair: Pair = None,
    ignore: Ignore = None,
    any_sign: AnySign = None,
    from_zero: FromZero = None,
    tolerance: Tolerances = None,
    only: Only = None,
    absolute_tolerance: AbsoluteTolerances = None,
    python_option: PythonOptions = None,
    r_option: ROptions = None,
    data: Annotated[Path | None, _option("FILE", "The data of a saved fit that does not hold them.")] = None,
    record: Annotated[Path | None, _option("FILE", "Also save R's answers.")] = None,
    recording: Annotated[Path | None, _option("FILE", "Use saved answers; needs no R.")] = None,
    python_only: Annotated[bool, typer.Option("--python-only", help="Fit and report without R.")] = False,
    sheet: Annotated[str | None, _option("NAME", "The sheet, R object or zipped file to read.")] = None,
    separator: Annotated[str | None, _option("CHAR", "Between fields: a character, tab or space.")] = None,
    decimal: Annotated[str | None, _option("CHAR", "The decimal mark: . or ,")] = None,
    encoding: Annotated[str, _option("NAME", "Of a text file, such as cp1252. [default: utf-8]")] = "utf-8",
    header_row: Annotated[int | None, _option("N", "The row of column names, from 1; 0 for none.", min=0)] = None,
    last_row: Annotated[int | None, _option("N", "The last row to read, as the file counts them.", min=1)] = None,
    skip_rows: Annotated[list[str] | None, _option("N,M,…", "Rows not to read, as the file counts them.")] = None,
    missing: Annotated[list[str] | None, _option("A,B,…", "Codes for a missing value, such as -999.")] = None,
    below_limit: Annotated[
        str | None, _option("RULE", "For cells such as <0.05: half, sqrt2, limit, zero, missing, or a share as 0.65.")
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="The samples are in the columns.")] = False,
    compositional: Annotated[
        bool, typer.Option("--compositional", help="The columns are parts of a whole: fit their log-ratios.")
    ] = False,
    time_limit: Annotated[
        float, _option("SECONDS", "For each fit in R or a candidate. [default: 600]", min=1, max=10**6)
    ] = 600,
    out: Out = None,
    r_home: RHome = None,
    robustbase: Robustbase = None,
) -> None:
    """Find the outliers in your data, and check the fits in Python against R's.

    \b
    Examples:
      robconform compare data.csv
      robconform compare data.xlsx --sheet Trial --columns mass,length,width --index sample
      robconform compare data.rds --estimator mcd,pca --option alpha=0.75 --option k=2
      robconform compare data.csv --candidate sklearn.covariance:MinCovDet
      robconform compare survey.sav --missing -999 --drop weight
      robconform compare birds.csv --by species
      robconform compare data.parquet --python-only
      robconform compare data.csv --reference my.R:f --candidate my:f
      robconform compare robustbase::hbk
      robconform compare fit.rds
    """
    from harness.readers.options import ReadOptions
    from harness.userdata import run
    from harness.userdata.account import describe_fits, describe_table
    from harness.userdata.comparison import check_folder
    from harness.userdata.sources import read_source

    folder = out_folder(out, "compare")
    check_folder(folder, file)
    options = options_from(option)
    choices = choices_from(reference, pair, ignore, any_sign, from_zero, tolerance, only, absolute_tolerance)
    choice = r_choice(r_home, robustbase)
    if record:
        check_writable(record.parent, "--record")
    reading = ReadOptions(
        sheet=sheet,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        last_row=last_row,
        skip_rows=_row_numbers(skip_rows),
        missing=_names(missing),
        keep=_names(keep),
        drop=_names(drop),
        by=by,
        below_limit=below_limit,
        transpose=transpose,
        compositional=compositional,
    )
    source = read_source(
        file,
        data,
        choice,
        columns=_names(columns),
        index=index,
        options=reading,
        for_outliers=True,
        as_it_is=bool(reference),
    )
    say(*describe_table(source.table)["account"])
    comparison = run.compare(
        source,
        _names(estimator) or (estimator_of(candidate) if candidate and not reference else None),
        options=options,
        seed=seed,
        seeds=seeds,
        candidate=candidate,
        reference=reference,
        choices=choices,
        python_options=options_from(python_option),
        r_options=options_from(r_option),
        record=record,
        recording=recording,
        python_only=python_only,
        r=choice,
        time_limit=time_limit,
        command=command_line(),
    )
    say(*describe_fits(comparison.results))
    finish(comparison.results, folder, comparison.write_data)


def _names(lists: list[str] | None) -> list[str]:
    """Names given by commas or by repeating the option. One that holds a comma goes in double quotes."""
    return [name for row in csv.reader(lists or (), skipinitialspace=True) for name in row if name]


def _row_numbers(lists: list[str] | None) -> list[int]:
    try:
        return [int(number) for number in _names(lists)]
    except ValueError:
        raise UsageError("--skip-rows takes row numbers, such as 2,3.") from None
