import asyncio
import base64
import errno
import fcntl
import hashlib
import io
import json
import os
import re
import tarfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from r_bridge import RChoice, RSetupError, locks, managed
from r_bridge.locks import Locked

SECRET = "s3cr3t-t0ken"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBCONFORM_CACHE", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


class QuietServer(ThreadingHTTPServer):
    def handle_error(self, *arguments):
        """A client that has had one refusal hangs up on its other requests."""


class Mirror(SimpleHTTPRequestHandler):
    """Serves the channel at its root, and under /private to those who log in."""

    def do_GET(self):
        login = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()
        if self.path.startswith("/private/") and self.headers["Authorization"] != login:
            self.send_error(401)
        else:
            super().do_GET()

    def translate_path(self, path):
        return super().translate_path(path.removeprefix("/private"))

    def log_message(self, *arguments):
        pass


def publish(channel, name, version, depends=()):
    """Write a conda package that holds an R package's DESCRIPTION, and list it in the channel."""
    record = {"name": f"r-{name.lower()}", "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
    record |= {"depends": list(depends), "noarch": "generic"}
    description = f"lib/R/library/{name}/DESCRIPTION"
    files = {
        "info/index.json": json.dumps(record),
        "info/files": description,
        description: f"Package: {name}\nVersion: {version.replace('_', '-')}\n",
    }
    path = channel / "noarch" / f"{record['name']}-{version}-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for file_name, text in files.items():
            member = tarfile.TarInfo(file_name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    record |= {"size": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    index = json.loads((listing := path.with_name("repodata.json")).read_text())
    index["packages"][path.name] = record
    listing.write_text(json.dumps(index))
    return Locked(f"noarch/{path.name}", record["size"], record["sha256"])


@pytest.fixture
def mirror(tmp_path_factory, monkeypatch):
    """A small channel on this machine, and a lock that holds the older of its two r-base packages."""
    channel = tmp_path_factory.mktemp("mirror")
    (channel / "noarch").mkdir()
    (channel / "noarch" / "repodata.json").write_text('{"packages": {}}')
    lock = [publish(channel, "base", "1", depends=["r-compiler"])]
    publish(channel, "base", "2")
    publish(channel, "compiler", "1")
    publish(channel, "helper", "1")
    publish(channel, "myPort", "0.5_1", depends=["r-base", "r-helper"])
    monkeypatch.setattr(managed, "read_lock", lambda robustbase: lock)
    monkeypatch.setattr(managed, "_digest", managed._digest.__wrapped__)
    with QuietServer(("127.0.0.1", 0), partial(Mirror, directory=channel)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("ROBCONFORM_CONDA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield lock
        server.shutdown()


def installed():
    return sorted(path.stem for path in managed.prefix("0.99").glob("conda-meta/*.json"))


def test_the_lock_is_installed_from_a_mirror_inside_a_running_event_loop(mirror):
    async def notebook_cell():
        managed.ensure_installed("0.99")

    asyncio.run(notebook_cell())
    assert installed() == ["r-base-1-0"]


@pytest.mark.parametrize("where", ["address", "netrc"])
def test_a_mirror_is_logged_in_to(mirror, monkeypatch, tmp_path, where):
    address = os.environ["ROBCONFORM_CONDA_MIRROR"] + "/private"
    monkeypatch.setenv("ROBCONFORM_CONDA_MIRROR", address)
    (tmp_path / "netrc").write_text(f"machine another.invalid login ann password {SECRET}\n")
    with pytest.raises(RSetupError, match="could not be installed"):
        managed.ensure_installed("0.99")
    if where == "address":
        monkeypatch.setenv("ROBCONFORM_CONDA_MIRROR", address.replace("://", f"://ann:{SECRET}@"))
    else:
        (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login ann password {SECRET}\n")
    managed.add_packages("0.99", ["helper"])
    assert installed() == ["r-base-1-0", "r-helper-1-0"]
    assert not any(SECRET in path.read_text() for path in managed.prefix("0.99").glob("conda-meta/*.json"))


@pytest.mark.parametrize("form", ["ann:{secret}@{host}/gone", "{secret}@{host}/gone", "{host}/t/{secret}/conda-forge"])
@pytest.mark.parametrize("step", ["install", "add"])
def test_a_mirrors_token_is_never_shown(mirror, monkeypatch, capfd, form, step):
    if step == "add":
        managed.ensure_installed("0.99")
    host = os.environ["ROBCONFORM_CONDA_MIRROR"].removeprefix("http://")
    monkeypatch.setenv("ROBCONFORM_CONDA_MIRROR", "http://" + form.format(secret=SECRET, host=host))
    with pytest.raises(RSetupError, match="could not be") as refusal:
        managed.add_packages("0.99", ["helper"])
    assert SECRET not in "".join([*traceback.format_exception(refusal.value), *capfd.readouterr()])


def test_a_faulty_netrc_is_named_but_not_quoted(mirror, tmp_path):
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login ann {SECRET}\n")
    with pytest.raises(RSetupError, match="netrc cannot be understood") as refusal:
        managed.ensure_installed("0.99")
    assert SECRET not in "".join(traceback.format_exception(refusal.value))


def test_a_download_with_another_hash_is_refused(mirror):
    mirror[0] = mirror[0]._replace(sha256="0" * 64)
    with pytest.raises(RSetupError, match="could not be installed"):
        managed.ensure_installed("0.99")
    assert not managed.is_installed("0.99")


def test_a_platform_without_a_lock_solves_and_has_its_own_folder(mirror, monkeypatch):
    locked_folder = managed.prefix("0.99")
    mirror.clear()
    monkeypatch.setitem(managed.PINS, "0.99", ("r-base 1.*",))
    assert managed.ensure_installed("0.99") != locked_folder
    assert installed() == ["r-base-1-0", "r-compiler-1-0"]


def test_an_added_package_changes_no_other_and_outlasts_a_reinstall(mirror):
    managed.add_packages("0.99", ["myPort"])
    for _ in range(2):
        managed.ensure_installed("0.99")
        assert installed() == ["r-base-1-0", "r-helper-1-0", "r-myport-0.5_1-0"]
        assert RChoice().added_packages() == {"myPort": "0.5.1"}
        managed.discard("0.99")


@pytest.mark.parametrize(("name", "message"), [("absent", "r-absent could not be added"), ("a >=2", "not the name")])
def test_a_package_that_cannot_be_added_leaves_r_as_it_was(mirror, name, message):
    managed.ensure_installed("0.99")
    with pytest.raises(RSetupError, match=message):
        managed.add_packages("0.99", [name])
    assert managed.is_installed("0.99")
    assert (installed(), managed.added_packages("0.99")) == (["r-base-1-0"], {})


@pytest.mark.parametrize("robustbase", locks.PINS)
def test_the_shipped_locks_are_small_and_name_no_host(robustbase):
    lines = Path(locks.__file__).with_name(f"robustbase-{robustbase}-linux-x86_64.lock").read_text().splitlines()
    assert all(re.fullmatch(r"(linux-64|noarch)/[\w.+-]+ \d+ [0-9a-f]{64}", line) for line in lines)
    assert sum(int(line.split()[1]) for line in lines) <= 160e6
    for package in ("r-robustbase-" + robustbase, "r-rrcov-", "r-pcapp-", "r-mass-"):
        assert any(f"/{package}" in line for line in lines)


def test_a_file_system_without_locks_is_named(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(RSetupError, match=r"cannot be locked.*ROBCONFORM_CACHE"):
        managed.ensure_installed("0.99")


def test_an_interrupted_install_is_made_again(monkeypatch):
    def interrupted(robustbase, target):
        (target / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    monkeypatch.setattr(managed, "_install", interrupted)
    with pytest.raises(KeyboardInterrupt):
        managed.ensure_installed("0.99")
    assert not managed.is_installed("0.99")

    monkeypatch.setattr(managed, "_install", lambda robustbase, target: target.mkdir())
    assert not (managed.ensure_installed("0.99") / "half").exists()
    assert managed.is_installed("0.99")


def test_installs_at_once_become_one(monkeypatch):
    installs = []

    def slow(robustbase, target):
        installs.append(target)
        time.sleep(0.2)
        target.mkdir()

    monkeypatch.setattr(managed, "_install", slow)
    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(managed.ensure_installed, ["0.99"] * 3))) == 1
    assert len(installs) == 1


def test_a_failed_download_says_what_to_do(mirror):
    mirror[0] = mirror[0]._replace(path="noarch/r-gone-1-0.conda")
    with pytest.raises(RSetupError, match=r"\nCheck the network"):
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
