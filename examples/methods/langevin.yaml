gradpipe: 1
description: The mean and the deviation of a deblurring problem's posterior, by unadjusted Langevin sampling.
include: ./scene.yaml

params:
  noise: {default: 0.1, min: 1e-9, help: its standard deviation}
  smoothness: {default: 5.0, min: 0, help: the precision of a difference between neighbours}
  burn_in: {default: 1000, min: 0, help: steps before the first sample}
  samples: {default: 10000, min: 2}

variables:
  x: {init: seen}
  average: {init: 0 * x}
  scatter: {init: 0 * x}  # the sum of squares about the average

graph:
  seen: blur(truth) + normal(0, noise, shape(truth))

  energy: sum((blur(x) - seen)^2) / (2 * noise^2) + smoothness / 2 * sum(differences(x, axes=[1, 2])^2)
  rate: 0.2 / (1 / noise^2 + 8 * smoothness)  # a fifth of the inverse of the largest curvature
  moved: x - rate * grad(energy, x) + sqrt(2 * rate) * normal(size=shape(x), key=step)
  updated: average + (x - average) / maximum(step - burn_in + 1, 1)  # the last x, until the samples begin

stages:
  - name: sample
    assign: {x: moved, average: updated, scatter: scatter + (x - average) * (x - updated)}
    steps: burn_in + samples
    log: [energy]
    log_every: 100

outputs: {mean: average, deviation: sqrt(scatter / (samples - 1)), seen: seen}
