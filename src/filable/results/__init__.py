"""The dataset of a sweep, and the circuits and claims that it holds."""
