gradpipe: 1
description: The product of tv's Hessian and a direction, checked against that of the same formula in float64.

include: ./tv.yaml

graph:
  direction: normal(size=sides)
  product: jvp(grad(loss, volume), volume, direction)

stages:
  - {name: timed, minimize: sum(volume * detach(product)), optimizer: sgd, options: {lr: 1.0e-4}, steps: repeats}

outputs:
  error: {when: checked, value: "relative_error(product, jvp(grad(reference, wide), wide, direction))"}
