gradpipe: 1
description: Refine a model against a cryo-EM map in real space, under restraints; it can be docked first.

include: fit_map

params:
  model: {type: path, help: a PDB or mmCIF file}
  monomers:
    type: path
    default: null
    env: CLIBD_MON
    help: the folder of the CCP4 monomer library. Without it the model is restrained to its starting geometry
  ligands: {type: path, default: null, help: a restraint dictionary for what the library lacks}
  search: {default: false, help: "dock the model first, as fit_map does; otherwise it must lie in the map already"}
  search_resolution: {default: 6.0, min: 0.1, help: a finer map is blurred to this for docking}
  trim: false
  polish: true
  polished: 10
  models_out: 1
  cycles: {default: 4, min: 0, help: each renews the mask and the contacts}
  iterations: {default: 40, min: 0, help: of L-BFGS in each cycle}
  geometry_weight: {default: 0.5, min: 0, help: larger keeps bonds and angles closer to their ideals}
  b_weight: {default: 4.0, min: 0, help: larger keeps the B of neighbours more alike}

inputs:
  library: {file: "${monomers}"}
  dictionary: {file: "${ligands}"}

variables:
  xyz: {init: atoms.xyz}
  log_b: {init: 0, shape: shape(atoms.b), min: -1, max: 1}
  log_overall_b: {init: log(5 * resolution^2), min: 0, max: log(3000)}

blocks:
  # Of each element of a volume's half spectrum, in inverse square angstroms.
  square_frequency:
    args: [n]
    result: (fftfreq(n[0])[:, None, None]^2 + fftfreq(n[1])[:, None]^2 + rfftfreq(n[2])^2) / density.spacing^2

  deviation:
    args: [x]
    result: region * (x - sum(region * x) / sum(region))

graph:
  # model_template's Gaussians have the deviation d / (pi sqrt(2)), so the map gets the blur that it lacks of that.
  searched_resolution: maximum(resolution, search_resolution)
  softening: exp(-(searched_resolution^2 - resolution^2) * square_frequency(shape(density.data)))
  searched_map: irfft(rfft(density.data) * softening, s=shape(density.data))

  # The part of the map about the model, as (x, y, z). Its size is fixed before the cycles, and it may pass the edge.
  docked: placed[0] if search else atoms.xyz
  margin: 3 * resolution + 4
  corner: astype(floor((at_start(min(docked, axis=0)) - margin - density.origin) / density.spacing), 'int64')
  extent: at_start(max(docked, axis=0) - min(docked, axis=0)) + 2 * margin
  lengths: fft_grid(concatenate([extent, [90, 90, 90]]), density.spacing[0])
  box: concatenate([lengths * astype(density.spacing, 'float64'), [90, 90, 90]])
  whole: flip(shape(density.data))
  x: corner[0] + arange(lengths[0])
  y: corner[1] + arange(lengths[1])[:, None]
  z: corner[2] + arange(lengths[2])[:, None, None]
  in_map: x >= 0 and x < whole[0] and y >= 0 and y < whole[1] and z >= 0 and z < whole[2]
  cut: in_map * take(density.data, (z % whole[2] * whole[1] + y % whole[1]) * whole[0] + x % whole[0])
  in_box: xyz - (density.origin + corner * density.spacing)

  # Both sides are cut off at the resolution, and compared near the atoms.
  s2: square_frequency(flip(lengths))
  passed_band: s2 <= 1 / resolution^2
  observed: irfft(rfft(require(cut, isfinite(cut), 'the map has {} voxel(s) that are NaN or infinite')) * passed_band, s=flip(lengths))
  b: exp(log_overall_b + 3 * log_b)
  blur: maximum(0, minimum(50 * density.spacing[0]^2, 12 * resolution^2) - at_start(min(b)))
  drawn: splat(in_box, b, occ=atoms.occ, **form_factors(atoms.element, radiation='electron'), cell=box, grid=lengths, blur=blur)
  calculated: irfft(rfft(transpose(drawn)) * where(passed_band, exp(blur * s2 / 4), 0), s=flip(lengths))
  reach: full(shape(atoms.b), clip(resolution, 2.5, 15))
  solvent: solvent_mask(at_start(in_box), reach, [[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]], cell=box, grid=lengths, r_probe=0, r_shrink=0)
  around: transpose(1 - solvent)
  region: require(around * in_map, sum(around * in_map) > sum(around) / 2, 'the model lies outside the map; dock it with search=true')
  signal: require(norm(deviation(observed)), norm(deviation(observed)) > 0, 'the map is empty where the model lies')
  agreement: sum(deviation(observed) * deviation(calculated)) / (signal * norm(deviation(calculated)))

  # The likelihood of Gaussian errors of unknown size, with as many independent numbers as the region holds.
  independent: sum(region) * 4 * pi / 3 * (density.spacing[0] / resolution)^3
  likelihood: independent / 2 * log(1.001 - agreement * abs(agreement))

  tables: restraint_tables(atoms, library, dictionary)
  near: contacts(at_start(xyz), atoms.element, tables.bond, conformer=atoms.conformer, occ=atoms.occ, offsets=atoms.offsets)
  neighbours: close_pairs(at_start(xyz), offsets=atoms.offsets)
  displacements: b_restraints(b, neighbours.pair, 0.5 * maximum(neighbours.distance, 0.8))
  loss: likelihood + geometry_weight * geometry_restraints(xyz, **tables, **near) + b_weight * displacements
  # Weak restraints and no contacts let a poor model untangle itself.
  loose_loss: likelihood + geometry_weight / 10 * geometry_restraints(xyz, **tables)

stages:
  - {name: polish, when: polishes if search else false, minimize: -sum(cc), variables: [moves], optimizer: lbfgs, steps: 60}
  - {name: place, when: search, assign: {xyz: docked}}
  - {name: overall_b, minimize: -agreement, variables: [log_overall_b], optimizer: lbfgs, steps: 4}
  - {name: loose, when: cycles > 0, minimize: loose_loss, variables: [xyz], optimizer: lbfgs, steps: iterations}
  - repeat: cycles
    stages:
      - {name: atoms, minimize: loss, variables: [xyz, log_b], optimizer: lbfgs, steps: iterations, log: [agreement]}

outputs:
  cc: agreement
  rms_bonds: rms_bond_error(xyz, tables.bond, tables.bond_param)
  rms_angles: rms_angle_error(xyz, tables.angle, tables.angle_param)
  xyz: &model {value: xyz, b: b, u: 0 * atoms.u, like: atoms, file: refined.cif, headings: "['x', 'y', 'z']"}
  xyz_as_pdb: {<<: *model, file: refined.pdb, when: atoms.fits_pdb, show: none}
  b: b
  score: {value: best.score, when: search}
  solutions: {value: solutions, when: search, file: solutions.out, delimiter: delimiter, show: table}
  fits: null
  fits_as_cif: null
  count: null
  best_cc: null
