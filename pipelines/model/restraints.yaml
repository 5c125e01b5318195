gradpipe: 1
description: "Part of the refining recipes: restraints on the geometry, to the starting model, and between copies."

params:
  jelly_weight:
    type: float
    default: null
    min: 0
    help: >-
      the weight of the jelly-body restraints to the starting model; by default it follows the resolution, and 0 turns
      them off
  ncs: {default: true, help: restrain local distances to be alike in the copies of a chain}

blocks:
  distances_of:
    args: [x, ends]
    result: sqrt(sum((x[ends[:, 0]] - x[ends[:, 1]])^2, axis=1) + 1e-12)

  # Half the sum of the squares, but levelling off at `reach`, so that true differences stay. Geman and McClure (1987).
  yielding:
    args: [z, reach]
    result: sum(z^2 / (1 + (z / reach)^2)) / 2

  # Of the atoms other than hydrogen, those near each other in one body that share no bond or angle.
  local_pairs:
    args: [x]
    graph:
      close: close_pairs(x, offsets=atoms.offsets, radius=4.2)
      ends: close.pair
      apart: close.distance > 2.6 and min(atoms.element[ends], axis=1) > 1
    result: ends[apart and parts.body[ends[:, 0]] == parts.body[ends[:, 1]] and not are_rivals(ends)]

  are_rivals:
    args: [ends]
    result: min(atoms.conformer[ends], axis=1) > 0 and atoms.conformer[ends[:, 0]] != atoms.conformer[ends[:, 1]]

graph:
  # The recipe gives `near`, the contacts of the sites, and `first_xyz` and `resolution`.
  parts: subunits(atoms)
  geometry: geometry_restraints(model_xyz, **tables).loss + geometry_restraints(sites.xyz, **near).loss

  covalent.bonds: min(atoms.element[tables.bond], axis=1) > 1 and tables.bond_param[:, 1] < 0.045
  covalent.angles: min(atoms.element[tables.angle], axis=1) > 1
  rms_bonds: rms_bond_error(model_xyz, tables.bond[covalent.bonds], tables.bond_param[covalent.bonds])
  rms_angles: rms_angle_error(model_xyz, tables.angle[covalent.angles], tables.angle_param[covalent.angles])

  # A starting model's distances are no better than its bonds.
  jelly.resolution: resolution
  jelly.weight: clip(jelly.resolution - 2.3, 0, 2) if jelly_weight == null else jelly_weight
  jelly.pairs: local_pairs(first_xyz)
  jelly.sigma: 0.1 + 4 * rms_bond_error(first_xyz, tables.bond[covalent.bonds], tables.bond_param[covalent.bonds])
  jelly.changes: distances_of(model_xyz, jelly.pairs) - distances_of(first_xyz, jelly.pairs)
  jelly.loss: jelly.weight * yielding(jelly.changes / jelly.sigma, 6) if jelly.weight > 0 else 0

  # Sorted by their counterparts, the copies of a pair come in turn.
  copies.exist: max(parts.counterpart != arange(size(atoms.b))) if ncs else false
  copies.pairs: local_pairs(at_start(model_xyz))
  copies.originals: astype(parts.counterpart[copies.pairs], 'int64')
  copies.key: min(copies.originals, axis=1) * size(atoms.b) + max(copies.originals, axis=1)
  copies.order: argsort(copies.key)
  copies.follows: copies.key[copies.order[1:]] == copies.key[copies.order[:-1]]
  copies.lengths: distances_of(model_xyz, copies.pairs[copies.order])
  copies.loss: >-
    yielding((copies.lengths[1:] - copies.lengths[:-1]) * copies.follows / 0.07, 4) if copies.exist else 0

  likeness: jelly.loss + copies.loss

  neighbours: close_pairs(at_start(model_xyz), offsets=atoms.offsets)
  own_b: not are_rivals(neighbours.pair) and (min(atoms.element[neighbours.pair], axis=1) > 1 or not rides)
  pair: neighbours.pair[own_b]
  pair_sigma: 0.5 * maximum(neighbours.distance[own_b], 0.8)
