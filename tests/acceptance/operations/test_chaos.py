"""The short crash test. `benchmarks/crashes.py` is the long one."""

from tests.harness.chaos.trial import DECK, Size, crash_test


async def test_no_click_is_lost_and_no_write_is_unapproved_or_repeated_while_all_fails(tmp_path):
    report = await crash_test(tmp_path, Size(runs=DECK, rounds=1, share=0.01, patience=60))

    accounts = [f"{harm}: {each}" for harm, stories in report.harms.items() for each in stories]
    assert not accounts, "\n".join(accounts)
    assert report.breaches == []
    assert report.missing == []
    unwritten = report.seen["runs cancelled behind a write that could land"]
    assert report.seen["runs"] == 50
    assert 34 - unwritten <= report.seen["writes"] <= 34
