"""`make test` runs each costly test on a few of its cases, and `make test-all` on all of them."""

import pytest


def usually(cases, kept):
    """The cases, for `parametrize`. Only `make test-all` runs those that are not `kept`."""
    assert all(case in cases for case in kept)
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=() if case in kept else pytest.mark.thorough)
        for case in cases
    ]
