gradpipe: 1
description: >-
  A whole tomography step on random data: project, mean squared error, TV, backward, Adam and the clamp.
  The gradient is checked against the float64 kernels.

params:
  side: 512
  rows: {type: int, default: null, help: as many as the side by default}
  views: 180
  projector: auto
  checked: true
  repeats: 50

variables:
  volume: {init: "uniform(size=[depth, side, side])", min: 0}

blocks:
  objective:
    args: [x]
    graph:
      seen: project_fourier(x, angles) if prefers_fourier(views, side, projector) else project(x, angles)
    result: mean((seen - measured)^2) + 0.1 * tv(x)

graph:
  depth: side if rows == null else rows
  angles: linspace(0, pi, views, endpoint=false)
  measured: uniform(0, side, [views, depth, side])
  loss: objective(volume)
  wide: astype(volume, 'float64')

stages:
  - {name: timed, minimize: loss, optimizer: adam, steps: repeats}

outputs:
  error:
    when: checked
    value: relative_error(grad(loss, volume), grad(objective(wide), wide))
