gradpipe: 1
description: >-
  A whole ptychography step on random data: the model, the loss with the mean abs of the windows' phase, the gradients of the object, the probe and the shifts,
  and Adam. The phase's gradient is checked against the float64 kernels.

params:
  window: 128
  side: 592
  modes: 6
  slices: 6
  batch: 32
  count: 1024
  checked: true
  masked: {default: false, help: leave out a gap of four columns}
  repeats: 60

variables:
  amplitude: {init: "uniform(0.9, 1.1, [1, slices, side, side])"}
  phase: {init: "normal(0, 0.1, [1, slices, side, side])"}
  probe: {init: "complex(normal(size=[modes, window, window]), normal(size=[modes, window, window]))"}
  shifts: {init: "uniform(-0.5, 0.5, [count, 2])"}

blocks:
  objective:
    args: [a, p, wave, chosen]
    graph:
      covered: coverage(corners[chosen], shape=[side, side], height=window, width=window)
      model:
        op: multislice
        amplitude: patches(a, corners[chosen], height=window, width=window)
        phase: patches(p, corners[chosen], height=window, width=window)
        probes: fourier_shift(wave, shifts[chosen])
        propagator: propagator(height=window, width=window, pixel=0.15, distance=2, wavelength=0.04)
    result: pattern_loss(model, measured[chosen], mask=gap if masked else null) + 0.1 * sum(covered * abs(p)) / (slices * size(model))

graph:
  corners: astype(uniform(0, side - window, [count, 2]), 'int32')
  measured: uniform(0, 4 * modes, [count, window, window])
  gap: abs(arange(window) - 0.6 * window) < 2 + zeros([window, 1])
  loss: objective(amplitude, phase, probe, item)
  wide: astype(phase, 'float64')
  narrow_gradient: grad(objective(amplitude, phase, probe, arange(batch)), phase)
  wide_gradient: grad(objective(amplitude, wide, probe, arange(batch)), wide)

stages:
  - name: timed
    minimize: loss
    optimizer: adam
    options: {lr: 1.0e-4}
    items: arange(count)
    batch: batch
    shuffle: true
    steps: repeats

outputs:
  error:
    when: checked
    value: relative_error(narrow_gradient, wide_gradient)
