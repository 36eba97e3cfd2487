"""Pure functions on arrays. The names here are the public API, which docs/statistics.md describes."""

from filable.claims.table import read_claims_table
from filable.stats.agreement import agreement
from filable.stats.bootstrap import flip_interval, modal_share_interval
from filable.stats.breakdown import by_size
from filable.stats.flips import flip_rate, modal_share
from filable.stats.headline import headline as summarise
from filable.stats.multiverse import Multiverse

__all__ = [
    "Multiverse",
    "agreement",
    "by_size",
    "flip_interval",
    "flip_rate",
    "modal_share",
    "modal_share_interval",
    "read_claims_table",
    "summarise",
]
