gradpipe: 1
description: Refine a model against a cryo-EM map or its half maps, under restraints; it can be docked first.

include: [fit_map, model/hydrogens, model/restraints, model/outliers, map/region, map/shells]

params:
  map: {type: path, default: null, help: "the map, as an MRC or CCP4 file. Required, unless `half_maps` is set"}
  model: {type: path, help: "the atomic model, as a PDB or mmCIF file"}
  search: {default: false, help: "dock the model first, as fit_map does; otherwise it must already lie in the map"}
  search_resolution:
    default: 6.0
    min: 0.1
    help: for docking, a sharper map is blurred to this resolution, in angstroms
  trim: false
  polish: true
  polished: 10
  models_out: 1
  cycles:
    default: 4
    min: 0
    help: the number of refinement cycles; each updates the mask, the weights and the contacts
  iterations: {default: 40, min: 0, help: the number of L-BFGS steps in each cycle}
  geometry_weight:
    default: 0.5
    min: 0
    help: the weight of the geometry restraints; larger keeps bonds and angles closer to their ideals
  b_weight: {default: 4.0, min: 0, help: the weight of the B restraints; larger keeps the B of nearby atoms more alike}

inputs:
  map_file: {file: "${map}"}
  atoms: {file: "${model}", chains: chains, keep_hydrogens: hydrogens != 'none', tls: false}

variables:
  xyz: {init: atoms.xyz}
  start: {init: atoms.xyz}
  bend: {init: 0, shape: "astype([3, 1, 1, 1] + [0, 1, 1, 1] * ceil(max(norm(centred, axis=1)) / 6), 'int64')"}
  log_b: {init: 0, shape: shape(atoms.b), min: -1, max: 1}
  log_overall_b: {init: log(5 * resolution^2), min: 0, max: log(3000)}
  validation: {init: 0, shape: "[2, shell_count]"}

graph:
  header: halves.first if has_halves else map_file
  density.spacing: header.spacing
  density.origin: header.origin
  density.data: >-
    map_file.data if not has_halves else halves.mean if map == null
    else note(halves.mean, "the half maps' mean takes the place of the map")

  # model_template's Gaussians have the deviation d / (pi sqrt(2)), so the map gets the blur that it lacks of that.
  searched_resolution: maximum(resolution, search_resolution)
  softening: exp(-(searched_resolution^2 - resolution^2) * square_frequency(shape(density.data)))
  searched_map: irfft(rfft(density.data) * softening, s=shape(density.data))
  docked: placed[0] if search else atoms.xyz

  jelly.resolution: >-
    assume(min(where(halves.fsc > 0.143, shell_limits, shell_limits[0])), 4) if has_halves else resolution
  beam: "'electron'"
  first_xyz: at_start(start)
  # Shifts on a coarse grid add no freedom, but let L-BFGS bend a domain in steps that stiff bonds would not allow.
  knots: (first_xyz - min(first_xyz, axis=0)) / 12
  model_xyz: >-
    xyz + stack([interpolate(bend[0], knots), interpolate(bend[1], knots), interpolate(bend[2], knots)], axis=1)
  b: exp(log_overall_b + 3 * log_b)
  near:
    op: contacts
    xyz: at_start(sites.xyz)
    element: sites.element
    bond: sites.bond
    conformer: at_own_sites(atoms.conformer)
    occ: at_own_sites(atoms.occ)
    offsets: sites.offsets
    hydrogens: true
    links: true
  meets_density: assume(at_start(agreement) * sqrt(independent) > 2 and at_start(agreement) > 0.03, true)
  restraints: geometry_weight * geometry + likeness + b_weight * b_restraints(b, pair, pair_sigma)
  # Weak restraints and no contacts let a poor model untangle itself.
  loose_restraints: geometry_weight / 10 * geometry_restraints(model_xyz, **tables) + likeness

stages:
  - name: polish
    when: polishes if search else false
    minimize: -sum(cc)
    variables: [moves]
    optimizer: lbfgs
    steps: 60
  - {name: place, when: search, assign: {xyz: docked, start: docked}}
  - &overall_b {name: overall_b, minimize: -agreement, variables: [log_overall_b], optimizer: lbfgs, steps: 4}
  - name: loose
    when: >-
      require(cycles > 0, meets_density or cycles == 0,
      'the model does not match the map where it lies; dock it with search=true')
    minimize: (half_likelihood if has_halves else likelihood) + loose_restraints
    variables: [xyz, bend]
    optimizer: lbfgs
    steps: iterations
  # A model that was out of place has been blurred to match.
  - {<<: *overall_b, name: settled_b, when: cycles > 0, steps: 6}
  # The second half map tests a model that has met only the first.
  - when: has_halves
    repeat: cycles
    stages:
      - &atoms
        name: half
        minimize: half_likelihood + restraints
        variables: [xyz, bend, log_b]
        optimizer: lbfgs
        steps: iterations
  - when: has_halves
    assign: {validation: "stack([fsc_of(halves.f_work, f_calc), fsc_of(halves.f_free, f_calc)])"}
  - repeat: (cycles + 1) // 2 if has_halves else cycles
    stages:
      - {<<: *atoms, name: atoms, minimize: likelihood + restraints, log: [agreement]}

outputs:
  cc: agreement
  fsc_average: >-
    require(fsc_average, explained_share > 0.2 or cycles == 0,
    'the refined model does not match the map. Dock it with search=true, and check the hand and the resolution')
  fsc:
    value: >-
      stack([shell_limits, model_fsc, halves.fsc, validation[0], validation[1]] if has_halves
      else [shell_limits, model_fsc], axis=1)
    show: table
    headings: "['to (Å)', 'model', 'half maps', 'work', 'free'] if has_halves else ['to (Å)', 'model']"
  xyz: &model
    file: refined.cif
    headings: "['x', 'y', 'z']"
    value: at_atoms(sites.xyz)
    b: at_atoms(at_sites(b))
    u: 0 * atoms.u
    like: atoms
    bond: tables.bond
    resolution: "[resolution, nan]"
    rms_bonds: rms_bonds
    rms_angles: rms_angles
    method: "'ELECTRON MICROSCOPY'"
    details: "'Hydrogens have been added in the riding positions' if rides else ''"
  xyz_as_pdb: {<<: *model, file: refined.pdb, when: atoms.fits_pdb, show: none}
  b: at_atoms(at_sites(b))
  score: {value: scores, when: search}
  solutions: {value: solutions, when: search, file: solutions.out, delimiter: delimiter, show: table}
  fits: null
  fits_as_cif: null
  count: null
  best_cc: null
