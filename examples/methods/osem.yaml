gradpipe: 1
description: Emission tomography by ordered-subsets expectation maximisation.
include: ./scene.yaml

params:
  subsets: {default: 6, min: 1, help: it must divide the views}
  dose: {default: 20.0, min: 1e-3, help: counts from a voxel of value 1 in one view}

variables:
  x: {init: 1 + 0 * truth}

graph:
  counts: poisson(dose * project(truth, angles))
  interleaved: reshape(transpose(reshape(arange(views), [-1, subsets])), [-1])

  expected: dose * project(x, angles[item])
  sensitivity: vjp(expected, x, 1)
  correction: vjp(expected, x, counts[item] / maximum(expected, 1e-12)) / sensitivity

stages:
  - name: osem
    assign: {x: "where(sensitivity > 0, x * correction, x)"}
    items: interleaved
    batch: views // subsets
    epochs: 4

outputs: {x: x, counts: counts, error: "relative_error(x, truth)"}
