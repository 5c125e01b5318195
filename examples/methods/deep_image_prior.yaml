gradpipe: 1
description: Denoising by a deep image prior, an untrained network that fits an image's structure before its noise.
include: ./scene.yaml

params:
  noise: {default: 0.3, min: 1e-9, help: its standard deviation}
  width: {default: 16, min: 1, help: channels}

variables:
  net.first: {init: "normal(0, sqrt(2 / (9 * width)), [width, width, 3, 3])"}
  net.second: {init: "normal(0, sqrt(2 / (9 * width)), [width, width, 3, 3])"}
  net.last: {init: "zeros([1, width, 3, 3])"}
  net.level: {init: "mean(seen) * ones([1])"}

blocks:
  doubled: {args: [u], result: "u[:, arange(2 * shape(u)[1]) // 2][:, :, arange(2 * shape(u)[2]) // 2]"}
  layer: {args: [u, weight], result: "relu(conv(doubled(u), weight, padding=1))"}

graph:
  seen: truth + normal(0, noise, shape(truth))

  code: normal(size=[width, (side + 3) // 4, (side + 3) // 4])
  image: conv(layer(layer(code, net.first), net.second), net.last, net.level, padding=1)[:, :side, :side]
  misfit: mean((image - seen)^2)

stages:
  - {name: fit, minimize: misfit, optimizer: adam, options: {lr: 3e-3}, steps: 2000, until: misfit < noise^2}

outputs: {image: image, seen: seen, error: "relative_error(image, truth)", before: "relative_error(seen, truth)"}
