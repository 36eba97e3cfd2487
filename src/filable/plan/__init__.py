"""From a request to cells, their names in the store, and their cost."""
