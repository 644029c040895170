"""The one exception that means "the input is at fault"."""


class InputError(ValueError):
    """Bad input. The message names the cause in one line, and the command line prints it with no traceback."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)
