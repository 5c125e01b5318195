gradpipe: 1
description: >-
  Train a spectral layer, as in a spherical Fourier neural operator, to step two coupled fields forward in time; then
  apply it on another grid.

params:
  degrees: {default: 16, min: 2, help: of the harmonics that the layer keeps}
  iterations: 20

variables:
  # Mixing the channels alike for all orders of a degree makes the layer turn with the sphere.
  weight: {init: "normal(0, 0.1, [2, 2, degrees, 1])"}

blocks:
  # x is [samples, channels, H, W]. It carries its grid to sht, and the coefficients carry it on to isht.
  layer:
    args: [x]
    result: isht(sum(weight * sht(x, lmax=degrees)[:, None], axis=2), shape=shape(x)[2:])
  random_coefficients:
    args: [samples]
    graph:
      dims: "[samples, 2, degrees, degrees]"
    result: complex(normal(size=dims), normal(size=dims)) / (1 + degree)
  # Each degree diffuses, and swings from one field to the other, at its own rate.
  later:
    args: [c]
    graph:
      angle: 0.1 * sqrt(degree * (degree + 1))
      swung: stack([cos(angle) * c[:, 0] + sin(angle) * c[:, 1], cos(angle) * c[:, 1] - sin(angle) * c[:, 0]], axis=1)
    result: exp(-0.004 * degree * (degree + 1)) * swung

graph:
  degree: 1.0 * arange(degrees)[:, None]

  coarse.shape: "[degrees, 2 * degrees]"
  coarse.grid: "'legendre_gauss'"
  training: random_coefficients(8)
  area: sphere_grid(grid=coarse.grid, nlat=degrees, nlon=1).weight[:, None]
  loss: mean(area * (layer(isht(training, **coarse)) - isht(later(training), **coarse))^2)

  fine.shape: "[3 * degrees, 6 * degrees]"
  fine.grid: "'equiangular_centred'"
  unseen: random_coefficients(2)
  forecast: layer(isht(unseen, **fine))
  error: relative_error(forecast, isht(later(unseen), **fine))

stages:
  - {name: train, minimize: loss, optimizer: lbfgs, steps: iterations}

outputs:
  forecast: {value: forecast, show: map}
  error: error
  passed: error < 1e-3
