gradpipe: 1
description: Simulate a noisy map of two copies of a helix, and find both.

include: fit_map

params:
  model: helix.pdb
  resolution: 3.0
  angle: 20.0
  trim: false
  laplace: false
  core_weighted: false
  polish: true
  polished: 6
  models_out: 2

graph:
  poses: quaternion([[0.3, -0.5, 0.1, 0.8], [0.9, 0.2, -0.3, 0.1]])
  truth: centred @ transpose(poses, [0, 2, 1]) + [[[9.2, 14.7, 12.4]], [[21.6, 13.1, 15.3]]]
  copies: reshape(truth, [-1, 3])
  drawn: splat(copies, full([80], 36.0), occ=ones([80]), **form_factors(concatenate([atoms.element, atoms.element]), radiation='electron'), cell=[32, 28, 27, 90, 90, 90], grid=[32, 28, 27])

  # These take the place of the file that fit_map would read.
  density.data: transpose(drawn) + normal(0, 0.02 * max(drawn), [27, 28, 32])
  density.spacing: [1.0]
  density.origin: [0, 0, 0]

  distances: min(sqrt(mean(sum((placed[:, None] - truth)^2, axis=3), axis=2)), axis=0)

outputs:
  distance: max(distances)
  passed: max(distances) < 0.3
