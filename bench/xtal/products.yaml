gradpipe: 1
description: >-
  The gradient of step.yaml's loss, or its Hessian's product with a direction in all the atoms' parameters. The product
  is checked against that of the direct sum in float64.

include: ./step.yaml

params:
  derivative: {default: hvp, choices: [gradient, hvp]}
  anisotropy: {default: 0.0, help: "of the elements of U, in square angstroms; at 0 the atoms have none"}

variables:
  # Each atom's changes of xyz, B, occupancy and U.
  change: {init: "zeros([size(b), 11])"}

blocks:
  by_both:
    args: [change, hkl]
    graph:
      moved.xyz: start.xyz + change[:, :3]
      moved.b: start.b + change[:, 3]
      moved.occ: start.occ + change[:, 4]
      u: start.u + change[:, 5:] if anisotropy > 0 else null
      density: splat(moved.xyz, moved.b, u, moved.occ, **ff, cell=cell, grid=grid, blur=blur, cutoff=cutoff)
      wide: astype(moved.xyz, 'float64')
      loss.grid: misfit(structure_factors(density, hkl=hkl, symops=atoms.symops, cell=cell, blur=blur))
      loss.exact: misfit(direct_sum(wide, moved.b, u, moved.occ, **ff, hkl=hkl, symops=atoms.symops, cell=cell))
    result: loss
  derivative_of:
    args: [y]
    result: grad(y, change) if derivative == 'gradient' else jvp(grad(y, change), change, direction)

graph:
  start.xyz: at_start(xyz)
  start.b: at_start(b)
  start.occ: at_start(occ)
  start.u: anisotropy * uniform(-1, 1, [size(b), 6])
  direction: normal(size=shape(change)) * [0.1, 0.1, 0.1, 1, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01]
  timed: derivative_of(by_both(change, hkl).grid)
  sampled_losses: by_both(change, some)

stages:
  - name: timed
    minimize: sum(change * detach(timed))
    variables: [change]
    optimizer: sgd
    options: {lr: 1.0e-15}
    steps: repeats

outputs:
  error:
    when: checked
    value: relative_error(derivative_of(sampled_losses.grid), derivative_of(sampled_losses.exact))
  xyz_error: null
  b_error: null
  occ_error: null
