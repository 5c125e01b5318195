gradpipe: 1
description: A step of gradient descent on complex images, whose spectra should match others. It halves the misfit.

params:
  side: 131
  images: 256
  checked: true
  repeats: 30

variables:
  z: {init: 0 * target}

graph:
  target: complex(normal(size=[images, side, side]), normal(size=[images, side, side]))
  spectra: fft(target, axes=[1, 2], norm='ortho')
  loss: sum(abs2(fft(z, axes=[1, 2], norm='ortho') - spectra))

stages:
  - {name: timed, minimize: loss, optimizer: sgd, options: {lr: 0.25}, steps: repeats}

outputs:
  error:
    when: checked
    value: relative_error(z, (1 - 0.5^steps) * target)
