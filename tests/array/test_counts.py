"""Arithmetic on a file's narrow integers is widened before it could wrap round."""

import numpy as np
import pytest

from harness import reading


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4"])
@pytest.mark.parametrize("container", ["npy", "h5"])
def test_against_python_s_integers(gp, dtype, container):
    limits = np.iinfo(dtype)
    counts = np.array([[limits.max, limits.min, 3], [limits.max - 1, 0, 9]], dtype)
    np.save(gp.folder / "a.npy", counts)
    gp.save("a.h5", data=counts)
    x = counts.astype(object)
    want = {
        "x * x": x * x,
        "x @ transpose(x)": x @ x.T,
        "repeated @ (repeated > 0)": 90000 * (x * (counts > 0)).sum(),
        "sum(abs(repeated)^3)": 90000 * (abs(x) ** 3).sum(),
        "x^4": x**4,
        "x^7": x**7,
        "(x - 5) * 70000 * 70000": (x - 5) * 70000 * 70000,
        "sum(x * x * x)^2": (x * x * x).sum() ** 2,
        "transpose(x)[::-1] * max(x)": x.T[::-1] * x.max(),
        "where(x > 4, x, 1)^3": np.where(counts > 4, x, 1) ** 3,
        "concatenate([0 * x, x])^3": np.concatenate([0 * x, x]) ** 3,
        "stack([x, x])[1]^3": x**3,
        "pad(x, 1)^3": np.pad(counts, 1).astype(object) ** 3,
        "collect(x[item] * x[item], [1, 0], 1)^2": x[::-1] ** 4,
    }
    recipe = reading(f"a.{container}") | {
        "graph": {"x": "f.data", "repeated": "reshape(x[arange(180000) % 2], [-1])"},
        "outputs": {f"y{i}": y for i, y in enumerate(want)},
    }
    got = gp.run(recipe, debug="stream").outputs
    for i, (name, value) in enumerate(want.items()):
        assert np.allclose(got[f"y{i}"], np.array(value, float), rtol=1e-10, atol=0), name


def test_what_fits_keeps_its_dtype(gp):
    outputs = {"difference": "x - x[0]", "square": "x * x", "index": "arange(9)[x * 2 % 9]"}
    got = gp.run({"inputs": gp.save(x=np.arange(4, dtype="u2")), "outputs": outputs}).outputs
    assert (got["difference"].dtype, got["square"].dtype, got["index"].tolist()) == ("i4", "i8", [0, 2, 4, 6])
