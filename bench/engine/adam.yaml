gradpipe: 1
description: An optimiser's update of a cube. Under a constant gradient Adam moves at a known, constant speed.

params:
  side: 512
  optimiser: adam
  checked: true
  repeats: 50
  for_peer: false

variables:
  x: {init: 0, shape: [side, side, side]}

graph:
  slope: normal(size=[side, side, side])
  loss: sum(slope * x)

stages:
  - {name: timed, minimize: loss, optimizer: "${optimiser}", options: {lr: 0.01}, steps: repeats}

outputs:
  error:
    when: checked
    value: relative_error(x, -steps * 0.01 * slope / (abs(slope) + 1e-8))
  slope: {value: slope, when: for_peer}
  x: {value: x, when: for_peer}
  steps: {value: steps, when: for_peer}
