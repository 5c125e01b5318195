"""rotate, lcc and every path of lcc_search."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fit import volumes
from harness import relative_error

CUBE = np.round(Rotation.create_group("O").as_matrix())
SEARCH = "lcc_search(target, template, mask, rotations)"


def orbits(count):
    return (CUBE[:, None] @ Rotation.random(count, random_state=1).as_matrix().astype("float32")).reshape(-1, 3, 3)


def search(gp, problem, rotations, *flags, **options):
    recipe = {"inputs": gp.save(**problem, rotations=rotations), "outputs": {"best": SEARCH}}
    return gp.run(recipe, *flags, **options).outputs["best"]


def planned_bytes(gp, recipe):
    return int(gp.check(recipe).stdout.split(" bytes)")[0].split("(")[-1])


def assert_is_best(got, problem, rotations, bound=3e-5):
    scores = np.stack([volumes.lcc(**problem, rotation=rotation) for rotation in rotations])
    want = np.maximum(scores.max(axis=0), 0)
    assert relative_error(got["score"], want) < bound
    assert np.allclose(
        np.take_along_axis(scores, got["index"][None], 0)[0][want > 1e-3], want[want > 1e-3], atol=10 * bound
    )
    assert not np.any(got["index"][got["score"] == 0])


@pytest.mark.gpu
def test_rotate_and_lcc(gp):
    problem, rotations = volumes.problem((8, 11, 10), 3), orbits(1)[5:7]
    outputs = {mode: f"rotate(template, rotations, mode='{mode}')" for mode in ("linear", "nearest")}
    outputs |= {
        "lcc": "lcc(target, template, mask, rotations[0])",
        "plain": "lcc(target, template, mask, laplace=false)",
    }
    got = gp.run({"inputs": gp.save(**problem, rotations=rotations), "outputs": outputs}).outputs
    for mode in ("linear", "nearest"):
        assert (
            relative_error(
                got[mode], np.stack([volumes.rotate(problem["template"], r, mode == "linear") for r in rotations])
            )
            < 1e-6
        )
    assert relative_error(got["lcc"], volumes.lcc(**problem, rotation=rotations[0])) < 1e-5
    assert relative_error(got["plain"], volumes.lcc(**problem, rotation=np.eye(3), laplace=False)) < 1e-5


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "mask_radius"),
    [((12, 12, 12), 6), ((21, 14, 14), 7), ((15, 18, 20), 2), ((9, 16, 9), 4), ((11, 13, 11), 3), ((4, 6, 5), 2)],
    ids=["cube_to_its_poles", "two_equal", "unequal", "odd", "primes", "tiny"],
)
def test_whole_orbits(gp, shape, mask_radius):
    problem, rotations = volumes.problem(shape, mask_radius), orbits(3)
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(7, 64, 64), (63, 8, 60), (70, 12, 12), (9, 72, 10)], ids=str)
def test_either_side_of_the_longest_line_that_one_thread_holds(gp, shape):
    problem, rotations = volumes.problem(shape, 3), orbits(1)
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
@pytest.mark.heavy
@pytest.mark.parametrize(
    "shape", [(10, 256, 250), (243, 12, 49), (14, 135, 192), (224, 150, 9), (7, 343, 343), (12, 7, 490)], ids=str
)
def test_long_sides(gp, shape):
    problem, rotations = volumes.problem(shape, 3), orbits(1)[::5]
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "mask_radius"),
    [((70, 12, 12), 6), ((10, 75, 75), 5), ((70, 10, 70), 5), ((270, 12, 12), 6), ((8, 126, 126), 4)],
    ids=["stages_across", "stages_along", "stages_turned", "tiles_across", "tiles_along"],
)
def test_long_lines_with_frames_and_poles(gp, shape, mask_radius):
    problem, rotations = volumes.problem(shape, mask_radius), orbits(1)
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(70, 12, 12), (270, 12, 12)], ids=["two_queues", "blocks_that_change_frame"])
def test_long_lines_with_many_pairs(gp, shape):
    problem, rotations = volumes.problem(shape, 4), orbits(3)
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
@pytest.mark.heavy
def test_targets_that_are_halved_to_fit_the_cache(gp):
    problem, rotations = volumes.problem((72, 72, 72), 36), orbits(2)
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
@pytest.mark.heavy
def test_planes_that_are_split_in_a_pass_of_their_own(gp):
    problem, rotations = volumes.problem((49, 343, 343), 3), orbits(1)[7:8]
    assert_is_best(search(gp, problem, rotations), problem, rotations)


@pytest.mark.gpu
def test_any_list_in_either_precision(gp):
    problem = volumes.problem((12, 12, 12), 4)
    rotations = np.concatenate([Rotation.random(5, random_state=2).as_matrix().astype("float32"), orbits(2)[::7]])
    assert_is_best(search(gp, problem, rotations), problem, rotations)
    assert_is_best(search(gp, problem, rotations, "--precision", "float64"), problem, rotations, 1e-11)


@pytest.mark.gpu
def test_duplicates_and_threads_change_nothing(gp):
    problem, rotations = volumes.problem((12, 12, 12), 4), orbits(5)
    once, twice = (
        search(gp, problem, rotations, "--threads", 1),
        search(gp, problem, np.tile(rotations, (2, 1, 1)), "--threads", 3),
    )
    assert np.array_equal(once["score"], twice["score"]) and np.array_equal(once["index"], twice["index"])


def test_memory_does_not_grow_with_the_rotations(gp):
    def needed(angle):
        recipe = {
            "inputs": gp.save(**volumes.problem((40, 40, 40), 9)),
            "graph": {"rotations": f"rotation_set(angle={angle})"},
        }
        return planned_bytes(gp, recipe | {"outputs": {"best": SEARCH}})

    assert needed(5) - needed(10) < 16 * (53256 - 7416)


@pytest.mark.gpu
def test_a_large_search_fits_a_small_gpu(gp):
    recipe = {
        "graph": {"x": "uniform(size=[192, 192, 192])"},
        "outputs": {"best": "lcc_search(x, x, x, rotation_set(angle=15))"},
    }
    assert planned_bytes(gp, recipe) < 3 << 30


@pytest.mark.gpu
@pytest.mark.parametrize("laplace", ["true", "false"])
def test_a_plateau_scores_nothing(gp, laplace):
    problem = volumes.problem((20, 20, 20), 3)
    problem["mask"], problem["target"][3:17, 3:17, 3:17] = np.sign(problem["mask"]), 0.6
    graph = {
        "one": f"lcc(target, template, mask, laplace={laplace})",
        "best": f"lcc_search(target, template, mask, rotation_set(angle=60), laplace={laplace})",
    }
    outputs = {"one": "one", "best": "best.score", "slope": "grad(sum(one), target)"}
    outputs["found"] = "peak_list(**best, rotations=rotation_set(angle=60), spacing=1, origin=[0, 0, 0], z_sigma=1)"
    got = gp.run({"inputs": gp.save(**problem), "graph": graph, "outputs": outputs}).outputs
    assert all(np.all(np.isfinite(value)) for value in got.values())
    assert not np.any(got["one"][7:13, 7:13, 7:13]) and not np.any(got["best"][7:13, 7:13, 7:13])
    assert not np.any(np.all(abs(got["found"][:, 3:6] - 9.5) < 3, axis=1))


@pytest.mark.parametrize(
    ("ports", "cause"),
    [
        ("-abs(target), template, mask, rotations", "target is empty"),
        ("target / (target > 0), template, mask, rotations", "not finite"),
        ("target, template, 0 * mask, rotations", "mask is empty"),
        ("target, template, -mask, rotations", "negative"),
        ("target, 0 * template, mask, rotations", "template is flat"),
        ("target, template[1:], mask, rotations", r"must have shape \[9, 9, 9\]"),
        ("target, template, mask, 2 * rotations", "not a rotation"),
    ],
)
def test_mistakes_name_their_cause(gp, ports, cause):
    inputs = gp.save(**volumes.problem((9, 9, 9), 3), rotations=orbits(1))
    gp.refuses({"inputs": inputs, "outputs": {"best": f"lcc_search({ports})"}}, cause)


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("shape", [(21, 14, 14), (70, 14, 14), (270, 14, 14), (12, 7, 490)], ids=str)
def test_the_generated_kernels_under_the_sanitizer(gp, tool, shape):
    inputs = gp.save(**volumes.problem(shape, min(shape) // 2), rotations=orbits(1))
    gp.sanitize(tool, {"inputs": inputs, "outputs": {"best": SEARCH}})


@pytest.mark.heavy
@pytest.mark.parametrize("shape", [[45, 35, 35], [256, 7, 250], [300, 7, 250]], ids=str)
def test_the_generated_kernels_compile(gp, shape):
    recipe = {
        "graph": {"x": f"uniform(size={shape})"},
        "outputs": {"best": "lcc_search(x, x, x, rotation_set(angle=60))"},
    }
    gp.compiles(recipe)
