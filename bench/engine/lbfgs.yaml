gradpipe: 1
description: L-BFGS on two small variables, one of them bounded, where an iteration costs only launches and waits.

params:
  length: 100
  iterations: 3000

variables:
  a: {init: 0, shape: [length]}
  b: {init: 0, shape: [length, 3], min: -1, max: 2}

graph:
  loss: sum(100 * (a[1:] - a[:-1]^2)^2 + (1 - a[:-1])^2) + sum((b - a[:, None])^2)

stages:
  - {name: timed, minimize: loss, optimizer: lbfgs, steps: iterations}

outputs:
  error: relative_error(b, ones(shape(b)))
