gradpipe: 1
description: >-
  A whole tomography step on random data: project, mean squared error, TV, backward, Adam and the clamp.
  The gradient is checked against the float64 kernels.

params:
  side: 512
  views: 180
  checked: true

variables:
  volume: {init: "uniform(size=[side, side, side])", min: 0}

blocks:
  objective:
    args: [x]
    result: mean((project(x, angles) - measured)^2) + 0.1 * tv(x)

graph:
  angles: linspace(0, pi, views, endpoint=false)
  measured: uniform(0, side, [views, side, side])
  loss: objective(volume)
  wide: astype(volume, 'float64')

stages:
  - {name: timed, minimize: loss, optimizer: adam, steps: 50}

outputs:
  error:
    when: checked
    value: relative_error(grad(loss, volume), grad(objective(wide), wide))
