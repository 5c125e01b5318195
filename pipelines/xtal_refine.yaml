gradpipe: 1
description: Refine a crystal structure by maximum likelihood, and write the model and its map coefficients.

include: xtal_rfactors

params:
  data: {type: path, help: an MTZ or structure-factor mmCIF file}
  monomers:
    type: path
    default: null
    env: CLIBD_MON
    help: the folder of the CCP4 monomer library. Without it the model is restrained to its starting geometry
  ligands: {type: path, default: null, help: a restraint dictionary for what the library lacks}
  cycles: {default: 5, min: 0, help: "each renews the mask, the scale, the error model and the contacts"}
  iterations: {default: 30, min: 0, help: of L-BFGS in each cycle}
  geometry_weight: {default: 0.25, min: 0, help: larger keeps bonds and angles closer to their ideals}
  b_weight: {default: 1.0, min: 0, help: larger keeps the B of neighbours more alike}
  anisotropic: {default: false, help: "refine U for all but hydrogen; otherwise an atom that has one keeps its shape"}
  occupancies: {default: false, help: refine the partial occupancies}
  maps: {default: false, help: also write the two maps of a whole cell as CCP4 files}

inputs:
  library: {file: "${monomers}"}
  dictionary: {file: "${ligands}"}

variables:
  xyz: {init: first_xyz}
  log_b: {init: "log(clip(first_b_eq, 1, 500)) / 3", min: 0, max: log(500) / 3}
  stretch: {init: first_stretch}
  log_share: {init: 0, shape: shape(group_occ), min: -5, max: 5}
  log_alpha: {init: 0, shape: [shells], min: -5, max: 1}
  log_beta: {init: -2, shape: [shells], min: -12, max: 3}

