gradpipe: 1
description: The gradient of a projector's misfit, or the product of its Hessian and a direction.

params:
  side: 256
  views: 180
  hessian: true
  repeats: 20
  by: {default: volume, choices: [volume, angles]}

variables:
  volume: {init: "uniform(size=[side, side, side])"}
  angles: {init: (arange(views) + 0.3) * pi / views}

graph:
  seen: normal(size=[views, side, side])
  x: volume if by == 'volume' else angles
  loss: sum(log1p(((project(x, angles) if by == 'volume' else project(volume, x)) - seen)^2))
  slope: grad(loss, x)
  product: jvp(slope, x, cos(x)) if hessian else slope

stages:
  - name: timed
    minimize: sum(x * detach(product))
    optimizer: sgd
    options: {lr: 1.0e-12}
    variables: {volume: {when: by == 'volume'}, angles: {when: by == 'angles'}}
    steps: repeats
