gradpipe: 1
description: Total-variation deblurring by the alternating direction method of multipliers.
include: ./scene.yaml

params:
  weight: {default: 0.01, min: 1e-9, help: of the total variation}
  rho: {default: 0.1, min: 1e-9, help: the penalty on the splitting}

variables:
  x: {init: seen}
  z: {init: slopes(x)}
  w: {init: 0 * z}

blocks:
  slopes: {args: [u], result: "differences(u, axes=[1, 2])"}
  back: {args: [u, a, b], result: "vjp(blur(u), u, a) + rho * vjp(slopes(u), u, b)"}
  normal_matrix: {args: [u], result: "back(u, blur(u), slopes(u))"}
  shrink: {args: [v], result: "v * relu(1 - weight / rho / norm(v, axis=0))"}

graph:
  seen: blur(truth) + normal(0, 0.03, shape(truth))

  x1: solve(normal_matrix, back(x, seen, z - w), x, steps=5, tolerance=0)
  z1: shrink(slopes(x1) + w)
  objective: sum((blur(x) - seen)^2) / 2 + weight * sum(norm(slopes(x), axis=0))

stages:
  - {name: admm, assign: {x: x1, z: z1, w: w + slopes(x1) - z1}, steps: 200, log: [objective]}

outputs: {x: x, seen: seen, objective: objective, error: "relative_error(x, truth)"}
