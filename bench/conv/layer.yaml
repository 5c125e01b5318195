gradpipe: 1
description: >-
  A convolution that keeps the size before its stride, and its gradients by
  the input and the weight. They are checked against the float64 kernels.

params:
  batch: 1
  inputs: 64
  outputs: 64
  groups: 1
  sides: [512, 512]
  taps: [3, 3]
  stride: 1
  checked: true
  repeats: 12

variables:
  x: {init: "normal(size=concatenate([[batch, inputs], sides]))"}
  weight: {init: "normal(size=concatenate([[outputs, inputs // groups], taps]))"}

blocks:
  layer:
    args: [of_x, of_weight]
    result: conv(of_x, of_weight, bias, stride=stride, padding=taps // 2, groups=groups)

graph:
  bias: normal(size=[outputs])
  y: layer(x, weight)
  cotangent: normal(size=shape(y))
  loss: sum(y * cotangent)
  wide_x: astype(x, 'float64')
  wide_weight: astype(weight, 'float64')
  wide_y: layer(wide_x, wide_weight)

stages:
  - {name: timed, minimize: loss, optimizer: sgd, options: {lr: 0}, steps: repeats}

outputs:
  error:
    when: checked
    value: >-
      max([relative_error(y, wide_y), relative_error(grad(loss, x), vjp(wide_y, wide_x, cotangent)),
      relative_error(grad(loss, weight), vjp(wide_y, wide_weight, cotangent))])
