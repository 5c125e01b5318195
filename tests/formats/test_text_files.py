"""Angle lists and models, however people save them."""

import numpy as np
import pytest

from harness import ROOT, reading

ANGLES = [-60, -1.5, 57]


@pytest.mark.parametrize(
    "text",
    [
        '"angle"\r\n"-60"\r\n"-1.5"\r\n"57"\r\n',
        "-60\r-1,5\r57",
        '"-60,0"\n"-1,5"\n"57,0"\n',
        "Report 7\n2024-03-01\n\nangle;\n-60;\n-1.5;\n\n57;\n;\n",
        "# series 4\n#degrees\n####\n\u221260\u00b0\n# tilt back\n\u00a0-1.5\n\uff15\uff17\n",
        "view,Tilt angle,dose\n0,-60,1\n1,-1.5,2\n2,57,3\n",
        "n;theta\n0;-60,0\n1;-1,5\n2;57,0\n",
        "# converted from radians\n-60\n-1.5\n57\n",
        "# tilt / mrad\n" + "\n".join(map(str, 1000 * np.radians(ANGLES))),
        "angle (rad)\n" + "\n".join(map(str, np.radians(ANGLES))),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_angles(gp, text, encoding):
    (gp.folder / "list.csv").write_bytes(text.encode(encoding))
    assert gp.read("list.csv", "f.angles") == pytest.approx(np.radians(ANGLES))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,0\n1,3\n2,6\n", "ambiguous: .* decimal comma or two columns"),
        ("3\n6\n#DIV/0!\n12\n", "line 3 .* '#DIV/0!'"),
        ("#N/A\n3\n6\n", "line 1 .* '#N/A'"),
        ("nan\n3\n6\n", "line 1"),
        ("3\n#####\n6\n", "line 2"),
        ('3\n""\n6\n', "line 2"),
        ("1\t3\n2\t6\n", "line 1"),
        ("about -60\n3\n6\n", "could be a title or the first angle"),
    ],
)
def test_no_angle_vanishes_or_is_guessed(gp, text, cause):
    gp.write("list.csv", text)
    gp.refuses(reading("list.csv", "f.angles"), cause)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n"), ("utf-8", "\r")]
)
def test_a_model(gp, encoding, newline):
    text = (ROOT / "examples" / "helix.pdb").read_text()
    atoms = text[text.index("ATOM") :] + "REMARK 1.8 \u00c5\n"
    (gp.folder / "a.pdb").write_bytes(atoms.replace("\n", newline).encode(encoding))
    assert np.array_equal(gp.read("a.pdb", "f.xyz"), gp.read(ROOT / "examples" / "helix.pdb", "f.xyz"))
