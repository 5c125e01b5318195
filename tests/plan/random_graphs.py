"""Seeded random graphs, whose nodes NumPy can evaluate too."""

import random
import re
import warnings

import numpy as np

from oracle import mismatch, numpy_value, sample

UNARY = """abs abs2 sqrt exp expm1 log log1p sin cos tan tanh arccos erf sign floor ceil round relu gelu softplus
sigmoid real imag conj angle expi isfinite logical_not -"""
OF_SEVERAL = """a + b; a - b; a * b; a / b; a + b; a * b; a // b; a % b; a ** 2; a ** -1.0; abs(a) ** b; a < b; a >= b;
a == b; a != b; minimum(a, b); maximum(a, b); arctan2(a, b); complex(a, b); logical_and(a, b); logical_or(a, b);
where(a, b, c); where(a > 0, b, c); clip(a, -0.5, b); 2 * a; a + 0.25; 1.5j * a; 3 - a; a @ b; a * b + c;
astype(a, 'int32'); a * 1.0; a + 0j; astype(a, 'bool'); stack([a, b], axis=-1);
concatenate([a, b, a]); sort(a); argsort(a, axis=0); cumsum(a, axis=0); cumsum(a, axis=-1); fft(a); irfft(a);
rfft(a, axes=[0]); argmax(a, axis=-1); pad(a, 1); pad(a, [2, 0], mode='edge'); roll(a, 1, axis=-1); fftshift(a)"""
OF_FIELDS = """a + b; a * b; a - b * c; a / (1 + abs2(b)); sin(a); where(a > 0, b, c); sum(a, axis=0);
sum(a * b, axis=0); max(a, axis=0); min(a, axis=0, keepdims=true); a / (1 + norm(a, axis=0));
a - mean(b, axis=0, keepdims=true); a[None]; a[0]; a[::-1]; sum(a); sum(a, axis=-1, keepdims=true);
sum(a > 0); max(a > 1, axis=[0, -1]); sum(a > 0, axis=0);
differences(a, axes=[-1]); differences(a, axes=[-2, -1])"""
JITTER = 2e-7  # about float32's rounding


