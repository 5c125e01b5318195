"""The links that a refinement restrains are in the header of the model that it writes."""

import gemmi
import pytest

from xtal.models import add_residue, crystal, diffract, helix, next_to, place_of, refine

FILES = "refined.pdb", "refined.cif"


def links_in(path):
    def end(partner):
        return partner.res_id.seqid.num, partner.atom_name

    return sorted(
        (link.type.name, *sorted([end(link.partner1), end(link.partner2)]), link.asu == gemmi.Asu.Different)
        for link in gemmi.read_structure(str(path)).connections
    )


def with_zinc():
    model = helix()
    path = [place_of(model, 7, name) for name in ("CA", "CB", "SG")]
    return add_residue(model, "ZN", 60, {"ZN": next_to(*path, 2.3, 105, 180)})


def with_hydrogen_bond(model):
    link = gemmi.Connection()
    link.name, link.type, link.asu = "metalc2", gemmi.ConnectionType.Hydrog, gemmi.Asu.Same
    chain = model[0]["A"]
    link.partner1 = gemmi.make_address(chain, chain[0], chain[0]["O"][0])
    link.partner2 = gemmi.make_address(chain, chain[4], chain[4]["N"][0])
    model.connections.append(link)
    return model


@pytest.mark.parametrize("form", ["pdb", "cif"])
def test_a_found_link_is_written_once(gp, form):
    model = with_zinc()
    diffract(gp, model, 3)
    text = model.make_pdb_string() if form == "pdb" else model.make_mmcif_document().as_string()
    first = refine(gp, text, iterations=2, hydrogens="riding")
    second = refine(gp, (first.directory / f"refined.{form}").read_text(), cycles=0)
    assert "found 1 link" in first.stderr and "found 1 link" not in second.stderr
    for path in (done.directory / name for done in (first, second) for name in FILES):
        assert links_in(path) == [("MetalC", (7, "SG"), (60, "ZN"), False)]


def test_the_files_own_links_keep_their_columns(gp):
    model = with_hydrogen_bond(with_zinc())
    diffract(gp, model, 3)
    document = model.make_mmcif_document()
    document[0].find_values("_struct_conn.details")[0] = "mine"
    block = gemmi.cif.read(str(refine(gp, document.as_string(), cycles=0).directory / "refined.cif"))[0]
    assert list(block.find_values("_struct_conn.details")) == ["mine", "?"]
    assert len(set(block.find_values("_struct_conn.id"))) == 2
    assert list(block.find_values("_struct_conn_type.id")) == ["hydrog", "metalc"]


def test_a_disulfide_across_an_axis_is_written_with_its_operator(gp):
    sulphur = place_of(helix(), 7, "SG")
    outward = next_to(*(place_of(helix(), 7, name) for name in ("CA", "CB", "SG")), 1, 104, 180) - sulphur
    outward[1] = 0
    on_axis = sulphur + 1.02 * outward / sum(outward**2) ** 0.5
    model = helix(crystal((60, 27, 60, 90, 90, 90), "P 1 2 1"), centre=(15, 13, 16) - on_axis * [1, 0, 1])
    diffract(gp, model, 4)
    done = refine(gp, model, cycles=0, hydrogens="riding")
    for name in FILES:
        assert links_in(done.directory / name) == [("Disulf", (7, "SG"), (7, "SG"), True)]
    assert "2555  2.04" in (done.directory / "refined.pdb").read_text()


def test_a_plain_chain_gets_no_link(gp):
    model = helix()
    for residue, number in zip(model[0]["A"], [*range(1, 8), *range(30, 39)], strict=True):
        residue.seqid = gemmi.SeqId(number, " ")
    diffract(gp, model, 3)
    done = refine(gp, model, cycles=0)
    assert not any(links_in(done.directory / name) for name in FILES)
