"""Where the built-in configuration lies: inside an installed package, or at the root of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

CHECKOUT = None if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1]
CONF = (CHECKOUT or _PACKAGE) / "conf"
