"""Seeded random runs that mix every feature of the machine.

`library.py` makes the skills and `team.py` the rules. In `world.py`, `people.py` and `workers.py`
act on several runs at once. `referee.py` judges every event, and its writes by `rulebook.py`, which
has the manual's rules without the product's code. `features.py` says what a run has exercised.
"""
