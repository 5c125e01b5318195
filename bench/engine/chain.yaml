gradpipe: 1
description: Ten elementwise operations from one cube into another, at every step.

params:
  side: 512

variables:
  x: {init: "uniform(-1, 1, [side, side, side])"}
  y: {init: 0, shape: [side, side, side]}
  knob: {init: 1}

blocks:
  chain:
    args: [a]
    result: tanh(sqrt(abs(a * 1.5 + 0.25)) * exp(-a)) - 0.5 * a

stages:
  - name: timed
    minimize: knob^2
    optimizer: adam
    assign:
      y: chain(x + 0 * knob)
    steps: 50

outputs:
  error: relative_error(y, chain(astype(x, 'float64')))
