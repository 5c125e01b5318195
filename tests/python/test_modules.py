"""gradpipe.nn."""

import copy
import io
from functools import partial

import pytest

from harness import relative_error

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore")]

GAUSS = {"grid_in": "legendre-gauss", "grid_out": "legendre-gauss"}
LAYERS = [
    ("DiscreteContinuousConvS2", (4, 6, (9, 16), (9, 16), (3, 3)), {}),
    ("DiscreteContinuousConvS2", (4, 6, (12, 24), (6, 12), 3, "zernike", "mean", 2), GAUSS),
    (
        "DiscreteContinuousConvS2",
        (4, 2, (9, 16), (5, 8), (3, 2), "fourier-bessel"),
        {"grid_out": "lobatto", "bias": False},
    ),
    ("DiscreteContinuousConvTransposeS2", (4, 6, (6, 12), (12, 24), (2, 2), "harmonic"), GAUSS | {"theta_cutoff": 0.7}),
    ("DiscreteContinuousConvTransposeS2", (4, 4, (5, 8), (9, 16), 3), {"groups": 4}),
    ("NeighborhoodAttentionS2", (4, (9, 16), (9, 16)), {"num_heads": 2}),
    (
        "NeighborhoodAttentionS2",
        (4, (12, 24), (6, 12)),
        GAUSS | {"use_qknorm": True, "k_channels": 6, "out_channels": 2},
    ),
    ("NeighborhoodAttentionS2", (4, (5, 8), (9, 16)), {"bias": False, "scale": 0.3}),
]


def inputs_for(torch, layer):
    sizes = [(layer.nlat_in, layer.nlon_in)]
    if "Attention" in type(layer).__name__:
        sizes = [(layer.nlat_out, layer.nlon_out), *sizes * 2]
    return [torch.randn(2, 4, *size, requires_grad=True) for size in sizes]


def with_gradients(torch, layer, inputs):
    y = layer(*inputs)
    gradients = torch.autograd.grad(y.sin().sum(), [*inputs, *layer.parameters()])
    return torch.cat([each.ravel() for each in (y, *gradients)]).numpy(force=True)


def randomised(torch, layer):
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return layer


@pytest.mark.parametrize(("name", "arguments", "options"), LAYERS)
def test_it_stands_in_for_the_packages_layer(gradpipe, torch, gp, name, arguments, options):
    package = pytest.importorskip("torch_harmonics")
    with torch.device("cpu"):
        torch.manual_seed(1)
        theirs = getattr(package, name)(*arguments, **options, optimized_kernel=False)
        torch.manual_seed(1)
        ours = getattr(gradpipe.nn, name)(*arguments, **options)
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
        ours.load_state_dict(randomised(torch, theirs).state_dict())
        inputs = inputs_for(torch, ours)
        want = with_gradients(torch, theirs, inputs)
    assert relative_error(with_gradients(torch, ours.to(gp.device), [x.to(gp.device) for x in inputs]), want) < 2e-5


def test_names_shapes_and_defaults(gradpipe, torch):
    convolution, attention = (getattr(gradpipe.nn, name)(*given, **named) for name, given, named in LAYERS[1::5])
    assert {name: x.shape for name, x in convolution.state_dict().items()} == {"weight": (6, 2, 6), "bias": (6,)}
    shapes = [(6, 4, 1, 1), (6, 4, 1, 1), (2, 4, 1, 1), (2, 2, 1, 1), (6,), (6,), (2,), (2,), (6,), (6,)]
    names = [f"{role}_{part}" for part in ("weights", "bias") for role in ("q", "k", "v", "proj")]
    names += ["q_norm_weights", "k_norm_weights"]
    assert [(name, x.shape) for name, x in attention.state_dict().items()] == list(zip(names, shapes, strict=True))
    gap = 2 * torch.tensor(0.2386191860831969, dtype=torch.float64).asin().item()  # between the middle two of six nodes
    assert convolution.theta_cutoff == attention.theta_cutoff == pytest.approx(gap, rel=1e-12)
    x = torch.randn(1, 4, 12, 24)
    settings = {"basis": "zernike", "norm": "mean", "grid_in": "legendre_gauss", "grid_out": "legendre_gauss"}
    want = gradpipe.ops.disco_conv(
        x,
        convolution.weight,
        out_shape=[6, 12],
        kernel_shape=3,
        groups=2,
        theta_cutoff=convolution.theta_cutoff,
        **settings,
    )
    assert torch.equal(convolution(x), want)
    with pytest.raises(gradpipe.RecipeError, match=r"'x' must be \[B, C, 12, 24\]"):
        convolution(x[:, :, 1:])


