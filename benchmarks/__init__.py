"""Run each from the root of the checkout: python -m benchmarks.NAME --help"""

from filable.tuning import tune_process

tune_process()  # as the command line does, and before any import of torch
