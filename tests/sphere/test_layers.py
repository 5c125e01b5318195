import numpy as np
import pytest

from harness import relative_error
from oracle import assert_same_bits, compute, sample
from sphere import dense
from sphere.dense import call

pytestmark = pytest.mark.gpu
TOLERANCES = {"float32": 1e-5, "float64": 1e-12}


def check(gp, cases, precision="float32"):
    """A case is a call on the ports {0}, {1}, ..., their arrays, a cotangent, and y and each port's gradient."""
    arrays, graph, wanted = {}, {}, {}
    for n, (expression, ports, cotangent, references) in enumerate(cases):
        names = [f"port_{n}_{i}" for i in range(len(ports))]
        arrays |= dict(zip([*names, f"g_{n}"], [x.astype(precision) for x in (*ports, cotangent)], strict=True))
        graph |= {f"y_{n}": expression.format(*names), f"loss_{n}": f"sum(y_{n} * g_{n})"}
        wanted |= zip([f"y_{n}", *(f"grad(loss_{n}, {name})" for name in names)], references, strict=True)
    outputs = {f"out{i}": expression for i, expression in enumerate(wanted)}
    recipe = {"inputs": gp.save(**arrays), "graph": graph, "outputs": outputs}
    got = gp.run(recipe, "--precision", precision).outputs
    for name, expression in outputs.items():
        assert relative_error(got[name], wanted[expression]) < TOLERANCES[precision], expression
    assert_same_bits(got, gp.run(recipe, "--precision", precision, "--threads", 3, debug="").outputs)
    return recipe


def imported(rng, kernels, centre, fine, count):
    """Entries in no order, with repeats, as settings and as a dense table."""
    k, t, point = (rng.integers(0, limit, count) for limit in (kernels, centre[0], fine[0] * fine[1]))
    k, t, point = (np.r_[index, index[:2]] for index in (k, t, point))
    values, table = sample(rng, k.shape), np.zeros((kernels, centre[0], fine[0] * fine[1]))
    np.add.at(table, (k, t, point), values)
    entries = {"ker_idx": k, "row_idx": t, "col_idx": point, "vals": values}
    return {name: x.tolist() for name, x in entries.items()} | {"kernel_size": kernels}, table.reshape(
        kernels, -1, *fine
    )


def convolution_case(rng, batch, groups, inputs, outputs, centre, fine, transposed, entries=0, kernel_shape=None):
    source, target = (centre, fine) if transposed else (fine, centre)
    settings = {"out_shape": target, "grid_in": "legendre_gauss", "grid_out": "lobatto", "basis": "morlet"}
    settings |= {"kernel_shape": kernel_shape or [2, 5 if inputs > 20 else 2], "norm": "mean", "theta_cutoff": 0.8}
    table = dense.psi(source, **settings, transpose=transposed)
    if entries:
        settings, table = imported(rng, 7, centre, fine, entries)
        settings["out_shape"] = target
    shapes = [(batch, groups * inputs, *source), (groups * outputs, inputs, len(table)), (groups * outputs,)]
    ports, g = [sample(rng, shape) for shape in shapes], sample(rng, (batch, groups * outputs, *target))
    op = "disco_conv_transpose" if transposed else "disco_conv"
    references = dense.convolution(*ports, g, table, groups, transposed)
    return call(op, "{0}", "{1}", "{2}", groups=groups, **settings), ports, g, references


def convolution_cases():
    """Each direction takes both routes; the last two reach both sizes of tile on tensor cores."""
    rng = np.random.default_rng(1)
    sizes = [(2, 1, 1, 9, [5, 6], [7, 12]), (1, 3, 9, 1, [6, 5], [9, 15]), (3, 2, 3, 3, [7, 11], [6, 11])]
    sizes += [(1, 1, 2, 2, [3, 1], [6, 9]), (2, 1, 27, 33, [6, 9], [8, 18]), (1, 1, 70, 67, [8, 20], [9, 20])]
    cases = [convolution_case(rng, *size, transposed) for size in sizes for transposed in (False, True)]
    for transposed in (False, True):  # the sparser tables are summed directly
        cases += [convolution_case(rng, *size, transposed, entries) for size in sizes[:2] for entries in (9, 400)]
    return cases


