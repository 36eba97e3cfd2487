"""The version of the rules that lead from measurements to a verdict. Each result and each locked study records it."""

# Raise it when the same settings and measurements can give another status, claim or verdict. docs/method.md lists
# what each version changed. A file that records none has the first.
RULES = 2
FIRST_RULES = 1
