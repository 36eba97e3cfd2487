from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A fault that the user can mend. The message names the cause, and is shown without a traceback."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts the place before the message of an InputError."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(place)):
            raise
        raise type(error)(f"{place}: {error}") from None
