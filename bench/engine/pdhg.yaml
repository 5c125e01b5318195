gradpipe: 1
description: Isotropic total-variation denoising by PDHG, as an assign stage.

params:
  side: 512
  weight: 0.1

variables:
  x: {init: seen}
  ahead: {init: seen}
  q: {init: 0 * differences(seen)}

graph:
  seen: normal(size=[side, side, side])
  tau: 1 / sqrt(12)
  q0: q + tau * differences(ahead)
  q1: q0 / maximum(norm(q0, axis=0) / weight, 1)
  x1: (x - tau * vjp(differences(x), x, q1) + tau * seen) / (1 + tau)

stages:
  - {name: timed, assign: {x: x1, ahead: 2 * x1 - x, q: q1}, steps: 100}

outputs:
  error: relative_error(x + vjp(differences(x), x, q), seen)  # 0 at the saddle point
