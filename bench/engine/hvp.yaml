gradpipe: 1
description: A Hessian-vector product of a denoising loss with smooth total variation, written out in NumPy's functions.

params:
  side: 256

variables:
  x: {init: "normal(size=[side, side, side])"}
  v: {init: "normal(size=[side, side, side])"}
  product: {init: 0 * x}

blocks:
  loss:
    args: [u]
    result: sum((u - y)^2) / 2 + 0.1 * sum(sqrt(sum(differences(u)^2, axis=0) + 0.01))
  hessian_times: {args: [u, w], result: "jvp(grad(loss(u), u), u, w)"}

graph:
  y: normal(size=[side, side, side])

stages:
  - name: timed
    assign:
      product: hessian_times(x, v)
      x: x  # assigned, or the product would be a constant
      v: v
    steps: 50

outputs:
  error: relative_error(product, hessian_times(astype(x, 'float64'), astype(v, 'float64')))
