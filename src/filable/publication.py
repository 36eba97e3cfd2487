"""The public names for the scripts of a project's analysis/ folder. docs/preregistration.md describes them."""

from filable.registration.published import Studies, Study
from filable.registration.quotes import print_tables, shown, table

__all__ = ["Studies", "Study", "print_tables", "shown", "table"]
