gradpipe: 1
description: "Part of xtal_refine: the atoms' displacements and occupancies, as variables."

params:
  b_weight: {default: 1.0, min: 0, help: the weight of the B restraints; larger keeps the B of nearby atoms more alike}
  anisotropic:
    default: false
    help: refine anisotropic B for all atoms but hydrogen; otherwise an anisotropic atom changes only in size
  occupancies: {default: false, help: refine the occupancies of partly occupied atoms}

variables:
  log_b: {init: "log(clip(first_b_eq, 1, 500)) / 3", min: 0, max: log(500) / 3}
  stretch: {init: first_stretch}
  log_share: {init: 0, shape: shape(group_occ), min: -5, max: 5}

graph:
  # Displacements. An atom's U is its equivalent B times a shape of unit mean, stretch^2, which is never negative.
  first_b_eq: given_b_eq
  given_u: max(abs(atoms.u), axis=1) > 0
  has_u: given_u or (anisotropic and atoms.element > 1)
  any_u: sum(has_u) > 0
  given: eigh(atoms.u[:, tensor_places] * 8 * pi^2 / maximum(first_b_eq, 1)[:, None, None])
  given_widths: sqrt(where(given_u[:, None], maximum(given.eigenvalues, 0.05), 1))
  first_stretch: sum(given.eigenvectors[:, rows] * given.eigenvectors[:, columns] * given_widths[:, None], axis=2)
  rows: [0, 1, 2, 0, 0, 1]
  columns: [0, 1, 2, 1, 2, 2]
  stretched: sum(stretch[:, tensor_places[rows]] * stretch[:, tensor_places[columns]], axis=2)
  u_shape: stretched / mean(stretched[:, :3], axis=1, keepdims=true)
  b_eq: exp(3 * log_b)
  b: where(has_u, 0, b_eq)
  u: where(has_u[:, None], b_eq[:, None] * u_shape / (8 * pi^2), 0) if any_u else atoms.u

  # The scale's overall B belongs in the atoms. Each takes as much of it as leaves a quarter of its own.
  overall.b: maximum(b_eq + mean(scale[1:4]), b_eq / 4)
  overall.log_b: log(overall.b) / 3
  overall.scaling: scaling + median(overall.b - b_eq) * [0, -1, -1, -1, 0, 0, 0, 0, 1] / scale_units

  # Occupancies. The atoms of one conformer of a disordered stretch move together, and its alternatives keep their sum.
  codes: arange(256)[max(atoms.conformer[:, None] == arange(256), axis=0)]
  group: parts.disorder * size(codes) + searchsorted(codes, atoms.conformer)
  groups: reshape(arange((max(parts.disorder) + 1) * size(codes)), [-1, size(codes)])
  leader: argsort(group)[minimum(searchsorted(sort(group), groups), size(group) - 1)]
  group_occ: where(group[leader] == groups and codes > 0, given_occ[leader], 0)
  competes: (sum(group_occ > 0, axis=1) > 1)[parts.disorder] and atoms.conformer > 0
  kept_sum: sum(group_occ, axis=1) / maximum(sum(group_occ * exp(log_share), axis=1), 1.0e-6)
  own_share: exp(reshape(log_share, [-1])[group])
  alone: >-
    where(given_occ > 0 and given_occ * special.order < 0.99,
    clip(given_occ * special.order, 1.0e-6, 1)^(1 / own_share) / special.order, given_occ)
  occ: where(competes, given_occ * own_share * kept_sum[parts.disorder], alone) if occupancies else given_occ

  both_have_u: has_u[pair[:, 0]] and has_u[pair[:, 1]]
  shape_steps: (u_shape[pair[:, 0]] - u_shape[pair[:, 1]]) * (both_have_u / pair_sigma)[:, None]
  shape_restraints: sum(shape_steps^2) + 4 * sum((u_shape - [1, 1, 1, 0, 0, 0])^2)
  displacements: b_restraints(b_eq, pair, pair_sigma) + (shape_restraints if anisotropic else 0)
