gradpipe: 1
description: "Part of the refining recipes: the worst bonds, angles, clashes and Ramachandran angles."

blocks:
  # `found` has a row for each of `involved`: a value, its ideal, and how bad that is.
  worst_of:
    args: [found, involved, title]
    graph:
      order: at_start(argsort(-abs(found[:, 2]))[:6])
      worst.table: found[order]
      worst.captions: atom_names(atoms, at_start(involved[order]), title=title)
    result: worst

  against_ideals:
    args: [value, param]
    result: stack([value, abs(param[:, 0]), (value - abs(param[:, 0])) / param[:, 1]], axis=1)

  # Under 1 within a coarse outline of the allowed regions: ellipses of (phi, psi) and their half axes, in degrees.
  from_allowed:
    args: [angles]
    graph:
      regions: [[-112, 140, 78, 62], [-82, -28, 52, 48], [-110, 45, 55, 65], [58, 35, 26, 55], [55, -130, 18, 28]]
      away: (angles[:, None] - regions[:, :2] + 180) % 360 - 180
    result: min(norm(away / regions[:, 2:], axis=2), axis=1)

graph:
  checked.bond: tables.bond[covalent.bonds]
  checked.angle: tables.angle[covalent.angles]
  worst.bonds: >-
    worst_of(against_ideals(distances_of(model_xyz, checked.bond), tables.bond_param[covalent.bonds]), checked.bond,
    'bond: ')
  worst.angles: >-
    worst_of(against_ideals(bond_angles(model_xyz[checked.angle]), tables.angle_param[covalent.angles]), checked.angle,
    'angle: ')

  checked.met: sites.xyz[near.contact]
  checked.copy: sum(near.contact_xform[:, :, :3] * checked.met[:, 1:], axis=2) + near.contact_xform[:, :, 3]
  checked.gaps: against_ideals(norm(checked.met[:, 0] - checked.copy, axis=1), near.contact_param)
  checked.clashes: >-
    at_start(checked.gaps[:, 2] < 0) and near.contact_param[:, 0] > 0 and min(sites.element[near.contact], axis=1) > 1
  worst.clashes: >-
    worst_of(checked.gaps[checked.clashes], at_own_sites(arange(size(atoms.b)))[near.contact[checked.clashes]],
    'clash: ')

  # Glycine may also take the mirror image, more loosely; proline's ring holds its phi.
  checked.phi_psi: >-
    stack([torsion_angles(model_xyz[parts.backbone[:, :4]]), torsion_angles(model_xyz[parts.backbone[:, 1:]])], axis=1)
  checked.plain: from_allowed(checked.phi_psi)
  checked.remoteness: >-
    where(parts.backbone_kind == 1, minimum(checked.plain, from_allowed(-checked.phi_psi)) / 1.3,
    where(parts.backbone_kind == 2, maximum(checked.plain, abs(checked.phi_psi[:, 0] + 68) / 40), checked.plain))
  worst.backbones: >-
    worst_of(concatenate([checked.phi_psi, checked.remoteness[:, None]], axis=1), parts.backbone[:, 2:3],
    'Ramachandran: ')

outputs:
  rms_bonds: rms_bonds
  rms_angles: rms_angles
  outliers:
    value: concatenate([worst.bonds.table, worst.angles.table, worst.clashes.table, worst.backbones.table])
    captions: >-
      concatenate([worst.bonds.captions, worst.angles.captions, worst.clashes.captions, worst.backbones.captions])
    headings: "['value, or phi', 'ideal, or psi', 'sigmas, or remoteness']"
    show: table
