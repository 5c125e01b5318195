gradpipe: 1
description: >-
  The search for a GroEL subunit, on the prepared map stretched to a grid. Some voxels' scores are checked against
  lcc in float64, at the rotations that the search found there.

params:
  map: {type: path}
  model: {type: path}
  stretched: {default: [60, 60, 60], help: "(Z, Y, X)"}
  depth: {type: int, default: null, help: Z after padding}
  resolution: {type: float, default: null, help: four voxels by default}
  angle: 10.0
  repeats: 4
  for_peer: false
  checked: true

inputs:
  density: {file: "${map}"}
  atoms: {file: "${model}"}

blocks:
  worse:
    args: [so_far, voxel]
    graph:
      exact: lcc(astype(target, 'float64'), probe.template, mask, rotations[take(best.index, voxel)])
    result: maximum(so_far, abs(take(exact, voxel) - take(best.score, voxel)) / max(best.score))

graph:
  grid: map_prepare(density.data, density.spacing, density.origin, resolution=11.5)
  z: linspace(0, 59, stretched[0])[:, None, None, None]
  y: linspace(0, 59, stretched[1])[:, None, None]
  x: linspace(0, 59, stretched[2])[:, None]
  zoomed: interpolate(grid.map, x * [1, 0, 0] + y * [0, 1, 0] + z * [0, 0, 1])
  target: zoomed if depth == null else pad(zoomed, [[0, depth - stretched[0]], [0, 0], [0, 0]])
  spacing: grid.spacing[0] * 60 / min(stretched)
  probe:
    op: model_template
    coords: atoms.xyz
    weights: atoms.element
    radii: atoms.radius
    shape: shape(target)
    spacing: spacing
    resolution: 4 * spacing if resolution == null else resolution
  mask: core_weights(probe.mask)
  rotations: rotation_set(angle=angle)
  best: lcc_search(gain * target, probe.template, mask, rotations)
  ranking: argsort(-reshape(best.score, [-1]))

  problem.target: target
  problem.template: probe.template
  problem.mask: mask
  problem.rotations: rotations
  problem.score: best.score

variables:
  gain: {init: 1}

# The gain has no effect on the score, but makes each step search again.
stages:
  - {name: timed, minimize: (gain - 1)^2, optimizer: sgd, steps: repeats, log: {top: max(best.score)}}

outputs:
  error:
    when: checked
    value: fold(worse, 0, ranking[arange(4) * size(ranking) // 40])
  size: "[size(target), shape(rotations)[0]]"
  problem: {value: problem, when: for_peer, show: none}
