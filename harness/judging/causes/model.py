"""What is stored about the cause of a mismatch."""

from pydantic import BaseModel, ConfigDict


class Cause(BaseModel):
    model_config = ConfigDict(frozen=True)

    code: str
    stage: str
    text: str


class Explanation(BaseModel):
    """`explained` means that the causes account for every field; otherwise they account for the early stages only.

    The errors are the largest over all fields, before and after allowing for the causes; None where there is no
    finite one.
    """

    model_config = ConfigDict(frozen=True)

    first_stage: str | None
    causes: tuple[Cause, ...] = ()
    explained: bool = False
    error_before: float | None = None
    error_after: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def findings(self) -> list[str]:
        parts = [f"First differs at: {self.first_stage}."] if self.first_stage else []
        parts += [cause.text for cause in self.causes]
        if self.explained:
            parts.append(f"Allowing for this leaves an error of {self.error_after:.1e}.")
        else:
            parts.append("The rest is unexplained." if self.causes else "Unexplained: no known cause removes it.")
        return [*parts, *self.notes]

    @property
    def summary(self) -> str:
        return " ".join(self.findings)
