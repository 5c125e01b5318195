gradpipe: 1
description: >-
  A DISCO layer and all its gradients. The first group's result and gradients
  are checked against the float64 kernels.

params:
  batch: 4
  inputs: 64
  outputs: 64
  groups: 1
  in_shape: [128, 256]
  out_shape: [128, 256]
  basis: harmonic
  kernel_shape: [3, 3]
  norm: mean
  cutoff: 0.07421085008479826
  transposed: false
  checked: true
  repeats: 12

variables:
  x: {init: "normal(size=[batch, inputs, in_shape[0], in_shape[1]])"}
  weight: {init: "normal(size=[outputs, inputs // groups, 9])"}
  bias: {init: "normal(size=[outputs])"}

blocks:
  layer:
    args: [of_x, of_weight, of_bias, of_groups]
    result: >-
      disco_conv_transpose(of_x, of_weight, of_bias, groups=of_groups, **table) if transposed else
      disco_conv(of_x, of_weight, of_bias, groups=of_groups, **table)

graph:
  table.out_shape: out_shape
  table.basis: basis
  table.kernel_shape: kernel_shape
  table.norm: norm
  table.theta_cutoff: cutoff
  cotangent: normal(size=[batch, outputs, out_shape[0], out_shape[1]])
  y: layer(x, weight, bias, groups)
  loss: sum(y * cotangent)
  wide_x: astype(x[:, :inputs // groups], 'float64')
  wide_weight: astype(weight[:outputs // groups], 'float64')
  wide_y: layer(wide_x, wide_weight, bias[:outputs // groups], 1)
  wide_loss: sum(wide_y * cotangent[:, :outputs // groups])

stages:
  - {name: timed, minimize: loss, optimizer: sgd, options: {lr: 0}, steps: repeats}

outputs:
  error:
    when: checked
    value: >-
      max([relative_error(y[:, :outputs // groups], wide_y),
      relative_error(grad(loss, x)[:, :inputs // groups], grad(wide_loss, wide_x)),
      relative_error(grad(loss, weight)[:outputs // groups], grad(wide_loss, wide_weight))])
