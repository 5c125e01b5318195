gradpipe: 1
description: Total-variation tomography by the primal-dual hybrid gradient method.
include: ./scene.yaml

params:
  weight: {default: 1.0, min: 1e-9, help: of the total variation}

variables:
  x: {init: 0 * truth}
  ahead: {init: x}
  p: {init: 0 * sinogram}
  q: {init: slopes(x)}
  probe: {init: normal(size=shape(x))}
  gain: {init: 1.0}

blocks:
  forward: {args: [u], result: "project(u, angles)"}
  slopes: {args: [u], result: "10 * differences(u, axes=[1, 2])"}  # 10 brings its norm near the projector's
  back: {args: [u, a, b], result: "vjp(forward(u), u, a) + vjp(slopes(u), u, b)"}

graph:
  sinogram: forward(truth) + normal(0, 0.3, [views, 1, side])

  stretched: back(probe, forward(probe), slopes(probe))
  tau: 0.95 / sqrt(gain)
  p1: (p + tau * (forward(ahead) - sinogram)) / (1 + tau)
  q0: q + tau * slopes(ahead)
  q1: q0 / maximum(norm(q0, axis=0) * 10 / weight, 1)
  x1: relu(x - tau * back(x, p1, q1))
  objective: sum((forward(x) - sinogram)^2) / 2 + weight / 10 * sum(norm(slopes(x), axis=0))

stages:
  - {name: power, assign: {probe: stretched / norm(stretched), gain: norm(stretched)}, steps: 30}
  - name: pdhg
    assign: {x: x1, ahead: 2 * x1 - x, p: p1, q: q1}
    steps: 3000
    until: norm(x1 - x) < 1e-6 * norm(x)
    log: [objective]
    log_every: 10

outputs: {x: x, sinogram: sinogram, objective: objective, error: "relative_error(x, truth)"}
