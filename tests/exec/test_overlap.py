"""A recorded step runs its independent kernels side by side, and must give what it gives one kernel at a time."""

import pytest

from oracle import assert_same_bits


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["", "poison"])
def test_a_wide_step_gives_the_bits_of_its_kernels_in_turn(gp, debug):
    """The branches are of unlike sizes, so they overtake each other, and have more kernels than one stretch."""
    sizes = [3, 400_000, 70, 90_000, 1000, 250_000, 17, 30_000]
    branches = [f"sum(cumsum(sin(x{i})[::-1] * mean(x{(i + 3) % 8}^2))^2) / {size**3}" for i, size in enumerate(sizes)]
    recipe = {
        "variables": {f"x{i}": {"init": f"normal(size=[{size}]) + {i}"} for i, size in enumerate(sizes)},
        "graph": {"loss": " + ".join(branches)},
        "stages": [{"minimize": "loss", "optimizer": "adam", "steps": 20}],
        "outputs": {f"x{i}": f"x{i}" for i in range(len(sizes))},
    }
    assert_same_bits(gp.run(recipe, debug=f"compile {debug}").outputs, gp.run(recipe, debug="eager").outputs)