@pytest.mark.parametrize("precision", TOLERANCES)
def test_convolutions(gp, precision):
    check(gp, convolution_cases(), precision)


def strip_cases():
    """On a GPU these are filtered and mixed at once. The last has more taps than are staged."""
    rng = np.random.default_rng(6)
    sizes = [((2, 2, 17, 19, [6, 9], [6, 18]), [3, 3]), ((1, 1, 32, 47, [7, 22], [7, 22]), [3, 3])]
    sizes += [((1, 1, 21, 35, [5, 7], [6, 7]), [1, 3]), ((3, 1, 16, 16, [5, 12], [17, 12]), [1, 2])]
    return [convolution_case(rng, *size, way, kernel_shape=shape) for size, shape in sizes for way in (False, True)]


def test_convolutions_of_few_channels(gp):
    check(gp, strip_cases())


def warp_cases():
    """On a GPU their planes stay in registers: at each depth and stride, in two chunks, and in several turns."""
    rng = np.random.default_rng(7)
    sizes = [((2, 2, 13, 18, [5, 9], [11, 27]), [2, 3]), ((1, 1, 19, 47, [21, 6], [41, 12]), [3, 3])]
    sizes += [((3, 1, 23, 33, [6, 20], [9, 40]), [2, 4]), ((1, 1, 37, 26, [30, 17], [31, 17]), [3, 3])]
    sizes += [((1, 1, 26, 29, [4, 2], [7, 8]), [7, 1])]
    cases = []
    for (batch, groups, *channels, centre, fine), shape in sizes:
        for way, ends in ((False, channels), (True, channels[::-1])):
            cases.append(convolution_case(rng, batch, groups, *ends, centre, fine, way, kernel_shape=shape))
    return [*cases, convolution_case(rng, 1, 1, 14, 20, [15, 5], [17, 10], False, entries=900)]


def test_convolutions_of_few_channels_with_many_taps(gp):
    check(gp, warp_cases())


@pytest.mark.parametrize("grid", ["99, 360", "197, 720"], ids=["level", "down"])
def test_a_convolution_of_few_channels_in_two_parts_against_float64(gp, grid):
    groups = 4 if gp.device == "cpu" else 40
    table = f"groups={groups}, out_shape=[99, 360], basis='morlet', kernel_shape=[3, 3], theta_cutoff=0.08"
    graph = {"x": f"normal(size=[1, {16 * groups}, {grid}])", "w": f"normal(size=[{17 * groups}, 16, 9])"}
    graph |= {"wide_x": "astype(x, 'float64')", "wide_w": "astype(w, 'float64')"}
    graph |= {"y": f"disco_conv(x, w, {table})", "exact": f"disco_conv(wide_x, wide_w, {table})"}
    outputs = {name: f"relative_error(grad(sum(y^2), {name}), grad(sum(exact^2), wide_{name}))" for name in "xw"}
    assert all(0 < error < 3e-6 for error in gp.run({"graph": graph, "outputs": outputs}).outputs.values())


@pytest.mark.parametrize("entries", [9, 400])
def test_disco_and_its_transpose_on_one_table(gp, entries):
    rng = np.random.default_rng(2)
    settings, table = imported(rng, 7, [5, 4], [6, 12], entries)
    x, z, full = sample(rng, (2, 3, 6, 12)), sample(rng, (2, 3, 7, 5, 4)), dense.at_every_column(table, 4)
    gathered, spread = np.einsum("ktpij,bcij->bcktp", full, x), np.einsum("ktpij,bcktp->bcij", full, z)
    forward = (call("disco", "{0}", out_shape=[5, 4], **settings), [x], z, [gathered, spread])
    check(gp, [forward, (call("disco_transpose", "{0}", out_shape=[6, 12], **settings), [z], x, [spread, gathered])])


