import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from r_bridge import RSetupError, managed


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBCONFORM_CACHE", str(tmp_path))


def test_an_interrupted_install_is_made_again(monkeypatch):
    def interrupted(pins, target):
        (target / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    monkeypatch.setattr(managed, "_install", interrupted)
    with pytest.raises(KeyboardInterrupt):
        managed.ensure_installed("0.99")
    assert not managed.is_installed("0.99")

    monkeypatch.setattr(managed, "_install", lambda pins, target: target.mkdir())
    assert not (managed.ensure_installed("0.99") / "half").exists()
    assert managed.is_installed("0.99")


def test_installs_at_once_become_one(monkeypatch):
    installs = []

    def slow(pins, target):
        installs.append(target)
        time.sleep(0.2)
        target.mkdir()

    monkeypatch.setattr(managed, "_install", slow)
    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(managed.ensure_installed, ["0.99"] * 3))) == 1
    assert len(installs) == 1


def test_no_network_says_what_to_do(monkeypatch):
    async def offline(*arguments, **keywords):
        raise OSError("no route")

    monkeypatch.setattr(rattler, "solve", offline)
    with pytest.raises(RSetupError, match=r"no route\nCheck the network"):
        managed.ensure_installed("0.99")


@pytest.mark.parametrize("name", ["my cache", "o'brien", "r&d"])
def test_a_path_that_r_cannot_run_from_is_refused_before_the_download(tmp_path, monkeypatch, name):
    monkeypatch.setenv("ROBCONFORM_CACHE", str(tmp_path / name))
    with pytest.raises(RSetupError, match="Set ROBCONFORM_CACHE"):
        managed.ensure_installed("0.99")
    assert not list(tmp_path.iterdir())


def test_doctor_installs_nothing_unasked(robconform, tmp_path):
    run = robconform("doctor")
    assert "Not installed yet" in run.stdout
    assert not list(tmp_path.iterdir())
