"""Each example that needs no data checks its own answer."""

import pytest

from harness import EXAMPLES

pytestmark = [pytest.mark.gpu, pytest.mark.heavy]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_passes_its_own_check(gp, example):
    done = gp.run(example, debug="")
    assert done.outputs["passed"], done.stdout
    assert "warning" not in done.stderr
