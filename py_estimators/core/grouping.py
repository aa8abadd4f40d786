"""The tables in a stack, a mapping, a groupby or a rolling window, with their keys."""

import numbers
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.labels import Labels

Keyed = tuple[Labels, list[Any] | np.ndarray]


def keyed_tables(tables: Any) -> Keyed:
    """The keys, if there are any, and the tables."""
    library = type(tables).__module__.partition(".")[0]
    if pandas := sys.modules.get("pandas"):
        kinds = pandas.api.typing
        if isinstance(tables, kinds.DataFrameGroupBy | kinds.SeriesGroupBy):
            return _pandas_groups(tables)
        if type(tables) in (kinds.Rolling, kinds.Expanding):  # their subclasses run over several groups
            return _full_windows(tables)
    if library == "polars" and type(tables).__name__ == "GroupBy":
        return _polars_groups(tables)
    if isinstance(tables, Mapping):
        import pandas as pd

        return pd.Index(list(tables)), list(tables.values())
    shape = getattr(tables, "shape", None)
    # What else those libraries can iterate over has weights or keys that would be lost.
    is_listed = isinstance(tables, Iterable) and not isinstance(tables, str) and library not in ("pandas", "polars")
    if not is_listed or (shape is not None and len(shape) != 3):
        given = f"one of shape {shape}" if isinstance(shape, tuple) else type(tables).__name__
        raise InputError(
            "tables must be a list of tables, a groupby, the unweighted rolling windows of one pandas table "
            f"or an array (count, n, p), not {given}"
        )
    return None, tables if type(tables) is np.ndarray else list(tables)


def _keys(keys: Iterable[Any], names: list[Any]) -> Any:
    import pandas as pd

    index = pd.Index([key[0] if isinstance(key, tuple) and len(key) == 1 else key for key in keys])
    return index.set_names(names) if len(names) == index.nlevels else index


def _pandas_groups(grouped: Any) -> Keyed:
    pairs = list(grouped)
    tables = [table for _, table in pairs]
    if (without_keys := grouped.shift(0)).ndim == 2:  # a transformation drops the key columns, which iteration keeps
        tables = [table.loc[:, table.columns.isin(without_keys.columns)] for table in tables]
    return _keys((key for key, _ in pairs), grouped.size().index.names), tables


def _polars_groups(grouped: Any) -> Keyed:
    pairs, names = list(grouped), grouped.agg().columns
    keys = _keys((key for key, _ in pairs), names)
    # A key such as `col("x") > 0` has the name of a column that is still data.
    constant = [name for name in names if all(name in table and table[name].n_unique() == 1 for _, table in pairs)]
    # polars' own order is random. In pandas 2, `argsort` fails on a missing key.
    order = list(range(len(pairs))) if grouped.maintain_order else keys.sort_values(return_indexer=True)[1]
    return keys[order], [pairs[position][1].drop(constant) for position in order]


def _full_windows(rolling: Any) -> Keyed:
    """Each window is keyed by the row at which pandas would put its mean."""
    import pandas as pd

    frame, on = rolling.obj, rolling.on
    dates = frame.index if on is None else pd.Index(on if isinstance(on, pd.Index) else frame[on])
    windows = list(rolling)
    kept = [position for position, window in enumerate(windows) if _is_full(window, rolling, dates)]
    if not kept:
        raise InputError(f"none of the windows is full, as the table has only {len(frame)} rows")
    return dates[:: rolling.step][kept], [windows[position] for position in kept]


def _is_full(window: Any, rolling: Any, dates: Any) -> bool:
    size = getattr(rolling.window, "window_size", rolling.window)  # that of an indexer
    if isinstance(size, numbers.Integral) or size is None:
        return len(window) >= max(1, rolling.min_periods or size or 0)
    if rolling.min_periods > 1:  # for a span of time, pandas' default is 1
        return len(window) >= rolling.min_periods
    # A span of time may be cut short for as long as it holds the row at the table's edge.
    return len(window) > 0 and window.index[0] != dates[0] and not (rolling.center and window.index[-1] == dates[-1])
