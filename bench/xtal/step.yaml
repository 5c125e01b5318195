gradpipe: 1
description: >-
  A whole step on structure factors: splat, the transform, a loss, the gradients of xyz, B and occupancy, and an
  update. The first member's f and gradients are checked against the direct sum in float64, on random reflections.

params:
  model: {type: path}
  copies: {default: [1, 1, 1], help: "of the cell, along a, b and c"}
  members: {type: int, default: null, help: each with a grid of its own}
  spread: 0.0
  added_b: 0.0
  d_min: 1.8
  cutoff: 3.3
  sampled: 2000
  checked: true
  repeats: 100
  for_peer: false

inputs:
  atoms: {file: "${model}"}

variables:
  xyz: {init: "unmoved + spread * reshape(nudges, shape(unmoved))"}
  b: {init: "atoms.b[source] + added_b", shape: "shape(unmoved)[:-1]"}
  occ: {init: "atoms.occ[source]", shape: "shape(unmoved)[:-1]"}

blocks:
  misfit:
    args: [f]
    result: sum((abs(f) - 100)^2)
  by_grid:
    args: [xyz, b, occ, hkl]
    graph:
      density: splat(xyz, b, occ=occ, **ff, cell=cell, grid=grid, blur=blur, cutoff=cutoff)
    result: structure_factors(density, hkl=hkl, symops=atoms.symops, cell=cell, blur=blur)
  loss_of: # for a caller that keeps the variables itself
    args: [xyz, b, occ]
    result: misfit(by_grid(xyz, b, occ, hkl))
  first:
    args: [x]
    result: at_start(x if members == null else x[0])

graph:
  cell: atoms.cell * concatenate([copies, [1, 1, 1]])
  count: arange(copies[0] * copies[1] * copies[2] * size(atoms.b))
  source: count % size(atoms.b)
  copy: count // size(atoms.b)
  lattice: stack([copy // (copies[1] * copies[2]), copy // copies[2] % copies[1], copy % copies[2]], axis=1)
  placed: atoms.xyz[source] + astype(lattice * atoms.cell[:3], 'float32')
  unmoved: placed if members == null else placed * ones([members, 1, 1])
  nudges: astype(sin(12.9898 * arange(size(unmoved), dtype='float64')), 'float32')

  ff: form_factors(atoms.element[source])
  grid: fft_grid(cell, d_min / 3)
  blur: maximum(0, 6 * d_min^2 - min(atoms.b) - added_b)
  hkl: unique_reflections(cell, atoms.symops, d_min=d_min)
  f: by_grid(xyz, b, occ, hkl)
  mean_f: f if members == null else mean(f, axis=0)
  loss: misfit(mean_f)

  some: hkl[argsort(uniform(size=shape(hkl)[:1]))[:sampled]]
  own.xyz: first(xyz)
  own.b: first(b)
  own.occ: first(occ)
  ours: by_grid(own.xyz, own.b, own.occ, some)
  exact: direct_sum(astype(own.xyz, 'float64'), own.b, occ=own.occ, **ff, hkl=some, symops=atoms.symops, cell=cell)

  problem.xyz: xyz
  problem.b: b
  problem.occ: occ
  problem.ff_a: ff.ff_a
  problem.ff_b: ff.ff_b
  problem.cell: cell
  problem.grid: grid
  problem.d_min: d_min
  problem.hkl: hkl
  problem.f: mean_f

stages:
  - {name: timed, minimize: loss, optimizer: sgd, options: {lr: 1.0e-12}, steps: repeats}

outputs:
  error: {value: "relative_error(ours, exact)", when: checked}
  xyz_error: {value: "relative_error(grad(misfit(ours), own.xyz), grad(misfit(exact), own.xyz))", when: checked}
  b_error: {value: "relative_error(grad(misfit(ours), own.b), grad(misfit(exact), own.b))", when: checked}
  occ_error: {value: "relative_error(grad(misfit(ours), own.occ), grad(misfit(exact), own.occ))", when: checked}
  problem: {value: problem, when: for_peer}
  voxels: grid[0] * grid[1] * grid[2] * (1 if members == null else members)
