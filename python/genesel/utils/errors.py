"""The exception for invalid input."""

from genesel.utils.diagnostics import Diagnostic, Text


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, the parameter and the remedy."""

    def __init__(self, message: Text) -> None:
        self.diagnostic = Diagnostic(message)
        super().__init__(self.diagnostic)
