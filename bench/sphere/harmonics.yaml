gradpipe: 1
description: >-
  sht and isht on an equiangular grid, and the gradient through both. The field is band-limited, so it must come back.

params:
  channels: 73
  rows: 721
  columns: 1440
  degrees: 361
  repeats: 12

variables:
  x: {init: "isht(complex(normal(size=dims), normal(size=dims)), shape=[rows, columns])"}

blocks:
  product:
    args: [a, b]
    result: sum(astype(a, 'float64') * b)

graph:
  dims: "[channels, degrees, degrees]"
  y: isht(sht(x, lmax=degrees, mmax=degrees), shape=[rows, columns])
  # The gradient of a linear loss would be a constant, and computed only once.
  loss: sum(y^2) / 2

stages:
  - {name: timed, minimize: loss, optimizer: sgd, options: {lr: 0}, steps: repeats}

outputs:
  error: maximum(relative_error(y, x), abs(product(grad(loss, x), x) / product(y, y) - 1))
