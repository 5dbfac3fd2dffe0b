"""The short crash test. `benchmarks/crashes.py` is the long one."""

from tests.harness.chaos.trial import Size, crash_test


async def test_no_click_is_lost_and_no_write_is_unapproved_or_repeated_while_all_fails(tmp_path):
    report = await crash_test(tmp_path, Size(runs=20, rounds=1, share=0.01, patience=40))

    assert {harm: runs for harm, runs in report.harms.items() if runs} == {}
    assert report.breaches == []
    assert report.faults_missing == []
    assert (report.seen["runs"], report.seen["writes"]) == (20, 12)
    assert report.seen["edits in a dialog"]
