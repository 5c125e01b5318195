gradpipe: 1
description: Denoise an image under exact total variation, with the primal-dual method in primal_dual.lua.

params:
  side: {default: 96, min: 16, help: pixels across the image}
  noise: {default: 0.2, min: 0, help: its standard deviation}
  weight: {default: 0.25, min: 1e-6, help: of the total variation}
  iterations: 400

variables:
  image: {init: noisy}

blocks:
  variation:
    args: [u]
    result: sum(sqrt((roll(u, -1, axis=0) - u)^2 + (roll(u, -1, axis=1) - u)^2))

graph:
  x: linspace(-1, 1, side)
  y: x[:, None]
  clean: 1.0 * (x^2 + y^2 < 0.5) - 0.5 * (abs(x - 0.1) < 0.3 and abs(y) < 0.2)
  noisy: clean + normal(0, noise, [side, side])

  misfit: sum((image - noisy)^2) / 2  # the script adds the variation

  error: relative_error(image, clean)
  # At the minimum, scaling the image changes the objective by nothing to first order.
  imbalance: abs(sum((noisy - image) * image) / (weight * variation(image)) - 1)

stages:
  - {name: denoise, minimize: misfit, optimizer: ./primal_dual.lua, options: {weight: weight}, steps: iterations}

outputs:
  noisy: noisy
  image: image
  error: error
  imbalance: imbalance
  passed: error < relative_error(noisy, clean) / 3 and imbalance < 0.01
