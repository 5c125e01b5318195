gradpipe: 1
description: >-
  A whole K-Planes step on random rays: three scales, a linear decoder, the poses' gradients and Adam. The finest
  planes' gradient is checked against the float64 kernels.

params:
  rays: 2048
  checked: true
  repeats: 30

variables:
  coarse: {init: "uniform(0.1, 0.5, [24, 50, 50, 48])"}
  middle: {init: "uniform(0.1, 0.5, [24, 100, 100, 48])"}
  fine: {init: "uniform(0.1, 0.5, [24, 200, 200, 48])"}
  q: {init: "normal(size=[8, 4])"}
  weight: {init: "0.01 * normal(size=[1, 3 * 8 * 48])"}
  bias: {init: 0, shape: [1]}
  z1: {init: 0, shape: [71]}
  z3: {init: 0, shape: [71]}
  shifts: {init: 0, shape: [71, 2]}

blocks:
  objective:
    args: [finest, chosen]
    graph:
      pixels: stack([chosen // 200^2, chosen // 200 % 200, chosen % 200], axis=1)
      points: rays(pixels, linspace(-70, 70, 71), z1, z3, shifts, size=200, samples=200)
      density: decode(kplanes(points, quaternion(q), coarse, middle, finest), weight_0=weight, bias_0=bias)
    result: mean((ray_sum(density, points, samples=200) - measured[chosen])^2)

graph:
  measured: uniform(size=[71 * 200^2])
  sampled: arange(128) * 22187
  wide: astype(fine, 'float64')

stages:
  - name: timed
    minimize: objective(fine, item)
    optimizer: adam
    items: arange(size(measured))
    batch: rays
    shuffle: true
    steps: repeats

outputs:
  error:
    when: checked
    value: relative_error(grad(objective(fine, sampled), fine), grad(objective(wide, sampled), wide))