@pytest.mark.parametrize("use_qknorm", [False, True])
def test_a_scale_may_be_learnt(gradpipe, torch, use_qknorm):
    fixed, learnt = (
        gradpipe.nn.NeighborhoodAttentionS2(4, (5, 8), (5, 8), scale=scale, use_qknorm=use_qknorm).double()
        for scale in (0.75, torch.nn.Parameter(torch.tensor(0.75)))
    )
    learnt.load_state_dict(randomised(torch, fixed).state_dict(), strict=False)
    x = torch.randn(1, 4, 5, 8).double()
    torch.testing.assert_close(learnt(x), fixed(x))
    assert torch.autograd.gradcheck(lambda scale: torch.func.functional_call(learnt, {"scale": scale}, x), learnt.scale)


def test_a_network_is_copied_saved_and_compiled(gradpipe, torch):
    network = torch.nn.Sequential(*(getattr(gradpipe.nn, name)(*given, **named) for name, given, named in LAYERS[4:6]))
    inputs, file = [torch.randn(2, 4, 5, 8, requires_grad=True)], io.BytesIO()
    torch.save(network, file)
    file.seek(0)
    compiled = torch.compile(network, fullgraph=True, backend="aot_eager")
    for other in copy.deepcopy(network), torch.load(file, weights_only=False), compiled:
        assert relative_error(with_gradients(torch, other, inputs), with_gradients(torch, network, inputs)) < 1e-6


def test_a_layer_names_its_own_arguments(gradpipe, torch):
    with pytest.raises(gradpipe.RecipeError, match="'gauss'"):
        gradpipe.nn.DiscreteContinuousConvS2(4, 6, (9, 16), (9, 16), 3, grid_in="gauss")
    with pytest.raises(gradpipe.RecipeError, match="3 channels, but in_channels is 4"):
        gradpipe.nn.DiscreteContinuousConvS2(4, 6, (9, 16), (9, 16), 3)(torch.ones(1, 3, 9, 16))


TRANSFORMS = [
    ((9, 16), {}),
    ((12, 24, 7, 9), {"grid": "legendre-gauss", "norm": "schmidt"}),
    ((10, 15), {"grid": "lobatto", "csphase": False}),
    ((11, 20, 5), {"grid": "equiangular-trapezoidal", "norm": "unnorm"}),
    ((12, 10, 8, 8), {"grid": "legendre-gauss"}),  # more orders than the columns hold
    ((8, 16, 8, 8), {}),  # more degrees than are exact
]


@pytest.mark.parametrize(("arguments", "options"), TRANSFORMS)
def test_the_transforms_stand_in_for_the_packages(gradpipe, torch, gp, arguments, options):
    package = pytest.importorskip("torch_harmonics")

    def results(module, x):
        y = module(x.requires_grad_())
        (gradient,) = torch.autograd.grad(y.sin().real.sum(), x)
        return y.numpy(force=True), gradient.numpy(force=True)

    for name in "RealSHT", "InverseRealSHT":
        with torch.device("cpu"):
            theirs, ours = (getattr(source, name)(*arguments, **options) for source in (package, gradpipe.nn))
            assert (ours.lmax, ours.mmax, ours.state_dict()) == (theirs.lmax, theirs.mmax, theirs.state_dict())
            x = torch.randn(2, 3, *arguments[:2])
            x = x if name == "RealSHT" else torch.randn(2, 3, ours.lmax, ours.mmax, dtype=torch.complex64)
            wanted = results(theirs, x.clone())
        for got, want in zip(results(ours.to(gp.device), x.to(gp.device)), wanted, strict=True):
            assert relative_error(got, want) < 2e-6, name


