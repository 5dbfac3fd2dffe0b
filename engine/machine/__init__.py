"""The run machine: `(skill, run, event, time) -> (run, effects)`, with no I/O."""
