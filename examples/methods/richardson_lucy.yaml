gradpipe: 1
description: Deconvolution of photon counts by the method of Richardson and Lucy.
include: ./scene.yaml

params:
  dose: {default: 2000.0, min: 1e-3, help: counts from a pixel of value 1}

variables:
  x: {init: 1 + 0 * truth}

graph:
  counts: poisson(dose * blur(truth))

  expected: dose * blur(x)

stages:
  - name: deconvolve
    assign: {x: "x * vjp(expected, x, counts / maximum(expected, 1e-12)) / vjp(expected, x, 1)"}
    steps: 20

outputs: {x: x, counts: counts, error: "relative_error(x, truth)"}
