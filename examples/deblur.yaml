# gradpipe run examples/deblur.yaml --set data=blurred.h5
gradpipe: 1
description: Sharpen a stack of images whose blur is known, keeping edges with total variation.

params:
  data: {type: path, help: "an HDF5 file with /images [Z, Y, X] and /psf [Y, X], its peak at index (0, 0)"}
  weight: {default: 1e-3, min: 0, help: of the prior; raise it for noisier images}
  iterations: 200

inputs:
  images: {file: "${data}", dataset: /images}
  psf: {file: "${data}", dataset: /psf}

variables:
  sharp: {init: images, min: 0}

blocks:
  blur:
    args: [stack]
    result: irfft(rfft(stack, axes=[1, 2]) * rfft(psf), axes=[1, 2], s=shape(psf))

graph:
  misfit: mean((blur(sharp) - images)^2)
  roughness: tv(sharp, kind='iso')

stages:
  - name: deblur
    minimize: misfit + weight * roughness
    optimizer: adam
    options:
      lr: 0.02 * 0.99^step
    steps: iterations
    log: [misfit, roughness]

outputs:
  sharp: {value: sharp, file: sharp.mrc}
  misfit: misfit
