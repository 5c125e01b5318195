gradpipe: 1
description: K-Planes features along parallel rays, and their gradients, which are checked against the float64 kernels.

params:
  turns: 4
  channels: 8
  side: 200
  rays: 8192
  checked: true
  repeats: 20

variables:
  points:
    init: reshape(concatenate([uniform(-1, 1, [rays, 1, 2]) * ones([200, 1]), linspace(-1, 1, 200)[:, None] * ones([rays, 1, 1])], axis=2), [-1, 3])
  rotations: {init: "quaternion(normal(size=[turns, 4]))"}
  planes: {init: "uniform(0.1, 0.5, [3 * turns, side, side, channels])"}

blocks:
  objective:
    args: [of_planes]
    result: sum(kplanes(points, rotations, of_planes) * cotangent)

graph:
  cotangent: normal(size=[rays * 200, turns * channels])
  features: kplanes(points, rotations, planes)
  wide: astype(planes, 'float64')

stages:
  - {name: timed, minimize: sum(features * cotangent), optimizer: sgd, options: {lr: 0}, steps: repeats}

outputs:
  error:
    when: checked
    value: relative_error(grad(objective(planes), planes), grad(objective(wide), wide))
