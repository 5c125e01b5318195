gradpipe: 1
description: The value and gradient of tv on a random volume, checked against the same formula in float64.

params:
  sides: [512, 512, 512]
  kind: {default: iso, choices: [iso, sq, l1]}
  checked: true
  repeats: 50

variables:
  volume: {init: "uniform(size=sides)"}

graph:
  variation: tv(volume, kind=kind)
  loss: sum(variation)

  wide: astype(volume, 'float64')
  d: wide[1:] - wide[:-1]
  h: wide[:, 1:] - wide[:, :-1]
  w: wide[:, :, 1:] - wide[:, :, :-1]
  iso: mean(sqrt(d[:, :-1, :-1]^2 + h[:-1, :, :-1]^2 + w[:-1, :-1]^2 + 1e-8))
  squares: sum(d^2) + sum(h^2) + sum(w^2)
  reference: iso if kind == 'iso' else squares if kind == 'sq' else sum(abs(d)) + sum(abs(h)) + sum(abs(w))

stages:
  - {name: timed, minimize: loss, optimizer: adam, options: {lr: 1.0e-4}, steps: repeats}

outputs:
  error:
    when: checked
    value: maximum(relative_error(loss, reference), relative_error(grad(loss, volume), grad(reference, wide)))
