"""The R worker: embeds R with rpy2 and answers calls. Runs as a script, under a Python that may lack this package.

Requests and replies hold only built-in types. An array crosses as (is it logical, shape, doubles in column order).
"""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from process import connect_to_parent


def main() -> None:
    parent = connect_to_parent()
    from rpy2.rinterface_lib import embedded

    embedded.set_initoptions(("robconform", "--quiet", "--vanilla"))
    import rpy2.rinterface as ri

    ri.initr()
    base = ri.baseenv
    make_list, set_dim = base["list"], base["dim<-"]
    vectors = {bool: ri.BoolSexpVector, int: ri.FloatSexpVector, float: ri.FloatSexpVector, str: ri.StrSexpVector}

    def to_r(value: Any) -> Any:
        if value is None:
            return ri.NULL
        if isinstance(value, dict):
            return make_list(**{name: to_r(item) for name, item in value.items()})
        if isinstance(value, tuple):
            is_logical, shape, data = value
            vector = ri.FloatSexpVector.from_memoryview(memoryview(data).cast("d")) if data else base["numeric"]()
            vector = base["as.logical"](vector) if is_logical else vector
            return set_dim(vector, ri.IntSexpVector(shape)) if len(shape) > 1 else vector
        items = value if isinstance(value, list) else [value]
        if items and type(items[0]) in vectors:
            return vectors[type(items[0])](items)
        return make_list(*map(to_r, items))

    # Our functions live apart from the global environment, and look past it, so that no user's script can reach them.
    home = base["new.env"](parent=base["parent.env"](ri.globalenv))
    for script in sorted(Path(__file__).with_name("R").glob("*.R")):
        base["source"](to_r(str(script)), local=home, encoding=to_r("UTF-8"))
    base["unlink"](base["tempdir"](), recursive=to_r(True))  # a killed R could not remove it later
    answer = home["bridge_answer"]
    parent.send(version("rpy2"))
    while True:
        function, arguments = parent.recv()
        header, numbers, text = answer(to_r(function), to_r(arguments))
        parent.send((header[0], numbers.memoryview().tobytes(), [str(item) for item in text]))


if __name__ == "__main__":
    main()
