gradpipe: 1
description: Refine a crystal structure by maximum likelihood, and write the model and its map coefficients.

include: [xtal_rfactors, model/restraints, model/outliers, crystal/likelihood, crystal/displacements,
  crystal/rigid_bodies, crystal/maps]

params:
  data:
    type: path
    default: null
    help: the merged reflections, as an MTZ or structure-factor mmCIF file. Required, unless your recipe simulates them
  hydrogens: riding
  cycles:
    type: int
    default: null
    min: 0
    help: the number of refinement cycles; by default they run until R-work settles, for at most 20
  iterations: {default: 30, min: 0, help: the number of L-BFGS steps in each cycle}
  geometry_weight:
    default: 0.4
    min: 0
    help: the weight of the geometry restraints; larger keeps bonds and angles closer to their ideals
  rigid_bodies: {default: true, help: "first move each chain as a rigid body, if that improves the fit"}
  free_fraction:
    default: 0.05
    min: 0
    max: 0.4
    help: the fraction of the reflections to set aside for R-free, if the data have no free flags

variables:
  xyz: {init: first_xyz}
  earlier_r: {init: 1}
  latest_r: {init: 1}

graph:
  first_xyz: crystal.xyz
  on_elements: sum(special.projection[:, :, :3] * xyz[:, None], axis=2) + special.projection[:, :, 3]
  model_xyz: where(special.order[:, None] > 1, on_elements, xyz) if max(special.order) > 1 else xyz

  near:
    op: contacts
    xyz: at_start(sites.xyz)
    element: sites.element
    bond: sites.bond
    symops: crystal.symops
    conformer: at_own_sites(atoms.conformer)
    occ: at_own_sites(atoms.occ) * share * models
    mate_bond: riders.place[atoms.mate_bond] if rides else atoms.mate_bond
    offsets: sites.offsets
    cell: crystal.cell
    hydrogens: true
    links: true
  # A contact with a negative ideal is a bond to a symmetry copy.
  mate_bonds: at_own_sites(arange(size(atoms.b)))[near.contact[near.contact_param[:, 0] < 0]]
  loss: likelihood + (geometry_weight * geometry + likeness + b_weight * displacements) / models

  method: >-
    'X-RAY DIFFRACTION' if beam == 'xray' else 'NEUTRON DIFFRACTION' if beam == 'neutron'
    else 'ELECTRON CRYSTALLOGRAPHY'

  cycle_count: >-
    require(20 if cycles == null else cycles, mtz != null, 'param data needs a value: --set data=...')
  # R-work may rise at first, where another program had fitted it more closely.
  fall: at_start(earlier_r - latest_r)
  has_settled: assume(fall < 3e-4 and fall > -2e-3, true) if cycles == null else false

stages:
  - name: bodies
    when: has_rigid_rows(6)
    minimize: rigid_misfit(rigid.xyz, 6)
    variables: [moves]
    optimizer: lbfgs
    steps: 15
  - name: finer_bodies
    when: has_rigid_rows(3.5)
    minimize: rigid_misfit(rigid.xyz, 3.5)
    variables: [moves]
    optimizer: lbfgs
    steps: 15
  - when: rigid.helps if has_rigid_rows(3.5) else false
    repeat: 1
    stages:
      - assign: {xyz: rigid.placed}
      - assign: {scaling: first_scale / scale_units}
  - {when: cycle_count > 0, assign: &overall {log_b: overall.log_b, scaling: overall.scaling, earlier_r: latest_r}}
  - &scale
    name: first_scale
    minimize: scale_misfit
    variables: [scaling]
    optimizer: lbfgs
    options: &settling {tolerance_change: 1.0e-6}
    steps: 100
    assign: {latest_r: r.r_work}
  - &errors
    name: first_errors
    minimize: error_misfit
    variables: [log_alpha, log_beta]
    optimizer: lbfgs
    options: *settling
    steps: 50
  - repeat: cycle_count
    until: has_settled
    stages:
      - name: atoms
        minimize: loss
        variables: {xyz: {}, log_b: {}, stretch: {when: anisotropic}, log_share: {when: occupancies}}
        optimizer: lbfgs
        steps: iterations
        log: [r.r_work, r.r_free]
      - assign: *overall
      - {<<: *scale, name: scale}
      - {<<: *errors, name: errors}

outputs:
  xyz: &model
    file: refined.cif
    headings: "['x', 'y', 'z']"
    value: at_atoms(sites.xyz)
    b: at_atoms(site_b)
    u: at_atoms(site_u)
    occ: occ
    cell: crystal.cell
    symops: crystal.symops
    like: atoms
    bond: tables.bond
    mate_bond: mate_bonds
    resolution: "[resolution, max(info.d)]"
    counts: "[sum(work), sum(free)]"
    r_work: r.r_work
    r_free: r.r_free
    rms_bonds: rms_bonds
    rms_angles: rms_angles
    twin_laws: twin.laws[twin.kept] if is_twinned else null
    twin_fractions: twin.fractions[twin.kept] if is_twinned else null
    method: method
    details: "'Hydrogens have been added in the riding positions' if rides else ''"
  xyz_as_pdb: {<<: *model, file: refined.pdb, when: atoms.fits_pdb, show: none}
  b: at_atoms(at_sites(b_eq))
  u: {value: at_atoms(site_u), when: any_u}
  occ: occ
  f_model: friedel_mean(f_model)
  coefficients:
    value: coefficients
    file: refined.mtz
    like: mtz
    law: indexing
    new_free: listed_free if draws_free else null
    keep_calculated: false
    hkl: merged_hkl
    cell: crystal.cell
    symops: crystal.symops
    labels: coefficient_labels
    show: none
