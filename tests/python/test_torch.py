"""gradpipe's functions among PyTorch's autograd, transforms, compiler and streams."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import relative_error

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def block(gradpipe, result, args=("x",)):
    return gradpipe.function({"gradpipe": 1, "blocks": {"f": {"args": args, "result": result}}}, "f")


def assert_close(got, want, limit=1e-12):
    assert relative_error(got.numpy(force=True), want.numpy(force=True)) < limit


@pytest.fixture
def pair(gradpipe, torch):
    """One formula in both libraries. It has kernels and reductions, whose results are saved."""
    ours = block(gradpipe, "sum(tanh(x @ w) * abs2(fft(x, axes=[1])), axis=0) / sum(exp(w))", ["x", "w"])
    return ours, lambda x, w: ((x @ w).tanh() * torch.fft.fft(x).abs().square()).sum(0) / w.exp().sum()


@pytest.fixture
def operands(torch):
    return torch.randn(3, 4).double().requires_grad_(), torch.randn(4, 4).double().requires_grad_()


def test_derivatives_nest_to_the_third_order(torch, pair, operands):
    def third(f):
        value = f(*operands).sum()
        for _ in range(3):
            gradients = torch.autograd.grad(value, operands, create_graph=True)
            value = sum(gradient.sin().sum() for gradient in gradients)
        return torch.cat([gradient.ravel() for gradient in gradients])

    assert_close(*map(third, pair), 1e-10)


def test_gradcheck_passes_in_every_mode(torch, pair, operands):
    assert torch.autograd.gradcheck(pair[0], operands, check_forward_ad=True, check_batched_grad=False)
    assert torch.autograd.gradgradcheck(pair[0], operands, check_fwd_over_rev=True)


@pytest.mark.parametrize("transform", ["jacrev", "jacfwd", "hessian", "vmap"])
def test_the_transforms_of_torch_func(torch, pair, operands, transform):
    x, w = (operand.detach() for operand in operands)
    x = x[:, None] * w[:3] if transform == "vmap" else x
    assert_close(*(getattr(torch.func, transform)(lambda x, f=f: f(x, w))(x) for f in pair), 1e-10)


def test_a_vjp_of_torch_func_can_be_taken_later(torch, pair, operands):
    x, w = (operand.detach() for operand in operands)
    assert_close(*(torch.func.vjp(f, x, w)[1](w[0])[1] for f in pair), 1e-10)


def test_a_repeated_call_is_told_from_a_like_one(gradpipe, torch):
    x = torch.arange(6.0).reshape(2, 3)
    for _ in range(3):
        for axis in 0, 1, (0, 1), [1]:
            assert torch.equal(gradpipe.ops.sum(x, axis=axis), x.sum(axis))
        assert torch.equal(gradpipe.ops.subtract(b=x, a=2 * x), gradpipe.ops.subtract(a=2 * x, b=x))
        assert [gradpipe.ops.add(x.int(), y).dtype for y in (1, 1.0)] == [torch.int32, torch.float32]
        assert gradpipe.ops.sum(x.byte()).item() == 15


def test_a_backward_pass_does_not_run_the_forward_kernels_again(gradpipe, torch):
    loss = block(gradpipe, "sum(project(x, [0, 1, 2])^2)")(torch.ones(1, 5, 5, requires_grad=True))
    assert [tuple(saved.shape) for saved in loss.grad_fn.saved_tensors] == [(1, 5, 5), (3, 1, 5)]


def test_only_the_outputs_that_are_used_get_cotangents(gradpipe, torch):
    """Equal eigenvalues have a gradient, but their vectors have none."""
    x = torch.eye(3, requires_grad=True)
    gradpipe.ops.eigh(x).eigenvalues.sum().backward()
    assert_close(x.grad, torch.eye(3), 1e-6)


def test_a_missing_derivative_is_an_error_and_only_when_it_is_asked_for(gradpipe, torch):
    angles = torch.linspace(0, 3, 9, requires_grad=True)
    weights = gradpipe.ops.view_weights(angles)
    with pytest.raises(gradpipe.RecipeError, match="'angles' has no derivative"):
        (weights[0] if isinstance(weights, tuple) else weights).sum().backward()
    total = block(gradpipe, "collect(sum(x[item]), items=arange(9), batch=2, reduce='sum')")(angles)
    assert_close(total, angles.sum(), 1e-6)
    with pytest.raises(gradpipe.RecipeError, match="has no gradient"):
        total.backward()


def test_an_input_that_changed_since_the_forward_pass_is_refused(gradpipe, torch):
    x = torch.ones(3, requires_grad=True) * 2
    y = gradpipe.ops.sin(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_a_table_that_changes_in_place_is_read_again(gradpipe, torch):
    keep, x = torch.tensor([True, False, True]), torch.arange(3.0, requires_grad=True)
    assert gradpipe.ops.compress(keep, x).tolist() == [0, 2]
    keep[1] = True
    assert gradpipe.ops.compress(keep, x).tolist() == [0, 1, 2]
    assert (
        torch.func.grad(lambda x: gradpipe.ops.compress(~keep[None][0].roll(1) | keep, x).sum())(x).tolist() == [1] * 3
    )


def test_views_narrow_integers_and_numpy_arrays_beside_tensors(gradpipe, torch):
    x = torch.randn(41)
    assert_close(gradpipe.ops.fft(x[1:]), torch.fft.fft(x[1:]), 1e-6)
    assert_close(gradpipe.ops.exp(x._neg_view()[::2]), (-x[::2]).exp(), 1e-6)
    got = gradpipe.ops.multiply(x, np.arange(41.0))
    assert (got.dtype, got.device) == (x.dtype, x.device)
    assert gradpipe.ops.sum(torch.full((3,), 200, dtype=torch.uint8)).item() == 600


def test_a_wrong_dtype_device_or_layout_is_named(gradpipe, torch, gp):
    x = torch.ones(3)
    others = {"float16": x.half(), "is on meta": x.to("meta"), "dense": x.to_sparse()}
    for cause, y in (others | ({} if gp.device == "cpu" else {"is on cpu": x.cpu()})).items():
        with pytest.raises(gradpipe.RecipeError, match=f"'b' .*{cause}"):
            gradpipe.ops.add(x, y)
    with torch.autocast(x.device.type):
        assert gradpipe.ops.add(x, x.bfloat16()).dtype == torch.float32


def recorded_calls(torch, work):
    calls = []

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            calls.extend([args] if op.namespace == "gradpipe" else [])
            return op(*args, **kwargs or {})

    with Recorder():
        work()
    return calls


def test_the_op_passes_opcheck_and_refuses_other_tensors(gradpipe, torch, pair, operands):
    calls = recorded_calls(torch, lambda: pair[0](*operands).sum().backward())
    assert len(calls) == 2
    for name, tensors in calls:
        torch.library.opcheck(torch.ops.gradpipe.run.default, (name, [x.detach().clone() for x in tensors]))
    name, tensors = calls[0]
    torch.library.opcheck(torch.ops.gradpipe.run.default, (name, list(operands)))
    with pytest.raises(gradpipe.RecipeError, match="other tensors"):
        torch.ops.gradpipe.run(name, [x[1:] for x in tensors])


@pytest.mark.parametrize("backend", ["eager", "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_torch_compile_follows_shapes_settings_and_bound_tables(gradpipe, torch, backend):
    kept = gradpipe.ops.compress.bind(condition=np.array([True, False, True]))

    def loss(x, shift, delta):
        parts = gradpipe.ops.eigh(x @ x.T)
        rolled = gradpipe.ops.huber(gradpipe.ops.roll(x.T, shift=shift, axis=0), delta=delta)
        return kept(x=parts.eigenvalues).sum() + (rolled * x.T).sum()

    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend=backend)
    for columns, shift, delta in (4, 1, 0.5), (5, 1, 0.5), (6, 2, 0.5), (6, 3, 0.25), (6, 3, 0.75):
        x = torch.randn(3, columns).double().requires_grad_()
        assert_close(*(torch.autograd.grad(f(x, shift, delta), x)[0] for f in (compiled, loss)))


def test_torch_compile_says_to_bind_a_table(gradpipe, torch):
    compiled = torch.compile(lambda keep, x: gradpipe.ops.compress(keep, x), fullgraph=True, backend="aot_eager")
    with pytest.raises(Exception, match=r"bind\(condition=\.\.\.\)"):
        compiled(torch.tensor([True, False]), torch.ones(2))


def test_torch_compile_breaks_its_graph_at_a_table(gradpipe, torch):
    torch.compiler.reset()
    compiled = torch.compile(lambda keep, x: gradpipe.ops.compress(keep, x * 2).sum(), backend="aot_eager")
    for keep in [True, False], [False, True]:
        x = torch.ones(2, requires_grad=True)
        compiled(torch.tensor(keep), x).backward()
        assert x.grad.tolist() == [2 * each for each in keep]


FIXERS = {
    "bind": lambda gradpipe, w: gradpipe.ops.multiply.bind(b=w)(w),
    "bind a list": lambda gradpipe, w: gradpipe.ops.multiply.bind(b=[w, w])(w).sum(),
    "param": lambda gradpipe, w: gradpipe.function(SCALING, "scale", {"weight": w})(w),
    "recipe": lambda gradpipe, w: gradpipe.function(SCALING | {"params": {"weight": w}}, "scale")(w),
}
SCALING = {"gradpipe": 1, "params": {"weight": 1.0}, "blocks": {"scale": {"args": ["x"], "result": "weight * x"}}}


@pytest.mark.parametrize("how", FIXERS)
def test_a_tensor_with_a_derivative_cannot_be_fixed(gradpipe, torch, how):
    def f(w):
        return FIXERS[how](gradpipe, w)

    w = torch.tensor(2.0)
    assert f(w) > 0
    for derive in (
        lambda: f(w.clone().requires_grad_()),
        lambda: torch.func.grad(f)(w),
        lambda: torch.func.jvp(f, (w,), (w,)),
    ):
        with pytest.raises(gradpipe.RecipeError, match="derivative would be lost"):
            derive()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(gradpipe.RecipeError, match="derivative would be lost"):
        f(torch.autograd.forward_ad.make_dual(w, w))


def test_threads_train_through_one_function(torch, gp, pair):
    def gradient(f, seed):
        x = torch.full((5, 4), 0.1 * seed, dtype=torch.float64, device=gp.device).cumsum(1).requires_grad_()
        return torch.autograd.grad(f(x, x[:4].cos()).sum(), x)[0]

    with ThreadPoolExecutor(4) as pool:
        for seed, got in enumerate(pool.map(gradient, [pair[0]] * 24, range(1, 25)), 1):
            assert_close(got, gradient(pair[1], seed), 1e-10)


def test_side_streams_are_neither_waited_for_nor_raced(gradpipe, torch, cuda, pair, operands):
    x, w = (operand.detach() for operand in operands)
    want = [pair[0](x + i, w) for i in range(2)]
    streams, got = [torch.cuda.Stream() for _ in want], []
    for waiting in 0, 500_000_000:  # the first round fills each stream's pool
        torch.cuda.synchronize()
        got.clear()
        for i, stream in enumerate(streams):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(waiting)
                got.append(pair[0](x + i, w))
    assert not any(stream.query() for stream in streams)
    torch.cuda.synchronize()
    assert all(map(torch.equal, got, want))


def test_a_loop_that_is_replayed_sees_new_data_and_new_places(gradpipe, torch, cuda, pair, operands):
    """A plan that meets the same addresses again is recorded."""
    kept = []
    for step in range(150):
        operands[0].detach().normal_()
        got, want = (torch.autograd.grad(f(*operands).sum(), operands)[1] for f in pair)
        assert_close(got, want, 1e-10)
        if step % 5 == 0:
            kept.append(torch.empty(1))


def test_a_cuda_graph_outlasts_the_plans_that_are_made_after_it(gradpipe, torch, cuda, pair, operands):
    def gradient():
        views = gradpipe.ops.project(pair[0](*operands).reshape(1, 2, 2), angles)
        return torch.autograd.grad(views.square().sum(), operands[0])[0]

    angles, graph, side = torch.arange(3.0).double(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        gradient()
    with torch.cuda.graph(graph, stream=side):
        got = gradient()
    for length in range(1, 300):
        gradpipe.ops.negative(np.ones(length))
    operands[0].detach().normal_()
    graph.replay()
    assert_close(got, gradient())


@pytest.mark.parametrize(("result", "cause"), [("take(x, i)", "index 7"), ("require(x, i < 5, message='big')", "big")])
def test_bad_data_on_a_gpu_gives_nan_and_then_an_error(gradpipe, torch, cuda, result, cause):
    f, x, good, bad = block(gradpipe, result, ["x", "i"]), torch.ones(2), torch.tensor([0, 1]), torch.tensor([0, 7])
    for ask in [gradpipe.synchronize, lambda: f(x, good)] * 8:
        assert f(x, bad).isnan().all()
        with pytest.raises(gradpipe.RecipeError, match=cause):
            ask()
        assert f(x, good).tolist() == [1, 1]
    gradpipe.synchronize()
