import pytest

from tests.simulation.nights import simulate


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(16), 78])
def test_no_invariant_breaks(tmp_path, seed):
    assert simulate(tmp_path, seed)["attempts"] > 0


@pytest.mark.slow
def test_a_seed_gives_the_same_nights_again(tmp_path):
    assert simulate(tmp_path / "one", 3) == simulate(tmp_path / "two", 3)
