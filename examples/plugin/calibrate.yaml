gradpipe: 1
description: Find each pixel's afterglow from a recording of known flashes. It needs --plugin afterglow.so.

graph:
  flashes: uniform(size=[40, 32, 32])
  truth: uniform(0.1, 0.6, [32, 32])
  recorded: afterglow(flashes, truth)
  loss: mean((afterglow(gain * flashes, decay) - recorded)^2)
  error: relative_error(decay, truth)

variables:
  gain: {init: 0.9}
  decay: {init: 0.3, shape: [32, 32]}

stages:
  - {name: fit, minimize: loss, optimizer: lbfgs, steps: 80}

outputs:
  decay: decay
  error: error
  passed: error < 1e-3
