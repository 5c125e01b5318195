gradpipe: 1
description: Recover a complex image from the intensities of coded diffraction patterns, with expressions alone.

params:
  side: {default: 48, min: 8, help: pixels across the image}
  patterns: {default: 6, min: 4, help: each is taken through its own random phase mask}
  photons: {default: 10000.0, min: 1, help: counted in a pixel at unit intensity}
  iterations: 150

variables:
  image: {init: "1 + 0j", shape: [side, side]}

blocks:
  diffract:
    args: [wave]
    result: fft(masks * wave, axes=[1, 2]) / side

graph:
  x: linspace(-1, 1, side)
  y: x[:, None]
  truth: (1 - 0.6 * (x^2 + y^2 < 0.3)) * expi(2 * exp(-4 * ((x - 0.3)^2 + y^2)) + 0.5 * sin(6 * y))
  masks: expi(uniform(0, 2 * pi, [patterns, side, side]))
  counts: poisson(photons * abs2(diffract(truth)))

  loss: mean((abs(diffract(image)) - sqrt(counts / photons))^2)

  # Intensities say nothing of a phase that all pixels share.
  aligned: image * sign(sum(conj(image) * truth))
  error: relative_error(aligned, truth)

stages:
  - {name: retrieve, minimize: loss, optimizer: lbfgs, steps: iterations, log: [error]}

outputs:
  amplitude: abs(aligned)
  phase: angle(aligned)
  error: error
  passed: error < 1 / sqrt(photons)
