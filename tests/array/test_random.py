"""Random tensors: their distributions, and what names a stream."""

import math

import numpy as np
import pytest

from oracle import assert_same_bits

COUNT = 50_000
SIGMAS = 4.5


def draw(gp, graph, *flags, **rest):
    return gp.run({"graph": graph, "outputs": {name: name for name in graph}} | rest, *flags).outputs


def assert_distributed(samples, cdf, points):
    for point in points:
        chance = cdf(point)
        assert abs(np.mean(samples <= point) - chance) <= SIGMAS * math.sqrt(chance * (1 - chance) / COUNT), point


@pytest.mark.gpu
def test_distributions(gp):
    rates = [0.05, 3, 9.9, 10, 40, 1000]
    graph = {f"p{i}": f"poisson({rate}, size={COUNT})" for i, rate in enumerate(rates)}
    graph |= {"huge": f"poisson(1e12, size={COUNT})", "none": f"poisson(0, size={COUNT})"}
    got = draw(gp, graph | {"n": f"normal(2, 3, size={COUNT})", "u": f"uniform(-1, 3, size={COUNT})"})
    assert (got["n"].dtype, got["u"].dtype, got["p0"].dtype) == ("float32", "float32", "int64")

    def normal_cdf(x):
        return (1 + math.erf(x / math.sqrt(2))) / 2

    assert_distributed((got["n"] - 2) / 3, normal_cdf, np.linspace(-3, 3, 13))
    assert_distributed((got["huge"] - 1e12) / 1e6, normal_cdf, np.linspace(-3, 3, 13))
    assert_distributed(got["u"], lambda x: (x + 1) / 4, np.linspace(-1, 3, 17))
    assert not got["none"].any()
    for i, rate in enumerate(rates):
        cdf = np.cumsum([math.exp(k * math.log(rate) - rate - math.lgamma(k + 1)) for k in range(2000)])
        assert_distributed(got[f"p{i}"], cdf.item, np.unique(np.searchsorted(cdf, np.linspace(0.01, 0.99, 15))))
        assert abs(got[f"p{i}"].mean() - rate) < SIGMAS * math.sqrt(rate / COUNT)
        assert abs(got[f"p{i}"].var() - rate) < SIGMAS * math.sqrt((rate + 2 * rate**2) / COUNT)


def test_streams_are_independent(gp):
    call = f"normal(size={COUNT})"
    graph = {"a": call, "b": call, "pair": f"stack([{call}, {call}])", "c": "noise(1)", "d": "noise(1)"}
    got = draw(gp, graph, blocks={"noise": {"args": ["scale"], "result": f"scale * {call}"}})
    streams = [*(got[name] for name in "abcd"), *got["pair"], np.roll(got["a"], 1), np.roll(got["b"], 2)]
    assert np.abs(np.corrcoef(streams) - np.eye(len(streams))).max() < SIGMAS / math.sqrt(COUNT)


def test_a_stream_depends_on_its_name_and_the_seed_alone(gp):
    graph = {"a": "normal(size=[100, 90])", "b": "poisson(uniform(0, 50, [7]))"}
    first = draw(gp, graph, seed=5)
    among_others = draw(gp, {"other": "uniform(size=[3])"} | graph, "--seed", 5, "--threads", 2)
    assert_same_bits(first, {name: among_others[name] for name in graph})
    assert not np.any(first["a"] == draw(gp, graph, seed=6)["a"])
    np.testing.assert_array_equal(first["a"], draw(gp, graph, "--precision", "float64", seed=5)["a"].astype("float32"))


def test_parameters_broadcast(gp):
    got = draw(gp, {"a": "normal([0, 100], [[1], [0]])", "b": "uniform([0, 10], [1, 11], [500, 2])", "c": "normal()"})
    assert got["a"][1].tolist() == [0, 100] and got["c"].shape == ()
    assert np.all(np.floor(got["b"]) == [0, 10])


def test_a_negative_rate_is_a_mistake(gp):
    assert "2 of the rates are negative" in gp.run({"outputs": {"a": "poisson([1, -1, -2])"}}, status=2).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("op", ["normal", "uniform", "poisson"])
def test_each_key_gives_an_independent_stream(gp, op):
    rows = f"stack([{op}(size={COUNT}, key=item[0])])"
    keys = [0, 1, 2, -1, 2**32, 1]
    got = draw(gp, {"a": f"collect({rows}, {keys}, 1)", "b": f"collect({rows}, [0], 1)"})
    np.testing.assert_array_equal(got["a"][1], got["a"][-1])
    streams = [*got["a"][:-1], *got["b"], np.roll(got["a"][0], 1), np.roll(got["a"][0], -1)]
    assert np.abs(np.corrcoef(streams) - np.eye(len(streams))).max() < SIGMAS / math.sqrt(COUNT)


@pytest.mark.parametrize(("key", "cause"), [("0.5", "must hold integers"), ("[1, 2]", "must be one integer")])
def test_a_key_is_one_integer(gp, key, cause):
    gp.refuses({"outputs": {"a": f"normal(size=[2], key={key})"}}, cause)
