"""What can go wrong between Python and R."""


class RSetupError(Exception):
    """No working R could be found, installed or started."""


class RError(Exception):
    """One call failed. `kind` is "error", "timeout", "crash" or "missing_package"."""

    def __init__(self, kind: str, message: str, warnings: tuple[str, ...] = ()) -> None:
        super().__init__(kind, message, warnings)
        self.kind, self.message, self.warnings = kind, message, warnings

    def __str__(self) -> str:
        return self.message
