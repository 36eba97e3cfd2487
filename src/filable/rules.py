"""The rules that lead from measurements to a verdict. Each result and each locked study records their version."""

# Raise it when the same settings and measurements can give another status, claim or verdict. docs/method.md lists
# what each version changed. A file that records none has the first.
RULES = 2
FIRST_RULES = 1

ALPHAS = ("0.05", "0.1", "0.2")  # the tolerances at which every verdict is given
TAIL = 0.025  # the chance of error at each end of a sample's interval
FLIP_THRESHOLD = 0.20  # of the paper's H2
GAP_THRESHOLD = 0.10  # of its H4
CORE_BUDGETS = (20, 50, 100, 200)  # edges
USUAL_BUDGET = 50
