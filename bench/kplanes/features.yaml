gradpipe: 1
description: K-Planes features along parallel rays, and their gradients, which are checked against the float64 kernels.

params:
  turns: 4
  channels: 8

variables:
  points:
    init: reshape(concatenate([uniform(-1, 1, [8192, 1, 2]) * ones([200, 1]), linspace(-1, 1, 200)[:, None] * ones([8192, 1, 1])], axis=2), [-1, 3])
  rotations: {init: "quaternion(normal(size=[turns, 4]))"}
  planes: {init: "uniform(0.1, 0.5, [3 * turns, 200, 200, channels])"}

blocks:
  objective:
    args: [of_planes]
    result: sum(kplanes(points, rotations, of_planes) * cotangent)

graph:
  cotangent: normal(size=[8192 * 200, turns * channels])
  features: kplanes(points, rotations, planes)
  wide: astype(planes, 'float64')

stages:
  - {name: timed, minimize: sum(features * cotangent), optimizer: sgd, options: {lr: 0}, steps: 20}

outputs:
  error: relative_error(grad(objective(planes), planes), grad(objective(wide), wide))
