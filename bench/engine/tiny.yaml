gradpipe: 1
description: A problem with five small variables, whose step costs only what the engine itself does.

params:
  iterations: 5000

variables:
  a: {init: 0, shape: [10]}
  b: {init: 0, shape: [20]}
  c: {init: 0, shape: [3, 4]}
  d: {init: 0, shape: [100]}
  e: {init: 0, shape: [7]}

graph:
  loss: sum((a - 1)^2) + sum((b - 2)^2) + sum((c + 1)^2) + sum((d - 0.5)^2) + sum((e + 2)^2)

stages:
  - name: timed
    minimize: loss
    optimizer: adam
    options:
      lr: 0.05 * cosine_decay(step, steps)
    steps: iterations

outputs:
  error: sqrt(loss / 155)  # relative to the start
