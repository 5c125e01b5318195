gradpipe: 1
description: Fit a linear model through outliers with Lion, an optimiser that is not shipped but written in lion.lua.

params:
  samples: {default: 2000, min: 100}
  iterations: 600

variables:
  weights: {init: 0, shape: [8]}
  offset: {init: 0}

graph:
  true_weights: linspace(-2, 2, 8)
  true_offset: 0.7
  features: normal(size=[samples, 8])
  outliers: 20 * normal(size=[samples]) * (uniform(size=[samples]) < 0.05)
  observed: features @ true_weights + true_offset + normal(0, 0.05, [samples]) + outliers

  loss: mean(huber(features @ weights + offset - observed, delta=0.1))
  error: relative_error(weights, true_weights)

stages:
  - name: fit
    minimize: loss
    optimizer: ./lion.lua
    options:
      lr: 0.02 * cosine_decay(step, steps)^2
    steps: iterations
    log: [error]

outputs:
  weights: weights
  offset: offset
  error: error
  passed: error < 0.005 and abs(offset - true_offset) < 0.01
