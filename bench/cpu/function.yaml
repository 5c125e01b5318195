gradpipe: 1
description: A step of gradient descent on the sum of an elementwise function.

params:
  count: 16777216
  sine: true
  checked: true
  repeats: 30

variables:
  x: {init: first}

blocks:
  loss: {args: [u], result: sum(sin(u)) if sine else sum(u * u)}
  slope: {args: [u], result: cos(u) if sine else 2 * u}

graph:
  first: normal(size=[count])

stages:
  - {name: timed, minimize: loss(x), optimizer: sgd, options: {lr: 0.01}, steps: repeats}

outputs:
  error:
    when: checked
    value: relative_error(grad(loss(first), first), slope(astype(first, 'float64')))
