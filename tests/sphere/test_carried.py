"""A field carries its grid to the ops that take it."""

import h5py
import numpy as np
import pytest

from harness import Finished
from oracle import compute
from sphere import dense

GAUSS = "'legendre_gauss'"
BOTH = f"grid_in={GAUSS}, grid_out={GAUSS}"
FILTERS = "kernel_shape=[3, 2], theta_cutoff=0.7"
GRAPH = {
    "x": "normal(size=[2, 2, 8, 16])",
    "lon": "22.5 * arange(16)",
    "globe": f"sphere_field(x, {dense.latitudes('legendre_gauss', 8).round(2).tolist()}, lon)",
    "cells": f"sphere_field(x, {dense.latitudes('equiangular_centred', 8).tolist()}, lon)",
    "w": "normal(size=[2, 2, 3])",
    "p": "normal(size=[2, 2, 1, 1])",
}
LAYERS = [
    f"disco(X, {FILTERS}, GRIDS)",
    f"disco_transpose(X[:, :, None] * ones([3, 1, 1]), {FILTERS}, GRIDS)",
    f"disco_conv(X, w, out_shape=[4, 8], {FILTERS}, GRIDS)",
    f"disco_conv_transpose(X, w, out_shape=[12, 32], {FILTERS}, GRIDS)",
    "sphere_attention(X, X, X, theta_cutoff=0.7, GRIDS)",
    "sphere_attention_layer(X, q_weights=p, k_weights=p, v_weights=p, proj_weights=p, theta_cutoff=0.7, GRIDS)",
]


def layer(template, x, grids=""):
    return template.replace("X", x).replace(", GRIDS", f", {grids}" if grids else "")


def assert_equal_pairs(gp, pairs, **recipe):
    outputs = {f"{side}{n}": pair[i] for n, pair in enumerate(pairs) for i, side in enumerate("ab")}
    got = gp.run({"graph": GRAPH, "outputs": outputs} | recipe).outputs
    for n, pair in enumerate(pairs):
        assert np.array_equal(got[f"a{n}"], got[f"b{n}"]), pair


def test_every_layer_takes_the_grid_of_its_field(gp):
    ways = [("globe.field", ""), ("x", f"grid_in={GAUSS}"), ("x", "grid_in=globe.grid")]
    pairs = [(layer(each, *way), layer(each, "x", BOTH)) for each in LAYERS for way in ways]
    assert_equal_pairs(gp, [*pairs, ("sht(globe.field)", f"sht(x, grid={GAUSS})")])


def test_the_grid_is_carried_through_what_keeps_the_rows(gp):
    changes = [
        "gelu(2 * F - mean(F, axis=[2, 3], keepdims=true))",
        "concatenate([F, x], axis=1)[:1, :, :, ::2]",
        "F[[1, 0]]",
        "roll(astype(F, 'float64'), 3, axis=3)",
        "reshape(p[:, :, 0, 0] @ reshape(F, [2, 2, -1]), [2, 2, 8, 16])",
        "transpose(transpose(F, [0, 2, 3, 1]) @ p[:, :, 0, 0], [0, 3, 1, 2])",
        "pad(F, [[0, 0], [0, 0], [1, 2], [0, 0]])[:, :, 1:-2]",
        "at_start(F)",
        "detach(F)",
        "collect(F[item], arange(2), 1)",
        "grad(sum(F^3), F)",
    ]
    fields = [(change.replace("F", "globe.field"), change.replace("F", "x")) for change in changes]
    fields += [("start", "x"), ("1.0 * globe.valid", "ones([2, 2, 8, 16])")]
    pairs = [(layer(LAYERS[0], carrying), layer(LAYERS[0], plain, BOTH)) for carrying, plain in fields]
    assert_equal_pairs(gp, pairs, variables={"start": {"init": "globe.field"}})


def test_results_carry_their_grids_on(gp):
    made = [layer(each, "globe.field") for each in LAYERS]
    made += [f"regrid(x, cells.lat, lon, shape=[6, 12], grid={GAUSS})", "isht(2 * sht(globe.field), shape=[10, 20])"]
    made += [layer(LAYERS[0], "cells.field", f"grid_out={GAUSS}")]
    pairs = [(f"sht({field})", f"sht({field}, grid={GAUSS})") for field in made]
    attend = "sphere_attention({0}, {0}, {1}, theta_cutoff=0.7{2})".format
    pairs += [(attend("globe.field", "cells.field", ""), attend("x", "x", f", grid_in={GAUSS}, grid_out=cells.grid"))]
    pairs += [(attend("x", "globe.field", ""), attend("x", "x", f", {BOTH}"))]
    assert_equal_pairs(gp, pairs)


def test_what_has_lost_the_rows_or_never_had_a_grid_carries_none(gp):
    fields = ["x * mean(globe.field)", "globe.field[:, :, 1:]", layer(LAYERS[2], "x")]
    pairs = [(f"sht({field})", f"sht({field}, grid='equiangular')") for field in fields]
    assert_equal_pairs(gp, pairs)
    others = [f"sht({field}, grid='lobatto')" for field in [*fields, "eye(8) @ globe.field"]]
    assert all(np.isfinite(y).all() for y in compute(gp, others, {}, graph=GRAPH).values())


def test_each_run_of_a_sweep_has_its_own_grid(gp):
    recipe = {
        "params": {"which": {"type": "int", "each": True}},
        "variables": {"start": {"init": "globe.field if which == 0 else cells.field"}},
        "graph": GRAPH,
        "outputs": {"degrees": "shape(sht(start))[2]"},
    }
    folder = gp.run(recipe, "--set", "which=0,1").directory
    runs = sorted(path.parent for path in folder.glob("*/result.h5"))
    assert [Finished(0, "", "", run).outputs["degrees"] for run in runs] == [8, 4]


def test_a_run_of_the_first_release_is_repeated_on_the_grids_that_it_took(gp):
    """It recorded no `checks`, and took equiangular for each grid that was not named."""
    calls = {
        layer(each, "globe.field", grids): layer(each, "x", f"grid_in={grid_in}, grid_out='equiangular'")
        for each in (LAYERS[0], LAYERS[4])
        for grids, grid_in in [("", "'equiangular'"), (f"grid_in={GAUSS}", GAUSS), ("grid_in='lobatto'", "'lobatto'")]
    }
    stored = gp.run({"graph": GRAPH, "outputs": {f"y{n}": named for n, named in enumerate(calls.values())}}).directory
    with h5py.File(stored / "result.h5", "r+") as result:
        (text,) = result["provenance/sources/text"].asstr()
        for former, named in calls.items():
            assert named in text
            text = text.replace(named, former)
        del result["provenance/command/checks"], result["provenance/sources/text"]
        result["provenance/sources/text"] = [text]
    assert "identical" in gp.command("rerun", stored, "-o", "again").stderr


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        *((layer(each, "(2 * globe.field)", "grid_in='equiangular'"), "on the grid legendre_gauss") for each in LAYERS),
        ("sht(cells.field, grid='equiangular')", "'grid' is equiangular, but .* grid equiangular_centred"),
        ("sphere_attention(x, x, globe.field, grid_out='lobatto')", "'grid_out' is lobatto"),
        ("sht(globe.field + cells.field)", "two grids, legendre_gauss and equiangular_centred"),
        ("sphere_attention(globe.field, cells.field, x)", "two grids"),
        ("sht(x, grid=5)", "'grid' must be one of: equiangular, "),
    ],
)
def test_a_conflict_is_refused(gp, expression, cause):
    gp.refuses({"graph": GRAPH, "outputs": {"y": expression}}, cause)
