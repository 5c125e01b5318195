gradpipe: 1
description: Score or refine an ensemble of models, whose mean structure factors meet the data.

include: xtal_refine

params:
  model: {type: path, help: "a PDB or mmCIF file with several models, or with one and `members`"}
  members: {type: int, default: null, min: 1, help: make this many copies of the only model}
  spread: {default: 0.5, min: 0, help: "how far each coordinate of a copy is moved at most, in angstroms"}
  cycles: {type: int, default: null, min: 0, help: "of refinement; 5 if there is a monomer library, and otherwise none"}

inputs:
  atoms: {file: "${model}", members: members}

graph:
  given_models: reshape(crystal.xyz, [models, -1])
  are_copies: false if members == null or models == 1 or not models_match else max(abs(given_models - given_models[0])) == 0
  nudges: astype(sin(12.9898 * arange(size(crystal.xyz), dtype='float64')), 'float32')
  first_xyz: crystal.xyz + spread * reshape(nudges, [-1, 3]) if are_copies else crystal.xyz
  cycle_count: (0 if library == null else 5) if cycles == null else cycles

outputs:
  xyz: &model {value: xyz, b: b, u: u, occ: occ, cell: crystal.cell, symops: crystal.symops, like: atoms, file: ensemble.cif, show: none}
  xyz_as_pdb: {<<: *model, file: ensemble.pdb, when: atoms.fits_pdb, show: none}
  rms_bonds: {value: "rms_bond_error(xyz, tables.bond, tables.bond_param)", when: cycle_count > 0}
  rms_angles: {value: "rms_angle_error(xyz, tables.angle, tables.angle_param)", when: cycle_count > 0}
  coefficients: {value: coefficients, file: ensemble.mtz, like: mtz, hkl: hkl, cell: crystal.cell, symops: crystal.symops, labels: [FWT, DELFWT, FMODEL], show: none}
