"""No fault of the kernel cache, and no setting of Numba's, costs more than a compile."""

import errno
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core import config
from numba.core.codegen import JITCPUCodegen

from py_estimators.kernels import cache, jit


def doubled(value):
    return 2 * value


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Makes the kernel anew, as a new process would, and calls it. Says whether its code came from the cache."""
    monkeypatch.setattr(cache, "writable_folders", lambda: [tmp_path / "first", tmp_path / "second"])
    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "shipped")

    def start(value=21):
        compiled = jit.kernel(doubled)
        assert np.array_equal(compiled(value), 2 * value)
        return bool(compiled.stats.cache_hits)

    return start


@pytest.mark.parametrize(
    "damage",
    [lambda code: b"", lambda code: code[:-100], lambda code: code[:2000] + bytes(100) + code[2100:]],
    ids=["emptied", "cut short", "overwritten"],
)
def test_a_damaged_file_is_compiled_again_once(start, tmp_path, damage):
    assert [start(), start()] == [False, True]
    (file,) = tmp_path.rglob("*.nb?")
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [False, True]


def test_a_full_disk_leaves_nothing_behind(start, tmp_path, monkeypatch):
    def fill_up(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert [start(), start()] == [False, False]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_two_kinds_of_processor_never_take_each_others_code(start, tmp_path, monkeypatch):
    start()
    (ours,) = tmp_path.rglob("*.nb?")
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(config, "CPU_NAME", "generic")
        assert [start(), start()] == [False, True]
    assert start()
    (theirs,) = set(tmp_path.rglob("*.nb?")) - {ours}
    shutil.copy(theirs, ours)
    assert not start()


def test_a_folder_that_cannot_be_written_to_is_read_and_new_code_goes_to_the_next(start, tmp_path, monkeypatch):
    start()
    write = Path.write_bytes

    def refuse_first(path, content):
        if path.parent.name == "first":
            raise PermissionError
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", refuse_first)
    assert start()
    assert [start(1.5), start(1.5)] == [False, True]
    assert len(list(tmp_path.glob("second/*.nbc"))) == 1


def test_shipped_code_serves_its_family_of_processors_and_its_versions_alone(start, tmp_path, monkeypatch):
    def pretend(name, features):
        monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda self: ("x86_64-linux", name, features))

    def is_read():
        shutil.rmtree(tmp_path / "first", ignore_errors=True)
        return start()

    pretend(*cache.AVX2)
    start()
    (tmp_path / "first").rename(tmp_path / "shipped")
    pretend("znver3", f"+aes,{cache.AVX2.features},-avx512f")
    assert is_read()
    with monkeypatch.context() as upgrade:
        upgrade.setattr(cache, "_VERSIONS", ("another Numba",))
        assert not is_read()
    for features in (
        cache.AVX2.features.replace("+fma", "-fma"),
        f"{cache.AVX2.features},+avx512f",
        cache.AVX512.features,
    ):
        pretend("other", features)
        assert not is_read()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_told_once_why_it_waits(start, monkeypatch, capsys, is_terminal):
    start()
    jit._explain_the_wait.cache_clear()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert start()
    assert capsys.readouterr().err == ""
    assert [start(1.5), start(1j)] == [False, False]
    assert capsys.readouterr().err.count("is compiling") == is_terminal
    assert gc.isenabled()


def test_an_edit_to_any_kernel_makes_the_cache_stale(start, monkeypatch):
    start()
    monkeypatch.setattr(cache, "_SOURCE_DIGEST", b"edited")
    assert [start(), start()] == [False, True]


def run(script, cwd=None, **variables):
    return subprocess.check_output([sys.executable, "-c", script], cwd=cwd, env=os.environ | variables, text=True)


def test_the_digest_covers_subfolders(tmp_path):
    shutil.copy(cache.__file__, tmp_path)
    script = "import cache; print(cache._SOURCE_DIGEST)"
    before = run(script, tmp_path)
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "kernels.py").write_text("LIMIT = 1")
    assert run(script, tmp_path) != before


@pytest.mark.parametrize("setting", [{"NUMBA_DISABLE_JIT": "1"}, {"NUMBA_ENABLE_AVX": "0"}], ids=str)
def test_numbas_settings_leave_the_answer_as_it_is(setting, tmp_path):
    script = """
import numba, numpy as np, py_estimators
print(py_estimators.mad(np.arange(101.0)), numba.extending.is_jitted(numba.njit(lambda: 0)))
"""
    scale, users_code_is_compiled = run(script, NUMBA_CACHE_DIR=str(tmp_path), **setting).split()
    assert float(scale) == pytest.approx(25 * 1.4826)
    assert users_code_is_compiled == str("NUMBA_DISABLE_JIT" not in setting)