@pytest.mark.parametrize("channels", [(2, 5), (5, 2)])
def test_a_convolution_made_in_parts_never_stores_its_filtered_planes(gp, channels):
    """Those planes would take 3.4 times the workspace's limit. The reference takes one group, in one part."""
    groups, (inputs, outputs) = 64 if gp.device == "cpu" else 768, channels
    table = "groups=N, basis='morlet', kernel_shape=[5, 5], theta_cutoff=0.08"
    graph = {
        "x": f"normal(size=[1, {groups * inputs}, 96, 180])",
        "w": f"normal(size=[{groups * outputs}, {inputs}, 25])",
        "y": f"disco_conv(x, w, {table.replace('N', str(groups))})",
        "last_x": f"x[:, -{inputs}:]",
        "last_w": f"w[-{outputs}:]",
        "last_y": f"disco_conv(last_x, last_w, {table.replace('N', '1')})",
    }
    errors = {
        name: f"relative_error(grad(sum(y^2), {name}){part}, grad(sum(last_y^2), last_{name}))"
        for name, part in (("x", f"[:, -{inputs}:]"), ("w", f"[-{outputs}:]"))
    }
    finished = gp.run({"graph": graph, "outputs": errors})
    assert max(finished.outputs.values()) < 3e-6
    assert finished.read("provenance")["peak_memory"] < 4 * groups * max(channels) * 25 * 96 * 180


@pytest.mark.parametrize(("columns", "stride"), [(1440, 2), (364, 1), (250, 5)])
def test_many_long_rings_against_float64(gp, columns, stride):
    """On a GPU, only float32 takes the generated ring transforms. Polar rows meet more taps than are staged."""
    table = f"out_shape=[20, {columns // stride}], basis='morlet', kernel_shape=[3, 3], theta_cutoff=0.2"
    graph = {"x": f"normal(size=[3, {2**19 // (columns // stride * 60) + 1}, 48, {columns}])"}
    graph |= {"w": "normal(size=[shape(x)[1], 1, 9])", "wide": "astype(x, 'float64')"}
    graph |= {name: f"disco_conv({x}, w, groups=shape(x)[1], {table})" for name, x in (("y", "x"), ("exact", "wide"))}
    outputs = {"y": "relative_error(y, exact)", "x": "relative_error(grad(sum(y^2), x), grad(sum(exact^2), wide))"}
    assert all(0 < error < 3e-6 for error in gp.run({"graph": graph, "outputs": outputs}).outputs.values())


def test_an_isotropic_filter_commutes_with_north_south_reflection(gp):
    layer = "disco_conv({}, w, kernel_shape=[5, 1], theta_cutoff=0.05)"
    error = f"relative_error(flip({layer.format('flip(x, axis=2)')}, axis=2), {layer.format('x')})"
    graph = {"x": "normal(size=[1, 2, 180, 360])", "w": "normal(size=[2, 2, 3])"}
    assert compute(gp, [error], {}, graph=graph)[error] < 1e-5


def attention_case(rng, batch, heads, key_channels, value_channels, source, target):
    settings = {"grid_in": "equiangular", "grid_out": "legendre_gauss", "theta_cutoff": 0.85}
    shapes = [(key_channels, *source), (value_channels, *source), (key_channels, *target), (value_channels, *target)]
    k, v, q, g = (sample(rng, (batch, heads * shape[0], *shape[1:])) for shape in shapes)
    references = dense.attention(k, v, q, g, dense.pair_weights(source, target, **settings), heads, key_channels**-0.5)
    return call("sphere_attention", "{0}", "{1}", "{2}", heads=heads, **settings), [k, v, q], g, references


def attention_cases():
    """Heads of 1, 2, 4 and 12 blocks on tensor cores, and of none; up, down and neither. The last has over 32 arcs."""
    rng = np.random.default_rng(3)
    sizes = [(1, 2, 3, 2, [9, 15], [4, 5]), (2, 1, 36, 33, [6, 19], [5, 19]), (1, 2, 8, 5, [5, 9], [7, 36])]
    sizes += [(1, 1, 20, 32, [9, 34], [6, 17]), (1, 1, 70, 131, [5, 6], [6, 6]), (1, 3, 1, 1, [5, 8], [6, 24])]
    sizes += [(1, 1, 6, 6, [5, 3], [5, 1]), (1, 1, 40, 20, [70, 20], [9, 10])]
    return [attention_case(rng, *size) for size in sizes]


