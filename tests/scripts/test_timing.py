import pytest

from bench.timing import speedup


def test_speedup_pairs_the_bursts_of_a_round():
    # The clock halves twice, and one burst is disturbed; the ratio of the medians would be 1.
    assert speedup(ours=[1, 2, 4, 4, 40], theirs=[2, 4, 8, 8, 4]).median == pytest.approx(2)