class RandomGraph:
    """Each node is also computed with jitter. One that amplifies it sits on a jump or a pole, and is dropped."""

    def __init__(self, seed, size):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.inputs = {}, {}
        lengths = [self.random.choice([1, 2, 3, 3, 4, 5, 7]) for _ in range(4)]
        for i, dtype in enumerate(["float64"] * 4 + ["complex128"] * 2 + ["bool", "int32", "int64"]):
            shape = [n if self.random.random() < 0.8 else 1 for n in lengths[self.random.choice([0, 1, 1, 2, 3, 4]) :]]
            self.inputs[f"in{i}"] = sample(self.rng, shape, dtype)
        self.inputs["empty"] = np.zeros([0, *lengths[2:]])
        self.values, self.jittered = dict(self.inputs), dict(self.inputs)
        while len(self.nodes) < size:
            self.try_adding(self.random.choice([self.unary, self.several, self.several, self.view, self.reduction])())

    def pick(self):
        names = list(self.values)
        return self.random.choice(names[-5:] if self.random.random() < 0.5 else names)

    def unary(self):
        return f"{self.random.choice(UNARY.split())}({self.pick()})"

    def several(self):
        form = self.random.choice(OF_SEVERAL.split(";")).strip()
        return re.sub(r"\b[abc]\b", lambda _: self.pick(), form)

    def index(self, length):
        start, stop = (self.random.choice(["", "", self.random.randint(-length - 1, length + 1)]) for _ in range(2))
        places = [self.random.randint(-length, max(length - 1, 0)) for _ in range(3)]
        step = self.random.choice([1, 2, -1, -2, 3])
        return self.random.choice([":", f"::{step}", f"{start}:{stop}:{step}", "None", str(places[0]), str(places)])

    def view(self):
        name = self.pick()
        shape = self.values[name].shape
        order = self.random.sample(range(len(shape)), len(shape))
        indices = ", ".join(self.index(n) for n in shape[: self.random.randint(1, 4)]) or "None"
        return self.random.choice(
            [
                f"{name}[{indices}]",
                f"{name}[{indices}]",
                f"{name}[..., {self.index(shape[-1] if shape else 1)}]",
                f"transpose({name}, {order})",
                f"reshape({name}, {[shape[axis] for axis in order]})",
                f"flip({name}, {order[:2]})",
            ]
        )

    def reduction(self):
        name = self.pick()
        axes = [axis for axis in range(self.values[name].ndim) if self.random.random() < 0.5] or None
        function = self.random.choice(["sum", "sum", "mean", "std", "min", "max", "norm"])
        return f"{function}({name}, axis={axes}, keepdims={self.random.choice(['true', 'false'])})"

    def is_shared_with_numpy(self, expression):
        """Here complex numbers have no order and scalars no axis. NumPy's versions differ on rounding booleans."""
        operands = [self.values[name] for name in compile(expression, "", "eval").co_names if name in self.values]
        kinds = {operand.dtype.kind for operand in operands}
        if any(operand.ndim == 0 for operand in operands) and re.search(r"axis=-?\d|fft", expression):
            return False
        ordering = re.search(r"<|>|min|max|clip|sort|relu|erf|gelu|complex\(", expression)
        return not ("c" in kinds and ordering) and not (
            "b" in kinds and re.search("floor|ceil|differences", expression)
        )

    def try_adding(self, expression):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                value, jittered = numpy_value(expression, self.values), numpy_value(expression, self.jittered)
        except (ValueError, TypeError, IndexError, Warning):
            return
        usual = value.dtype.name in ("bool", "int32", "int64", "float64", "complex128")
        tame = value.size <= 2000 and value.ndim <= 6 and np.all(np.abs(value) < 1000)
        if not (usual and tame and self.is_shared_with_numpy(expression)) or mismatch(jittered, value, 3e-6):
            return
        if value.dtype.kind in "fc" and value.size:
            largest = np.abs(value).max()
            if largest < 1e-3:
                return
            noise = sample(self.rng, value.shape, value.dtype)
            jittered = np.asarray(jittered + JITTER * largest * noise)
        name = f"n{len(self.nodes)}"
        self.nodes[name], self.values[name], self.jittered[name] = expression, value, jittered

    def some(self, fraction):
        """The other nodes need not be stored, which leaves the fuser a choice."""
        return [name for name in self.nodes if self.random.random() < fraction]

    def add_loss(self):
        terms = [f"mean(real({name} * (0.7 - 0.4j)) ** 2)" for name in self.some(0.4) if self.values[name].size]
        floats = [name for name, array in self.inputs.items() if array.dtype.kind in "fc"]
        self.nodes["loss"] = " + ".join(terms + [f"sum(abs2({name}))" for name in floats])
        return floats

    def loss(self, inputs):
        values = dict(inputs)
        for name, expression in self.nodes.items():
            values[name] = numpy_value(expression, values)
        return values["loss"]


class RandomField(RandomGraph):
    """Most of its nodes have the same points, with or without a short first axis of components."""

    def __init__(self, seed, size):
        super().__init__(seed, 0)
        self.points = self.random.choice([(5, 7), (40,), (1, 6, 8), (6, 2, 3)])
        leading = [(), (), (1,), (2,), (3,), (3,)]
        self.inputs = {f"in{i}": sample(self.rng, first + self.points) for i, first in enumerate(leading)}
        self.inputs["wave"] = sample(self.rng, (3, *self.points), "complex128")
        self.values, self.jittered = dict(self.inputs), dict(self.inputs)
        while len(self.nodes) < size:
            self.try_adding(self.random.choice([self.of_fields] * 12 + [self.view, self.reduction, self.several])())

    def of_fields(self):
        form = self.random.choice(OF_FIELDS.split(";")).strip()
        return re.sub(r"\b[abc]\b", lambda _: self.pick(), form)
