"""The limits on a run. docs/limits.md lists them for users."""

#: Steps that may start between two actions of a person.
UNATTENDED_STEPS = 500
#: Characters of one step's output, as JSON.
OUTPUT_SIZE = 1_000_000
