"""Results as HTML, for notebooks."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.labels import shown_part

Table = tuple[ArrayLike, Any, Any]  # the values, the row labels and the column labels; None numbers them


def as_html(heading: str, lines: Iterable[str], tables: Mapping[str, Table], *, whole: bool = False) -> str:
    """A heading, lines, and tables under their captions. Text is escaped, and large tables are cut unless `whole`."""
    import pandas as pd

    parts = [f"<p><strong>{escape(heading)}</strong></p>"]
    parts += [f"<p>{escape(line)}</p>" for line in lines]
    for caption, (values, rows, columns) in tables.items():
        frame = pd.DataFrame(np.asarray(values), rows, columns)
        parts.append(f"<p><em>{escape(caption)}</em></p>")
        parts.append(frame.to_html(float_format="{:.4g}".format, border=0, **shown_part(whole)))
    # These classes stop MathJax, in its versions 2 and 3, from reading a label with dollar signs as a formula.
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"
