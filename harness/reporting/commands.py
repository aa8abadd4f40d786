"""The commands that replay one case of a stored run."""

import shlex
from collections.abc import Collection

REPLAY_FOLDER = "robconform-replay"


def without(command: str, options: Collection[str]) -> list[str]:
    """The words of a command, less these options and their values."""
    kept, words = [], iter(shlex.split(command))
    for word in words:
        if word in options:
            next(words, None)
        elif word.partition("=")[0] not in options:
            kept.append(word)
    return kept


def is_command_line(command: str) -> bool:
    """Whether a run was started in a shell, not from Python."""
    return command.startswith("robconform ")