def test_the_transforms_undo_each_other_and_compile(gradpipe, torch):
    options = {"grid": "equiangular-centred", "norm": "schmidt", "csphase": False}
    there, back = gradpipe.nn.RealSHT(12, 24, **options), gradpipe.nn.InverseRealSHT(12, 24, **options)
    x = back(torch.randn(2, 6, 6, dtype=torch.complex64))
    both = torch.nn.Sequential(there, back)
    torch.testing.assert_close(both(x), x)
    torch.testing.assert_close(torch.compile(both, fullgraph=True, backend="aot_eager")(x), x)
    assert torch.autograd.gradgradcheck(both, x[0].double().requires_grad_(), fast_mode=True)
    with pytest.raises(gradpipe.RecipeError, match=r"'x' must be \[..., 12, 24\]"):
        there(x[:, 1:])
    with pytest.raises(gradpipe.RecipeError, match="'norm' must be"):
        gradpipe.nn.RealSHT(12, 24, norm="orthonormal")


def test_the_grid_that_sphere_field_found_can_be_passed_on(gradpipe, torch):
    globe = gradpipe.ops.sphere_field(torch.randn(6, 12), torch.arange(-75, 90, 30), torch.arange(0, 360, 30))
    named = gradpipe.nn.RealSHT(6, 12, grid="equiangular-centred")(globe.field)
    assert torch.equal(gradpipe.ops.sht(globe.field, grid=globe.grid), named)


def test_no_grid_is_assumed_for_an_array_of_the_callers(gradpipe, torch):
    ops, x, weight = gradpipe.ops, torch.randn(1, 1, 6, 12), torch.ones(1, 1, 1, 1)
    projections = {f"{name}_weights": weight for name in ("q", "k", "v", "proj")}
    blocks = {"power": {"args": ["x"], "result": "abs2(sht(2 * x[0]))"}}
    calls = [
        (ops.sht, "grid"),
        (partial(ops.isht, shape=(6, 24)), "grid"),
        (partial(ops.disco, kernel_shape=1), "grid_in"),
        (partial(ops.disco_conv_transpose, weight=weight[0], kernel_shape=1), "grid_in"),
        (partial(ops.sphere_attention, x, x), "grid_in"),
        (partial(ops.sphere_attention_layer, **projections), "grid_in"),
    ]
    for call, setting in calls:
        with pytest.raises(gradpipe.RecipeError, match=f"does not carry its grid; give {setting}='equiangular'"):
            call(x)
        assert call(x, **{setting: "legendre_gauss"}).isfinite().all()
    with pytest.raises(gradpipe.RecipeError, match="does not carry its grid"):
        gradpipe.function({"gradpipe": 1, "blocks": blocks}, "power")(x.numpy(force=True))


def test_a_grid_is_carried_within_one_call(gradpipe, torch):
    blocks = {"smooth": {"args": ["x"], "result": "isht(sht(x, grid='legendre_gauss', lmax=3), shape=[6, 12])"}}
    there, back = (kind(6, 12, 3, grid="legendre-gauss") for kind in (gradpipe.nn.RealSHT, gradpipe.nn.InverseRealSHT))
    x = torch.randn(6, 12)
    torch.testing.assert_close(gradpipe.function({"gradpipe": 1, "blocks": blocks}, "smooth")(x), back(there(x)))
