gradpipe: 1
description: Score or refine an ensemble of models, whose mean structure factors meet the data.

include: xtal_refine

params:
  model: {type: path, help: "a PDB or mmCIF file with several models, or with one model if `members` is set"}
  members: {type: int, default: null, min: 1, help: make an ensemble of this many copies of a single model}
  spread:
    default: 0.5
    min: 0
    help: the largest shift that is given to each coordinate of such a copy, in angstroms
  cycles:
    type: int
    default: null
    min: 0
    help: the number of refinement cycles; by default 5 if there is a monomer library, and otherwise 0
  hydrogens:
    default: auto
    choices: [auto, riding, input, none]
    help: >-
      riding adds missing hydrogens, input keeps only the model's, and none drops all; auto is riding when refining, and
      otherwise input

inputs:
  atoms: {file: "${model}", members: members, keep_hydrogens: hydrogens != 'none', tls: tls}

graph:
  given_models: reshape(crystal.xyz, [models, -1])
  are_copies: >-
    false if members == null or models == 1 or not models_match else max(abs(given_models - given_models[0])) == 0
  nudges: astype(sin(12.9898 * arange(size(crystal.xyz), dtype='float64')), 'float32')
  first_xyz: crystal.xyz + spread * reshape(nudges, [-1, 3]) if are_copies else crystal.xyz
  cycle_count: >-
    require((0 if library == null else 5) if cycles == null
    else cycles, mtz != null, 'param data needs a value: --set data=...')
  has_settled: false
  rides: >-
    (cycle_count > 0 if hydrogens == 'auto' else hydrogens == 'riding')
    and not (beam == 'neutron' and min(atoms.element) == 1)
  draws_free: cycle_count > 0 and free_fraction > 0 and not max(mtz.free != 0 and isfinite(mtz.f))

outputs:
  xyz: &model
    file: ensemble.cif
    show: none
    value: at_atoms(sites.xyz)
    b: at_atoms(site_b)
    u: at_atoms(site_u)
    occ: occ
    cell: crystal.cell
    symops: crystal.symops
    like: atoms
    bond: tables.bond if cycle_count > 0 else null
    mate_bond: mate_bonds if cycle_count > 0 else null
    resolution: "[resolution, max(info.d)]"
    counts: "[sum(work), sum(free)]"
    r_work: r.r_work
    r_free: r.r_free
    rms_bonds: rms_bonds if cycle_count > 0 else null
    rms_angles: rms_angles if cycle_count > 0 else null
    twin_laws: twin.laws[twin.kept] if is_twinned else null
    twin_fractions: twin.fractions[twin.kept] if is_twinned else null
    method: method
    details: "'Hydrogens have been added in the riding positions' if rides else ''"
  xyz_as_pdb: {<<: *model, file: ensemble.pdb, when: atoms.fits_pdb}
  rms_bonds: {value: rms_bonds, when: cycle_count > 0}
  rms_angles: {value: rms_angles, when: cycle_count > 0}
  outliers: null
  coefficients:
    value: coefficients
    file: ensemble.mtz
    like: mtz
    law: indexing
    new_free: listed_free if draws_free else null
    keep_calculated: false
    hkl: merged_hkl
    cell: crystal.cell
    symops: crystal.symops
    labels: coefficient_labels
    show: none
