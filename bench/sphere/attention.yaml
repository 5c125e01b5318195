gradpipe: 1
description: Neighbourhood attention and its three gradients. The first head is checked against the float64 kernels.

params:
  batch: 4
  channels: 128
  heads: 4
  in_shape: [128, 256]
  out_shape: [128, 256]
  cutoff: 0.07421085008479826
  checked: true
  repeats: 12

variables:
  k: {init: "normal(size=[batch, channels, in_shape[0], in_shape[1]])"}
  v: {init: "normal(size=[batch, channels, in_shape[0], in_shape[1]])"}
  q: {init: "normal(size=[batch, channels, out_shape[0], out_shape[1]])"}

blocks:
  first_head:
    args: [x]
    result: astype(x[:1, :channels // heads], 'float64')
  gradient_error:
    args: [x, wide_x]
    result: relative_error(first_head(grad(loss, x)), grad(wide_loss, wide_x))

graph:
  cotangent: normal(size=[batch, channels, out_shape[0], out_shape[1]])
  y: sphere_attention(k, v, q, heads=heads, theta_cutoff=cutoff)
  loss: sum(y * cotangent)
  wide_k: first_head(k)
  wide_v: first_head(v)
  wide_q: first_head(q)
  wide_y: sphere_attention(wide_k, wide_v, wide_q, theta_cutoff=cutoff)
  wide_loss: sum(wide_y * first_head(cotangent))

stages:
  - {name: timed, minimize: loss, optimizer: sgd, options: {lr: 0}, steps: repeats}

outputs:
  error:
    when: checked
    value: >-
      max([relative_error(first_head(y), wide_y), gradient_error(k, wide_k), gradient_error(v, wide_v),
      gradient_error(q, wide_q)])
