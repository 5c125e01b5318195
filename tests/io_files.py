"""Writes input files byte by byte, so that the readers are not tested against our own writers."""

import struct

import numpy as np

MRC_MODES = {0: "i1", 1: "i2", 2: "f4", 3: "i4", 4: "c8", 6: "u2", 12: "f2"}


def mrc_bytes(volume, spacing=1, start=(0, 0, 0), origin=(0, 0, 0), axes=(1, 2, 3), **odd):
    """`volume` is [Z, Y, X], and the triples are (x, y, z)."""
    odd = {"mode": 2, "order": "<", "stamp": b"DA", "angles": (90, 90, 90), "extended": 0, "group": 1} | odd
    stored = np.transpose(volume, [3 - axis for axis in reversed(axes)])
    sampling = np.array(volume.shape[::-1]) + 2
    words = [*stored.shape[::-1], odd["mode"], *(start[axis - 1] for axis in axes), *sampling]
    words += [*(sampling * spacing), *odd["angles"], *axes, 0, 0, 0, odd["group"], odd["extended"], *origin]
    header = struct.pack(odd["order"] + "10i6f3i3f2i100x3f", *words) + b"MAP " + odd["stamp"]
    return header.ljust(1024 + odd["extended"], b"\0") + stored.astype(odd["order"] + MRC_MODES[odd["mode"]]).tobytes()
