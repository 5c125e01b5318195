"""Bad shapes, axes and dtypes are refused with their cause."""

import pytest

MISTAKES = {
    "x + ones([3])": "shapes [3, 4] and [3] cannot be broadcast together",
    "sum(x, axis=2)": "there is no axis 2 in a tensor of rank 2",
    "sum(x, axis=[1, -1])": "axis 1 is listed twice",
    "max(x[:0])": "an empty axis has no least or greatest element",
    "max(x * 1j)": "complex numbers have no order",
    "sort(x * 1j)": "complex numbers have no order",
    "floor(x * 1j)": "complex numbers have no 'floor'",
    "reshape(x, [5, -1])": "shape [3, 4] cannot be reshaped to [5, -1]",
    "reshape(x, [-1, -1])": "cannot be reshaped",
    "transpose(x, [0])": "'axes' must list all 2 axes",
    "concatenate([x, ones([2, 5])])": "shapes [3, 4] and [2, 5] must be equal except on axis 0",
    "stack([x, x[0]])": "shapes [3, 4] and [4] must be equal",
    "x @ x": "shapes [3, 4] and [3, 4] cannot be multiplied as matrices",
    "ones([2, 3, 4]) @ ones([5, 4, 6])": "shapes [2, 3, 4] and [5, 4, 6]",
    "eigh(x)": "must be square matrices",
    "x[3]": "index 3 is out of range for axis 0 of shape [3, 4]",
    "x[0, 0, 0]": "3 indices are too many for shape [3, 4]",
    "x[0.5]": "an index must be an integer",
    "x[::0]": "a slice's step cannot be 0",
    "x[..., ...]": "may appear only once",
    "x[[true, false]]": "a mask of shape [2] does not fit shape [3, 4]",
    "pad(x, -1)": "axis 0 cannot be padded by -1",
    "pad(x, [1, 2, 3])": "shape [3] cannot be broadcast to [2, 2]",
    "roll(x, [1, 2, 3], axis=[0, 1])": "3 shifts do not match 2 axes",
    "rfft(x * 1j)": "'x' must be real",
    "fft(x, s=[2], axes=[0, 1])": "'s' has 1 lengths, for 2 axes",
    "irfft(x[:, :1])": "axis 1 cannot be transformed at length 0",
    "fft(x, norm='orto')": "did you mean 'ortho'",
    "zeros([-1])": "'shape' must be at least 0",
    "zeros([2^30, 2^30])": "beyond the limit of 2^40 elements",
    "arange(0, 1, 0)": "never ends",
    "normal(x, size=[3])": "shape [3, 4] cannot be broadcast to [3]",
    "searchsorted(x, 1)": "'a' must be a vector",
}


@pytest.mark.parametrize("expression", MISTAKES)
def test_a_mistake_names_its_place_and_cause(gp, expression):
    message = gp.check(f'gradpipe: 1\ngraph:\n  x: ones([3, 4])\noutputs:\n  y: "{expression}"\n', status=2).stderr
    assert "recipe.yaml:5:" in message and MISTAKES[expression] in message, message
