"""The quick version of the benchmark `random_runs`."""

from tests.machine.random_runs.trial import Trial

#: Seeds with the rarest features. The benchmark prints the first seed that has each.
RARE = (100, 147)


async def test_runs_that_mix_every_feature_keep_every_guarantee():
    trial = Trial(care=0.1)
    for seed in (*range(80), *RARE):
        await trial.play(seed)
    assert trial.missing == []
