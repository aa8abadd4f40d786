"""Where conda-forge's packages come from. A mirror's address may hold a password or a token, which is never shown."""

import base64
import netrc
import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from r_bridge.errors import RSetupError

VARIABLE = "ROBCONFORM_CONDA_MIRROR"
_SHORTEST_TOKEN = 8  # characters; shorter parts of an address, such as "t" or "api", are ordinary words too


def address() -> str:
    """The channel's name or address, without a user name and password."""
    return re.sub(r"(?<=://).*@", "", _given()) or "conda-forge"


def host() -> str | None:
    return urlsplit(address()).hostname


def authorization() -> dict[str, str]:
    """The header that logs in to the mirror, from its address or else from .netrc; empty if neither has a login."""
    if written := re.search(r"://([^:]*):?(.*)@", _given()):
        user, password = map(unquote, written.groups())
    elif entry := _netrc_entry():
        user, _, password = entry
    else:
        return {}
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def without_secrets(message: str) -> str:
    """The message with every address cut down to its host, since each kind of mirror has its token in another place."""
    message = re.sub(r"(://[^\s/?]*)[/?][^\s)'\"]*", r"\1/…", message)
    for part in re.split(r"[/?&=]", address().partition("://")[2])[1:]:
        if len(part) >= _SHORTEST_TOKEN and part != "conda-forge":
            message = message.replace(part, "…")
    return message


def _given() -> str:
    return os.environ.get(VARIABLE, "").strip()


def _netrc_entry() -> tuple[str, str, str] | None:
    path = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    mirror = host()
    if not (mirror and path.is_file()):
        return None
    try:
        return netrc.netrc(path).authenticators(mirror)
    except netrc.NetrcParseError as error:  # its own message quotes a word of the file, which may be a password
        raise RSetupError(f"{path} cannot be understood near line {error.lineno}.") from None