@pytest.mark.parametrize("precision", TOLERANCES)
def test_attention(gp, precision):
    check(gp, attention_cases(), precision)


@pytest.mark.parametrize("channels", [2, 8])
def test_attention_over_a_table_of_ones_own(gp, channels):
    """Its points come in no order, repeat, and include a row of weight 0."""
    rng = np.random.default_rng(4)
    points, weights = rng.integers(0, 60, (4, 30)), np.array([1, 0, 2, 0.5, 3])
    counts = np.array([np.bincount(row, minlength=60) for row in points]).reshape(4, 5, 12)
    pairs = (dense.at_every_column(counts, 6) * weights[:, None]).reshape(24, 60)
    k, v, q, g = (sample(rng, (1, channels, *shape)) for shape in [(5, 12), (5, 12), (4, 6), (4, 6)])
    table = {"quad_weights": weights.tolist(), "col_idx": points.ravel().tolist(), "row_off": [0, 30, 60, 90, 120]}
    expression = call("sphere_attention", "{0}", "{1}", "{2}", scale=0.5, **table)
    check(gp, [(expression, [k, v, q], g, dense.attention(k, v, q, g, pairs, 1, 0.5))])


@pytest.mark.parametrize("channels", [2, 8])
def test_attention_turns_with_its_inputs_and_survives_large_logits(gp, channels):
    graph = {name: f"normal(size=[1, {channels}, {shape}])" for name, shape in (("k", "9, 15"), ("q", "4, 5"))}
    layer = "sphere_attention({0}, {0}, {1}, theta_cutoff=0.7)"
    turned = layer.format("roll(k, 3, axis=3)", "roll(q, 1, axis=3)")
    errors = [f"relative_error({turned}, roll({layer.format('k', 'q')}, 1, axis=3))"]
    for sign in "+-":  # equal keys share their logit, whatever it is
        flat = f"sphere_attention(0 * k + 20, k, 0 * q {sign} 20, theta_cutoff=0.7)"
        errors.append(f"relative_error({flat}, {layer.format('k', '0 * q')}) / 100")
    assert max(compute(gp, errors, {}, graph=graph).values()) < 2e-6


def test_the_attention_layer(gp):
    rng = np.random.default_rng(5)
    shapes = {"query": (2, 3, 4, 5), "key": (2, 3, 7, 10), "value": (2, 2, 7, 10)}
    for name, outputs, inputs in (("q", 6, 3), ("k", 6, 3), ("v", 4, 2), ("proj", 5, 4)):
        shapes |= {f"{name}_weights": (outputs, inputs, 1, 1), f"{name}_bias": (outputs,)}
    ports = {
        name: sample(rng, shape) for name, shape in (shapes | {"q_norm_weights": (3,), "k_norm_weights": (3,)}).items()
    }

    def project(name, x):
        z = np.einsum("oi,bihw->bohw", ports[f"{name}_weights"][..., 0, 0], x) + ports[f"{name}_bias"][:, None, None]
        if name not in "qk":
            return z
        heads = z.reshape(2, 2, 3, -1)
        gain = (1 + ports[f"{name}_norm_weights"][:, None]) / np.sqrt((heads**2).mean(2, keepdims=True) + 2**-23)
        return (gain * heads).reshape(z.shape)

    pairs = dense.pair_weights([7, 10], [4, 5], "equiangular", "equiangular", np.pi / 3)
    k, v, q = (project(name[0], ports[name]) for name in ("key", "value", "query"))
    want = project("proj", dense.attention(k, v, q, np.zeros((2, 4, 4, 5)), pairs, 2, 3**-0.5)[0])
    (got,) = compute(
        gp, [call("sphere_attention_layer", *(f"{name}={name}" for name in ports), heads=2)], ports
    ).values()
    assert relative_error(got, want) < 1e-12


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_kernels_under_the_sanitizer(gp, tool):
    if gp.device == "cpu":
        pytest.skip("compute-sanitizer needs a GPU")
    gp.sanitize(tool, check(gp, convolution_cases()[6:14] + strip_cases() + warp_cases() + attention_cases()))