graph:
  first_xyz: crystal.xyz

  # Displacements. An atom's U is its equivalent B times a shape of unit mean, stretch^2, which is never negative.
  first_b_eq: atoms.b + 8 * pi^2 * mean(atoms.u[:, :3], axis=1)
  given_u: max(abs(atoms.u), axis=1) > 0
  has_u: given_u or (anisotropic and atoms.element > 1)
  given: eigh(atoms.u[:, tensor_places] * 8 * pi^2 / maximum(first_b_eq, 1)[:, None, None])
  given_widths: sqrt(where(given_u[:, None], maximum(given.eigenvalues, 0.05), 1))
  first_stretch: sum(given.eigenvectors[:, rows] * given.eigenvectors[:, columns] * given_widths[:, None], axis=2)
  rows: [0, 1, 2, 0, 0, 1]
  columns: [0, 1, 2, 1, 2, 2]
  stretched: sum(stretch[:, tensor_places[rows]] * stretch[:, tensor_places[columns]], axis=2)
  u_shape: stretched / mean(stretched[:, :3], axis=1, keepdims=true)
  b_eq: exp(3 * log_b)
  b: where(has_u, 0, b_eq)
  u: where(has_u[:, None], b_eq[:, None] * u_shape / (8 * pi^2), 0) if sum(has_u) > 0 else atoms.u

  # Occupancies. The atoms of one conformer of one residue move together, and its alternatives keep their sum.
  codes: arange(256)[max(atoms.conformer[:, None] == arange(256), axis=0)]
  group: atoms.residue * size(codes) + searchsorted(codes, atoms.conformer)
  groups: reshape(arange((max(atoms.residue) + 1) * size(codes)), [-1, size(codes)])
  leader: argsort(group)[minimum(searchsorted(sort(group), groups), size(group) - 1)]
  group_occ: where(group[leader] == groups and codes > 0, atoms.occ[leader], 0)
  competes: (sum(group_occ > 0, axis=1) > 1)[atoms.residue] and atoms.conformer > 0
  kept_sum: sum(group_occ, axis=1) / maximum(sum(group_occ * exp(log_share), axis=1), 1.0e-6)
  own_share: exp(reshape(log_share, [-1])[group])
  alone: where(atoms.occ > 0 and atoms.occ < 1, clip(atoms.occ, 1.0e-6, 1)^(1 / own_share), atoms.occ)
  occ: where(competes, atoms.occ * own_share * kept_sum[atoms.residue], alone) if occupancies else atoms.occ

  # The error model, in shells of equal counts. It is fitted to the free set, unless that is too small.
  tested: free if sum(free) >= 50 else isfinite(f_obs)
  shells: clip(sum(tested) // 50, 1, 8)
  shell: searchsorted(sort(s2[tested])[arange(1, shells) * sum(tested) // shells], s2)
  falloff: exp(s2 * slope(log(maximum(f_obs, 1.0e-3 * mean(f_obs))^2 / info.epsilon), s2))
  alpha: exp(log_alpha)[shell]
  beta: mean(f_obs^2 / falloff) * falloff * exp(log_beta)[shell]
  sigma: mtz.sigma[used]
  error_misfit: amplitude_ml(f_model, f_obs, tested, sigma, alpha, beta, info.epsilon, info.centric) / sum(tested)
  likelihood: amplitude_ml(f_model, f_obs, work, sigma, alpha, beta, info.epsilon, info.centric)

  # Restraints.
  tables: restraint_tables(atoms, library, dictionary)
  near:
    op: contacts
    xyz: at_start(xyz)
    element: atoms.element
    bond: tables.bond
    symops: crystal.symops
    conformer: atoms.conformer
    occ: atoms.occ * share * models
    mate_bond: atoms.mate_bond
    offsets: atoms.offsets
    cell: crystal.cell
  geometry: geometry_restraints(xyz, **tables, **near).loss
  neighbours: close_pairs(at_start(xyz), offsets=atoms.offsets)
  ends: neighbours.pair
  rivals: min(atoms.conformer[ends], axis=1) > 0 and atoms.conformer[ends[:, 0]] != atoms.conformer[ends[:, 1]]
  pair: ends[not rivals]
  pair_sigma: 0.5 * maximum(neighbours.distance[not rivals], 0.8)
  both_have_u: has_u[pair[:, 0]] and has_u[pair[:, 1]]
  shape_steps: (u_shape[pair[:, 0]] - u_shape[pair[:, 1]]) * (both_have_u / pair_sigma)[:, None]
  shape_restraints: sum(shape_steps^2) + 4 * sum((u_shape - [1, 1, 1, 0, 0, 0])^2)
  displacements: b_restraints(b_eq, pair, pair_sigma) + (shape_restraints if anisotropic else 0)
  loss: likelihood + (geometry_weight * geometry + b_weight * displacements) / models

  # Map coefficients, with the figure of merit m.
  agreement: f_obs * alpha * abs(f_model) / (info.epsilon * beta + (2 - info.centric) * sigma^2)
  m_fo: where(info.centric != 0, tanh(agreement), bessel_ratio(2 * agreement)) * f_obs * expi(angle(f_model))
  coefficients: stack([2 * m_fo - alpha * f_model, m_fo - alpha * f_model, f_model], axis=1)
  cycle_count: cycles

blocks:
  map_of:
    args: [column]
    graph:
      map_grid: fft_grid(crystal.cell, resolution / 3, symops=crystal.symops)
    result: transpose(fourier_map(coefficients[:, column], hkl, crystal.symops, cell=crystal.cell, grid=map_grid))

stages:
  - repeat: cycle_count
    stages:
      - {name: scale, minimize: scale_misfit, variables: [scaling], optimizer: lbfgs, steps: 100}
      - {name: errors, minimize: error_misfit, variables: [log_alpha, log_beta], optimizer: lbfgs, steps: 50}
      - name: atoms
        minimize: loss
        variables: {xyz: {}, log_b: {}, stretch: {when: anisotropic}, log_share: {when: occupancies}}
        optimizer: lbfgs
        steps: iterations
        log: [r.r_work, r.r_free]
  - {name: last_scale, minimize: scale_misfit, variables: [scaling], optimizer: lbfgs, steps: 100}
  - {name: last_errors, minimize: error_misfit, variables: [log_alpha, log_beta], optimizer: lbfgs, steps: 50}

outputs:
  rms_bonds: rms_bond_error(xyz, tables.bond, tables.bond_param)
  rms_angles: rms_angle_error(xyz, tables.angle, tables.angle_param)
  xyz: &model {value: xyz, b: b, u: u, occ: occ, cell: crystal.cell, symops: crystal.symops, like: atoms, file: refined.cif, headings: "['x', 'y', 'z']"}
  xyz_as_pdb: {<<: *model, file: refined.pdb, when: atoms.fits_pdb, show: none}
  b: b_eq
  u: {value: u, when: sum(has_u) > 0}
  occ: occ
  f_model: f_model
  coefficients:
    value: coefficients
    file: refined.mtz
    like: mtz
    hkl: hkl
    cell: crystal.cell
    symops: crystal.symops
    labels: [FWT, DELFWT, FMODEL]
    show: none
  map: {value: map_of(0), when: maps, file: 2mFo-DFc.ccp4, cell: crystal.cell}
  difference_map: {value: map_of(1), when: maps, file: mFo-DFc.ccp4, cell: crystal.cell}
