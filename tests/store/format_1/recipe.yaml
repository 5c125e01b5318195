gradpipe: 1
description: The recipe of the stored result and checkpoint. Its arithmetic is exact, so any build gives these bits.
variables:
  x: {init: "collect(1.0 * item, arange(4), 3)"}
stages:
  - repeat: 2
    stages:
      - name: fit
        minimize: sum((x - at_start(x) - 1)^2)
        optimizer: sgd
        options: {lr: 0.25, momentum: 0.5}
        steps: 3
        log: {first: "x[0]"}
outputs:
  x: x
