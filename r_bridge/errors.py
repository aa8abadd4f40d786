"""What can go wrong between Python and R."""


class RSetupError(Exception):
    """No working R could be found, installed or started."""


class RError(Exception):
    """One call failed. `kind` is "error", "timeout", "crash", "missing_package" or "unsupported".

    `call` is set when the error came from inside a reference, and is the text of the call to it.
    """

    def __init__(self, kind: str, message: str, warnings: tuple[str, ...] = (), call: str = "") -> None:
        super().__init__(kind, message, warnings, call)
        self.kind, self.message, self.warnings, self.call = kind, message, warnings, call

    def __str__(self) -> str:
        return self.message
