gradpipe: 1
description: An unrolled network, each layer a gradient step on a denoising energy, whose weight is learnt from examples.
include: ./scene.yaml

params:
  layers: {default: 12, min: 1}

variables:
  log_weight: {init: -4.0}

blocks:
  energy:
    args: [u, seen]
    result: sum((u - seen)^2) / 2 + exp(log_weight) * sum(sqrt(sum(differences(u, axes=[1, 2])^2, axis=0) + 0.01))
  layer: {args: [u, number], result: "u - 0.1 * grad(energy(u, noisy), u)"}

graph:
  clean: concatenate([truth, transpose(truth, [0, 2, 1]), 2 - truth])
  noisy: clean + normal(0, 0.2, shape(clean))

  denoised: fold(layer, noisy, arange(layers))

stages:
  - {name: train, minimize: "mean((denoised - clean)^2)", optimizer: lbfgs, steps: 20}

outputs:
  weight: exp(log_weight)
  clean: clean
  noisy: noisy
  error: relative_error(denoised, clean)
  before: relative_error(noisy, clean)
