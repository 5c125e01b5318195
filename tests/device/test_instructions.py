"""The CPU's kernels are compiled for several vector levels, which must all round alike."""

import platform
import re
import shutil
import subprocess

import pytest

# These fuse at every level, the plain one too. tests/array/test_conv_levels.c compares their bits.
FUSED_AT_EVERY_LEVEL = {"conv_add_terms", "conv_add_slopes"}


@pytest.mark.heavy
def test_no_kernel_fuses_a_multiplication_with_an_addition(build):
    """Only some levels could. GCC 12 does it to complex products, in spite of -ffp-contract=off."""
    if platform.machine() != "x86_64" or not shutil.which("objdump"):
        pytest.skip("needs objdump, on x86-64")
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", build / "gradpipe"], text=True)
    functions = re.split(r"\n\n\w+ <", code)
    assert len(functions) > 100
    fusing = {re.split(r"[>.]", text)[0] for text in functions if re.search(r"\tvfn?m(add|sub)", text)}
    assert fusing == FUSED_AT_EVERY_LEVEL
