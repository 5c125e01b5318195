gradpipe: 1
description: Reconstruct a HAADF tilt series and align its views together, by non-linear least squares.

params:
  data: {type: path} # needle_haadf.h5: tilt_series [91, 64, 64], and tilt_angles in degrees
  optimizer: gauss_newton
  iterations: 2000
  target: {default: 50.0, help: the loss at which to stop; the least is about 49.06}

inputs:
  series: {file: "${data}"}

variables:
  volume: {init: "zeros([40, 40, 40])"} # longer than the views, which drift along the axis
  shifts: {init: "zeros([len(angles), 2])"}

graph:
  angles: series.angles
  # The 32 slices that hold the needle's body, across its axis; less the background, and at most about 1.
  views: (transpose(series.data, [0, 2, 1])[:, 16:48] - min(series.data)) / 4e4
  misfit: project(volume, angles, shifts, detector=64)[:, 4:36] - views
  # The other terms smooth the volume, and fix its place.
  residual: concatenate([reshape(misfit, [-1]), reshape(differences(volume), [-1]), reshape(shifts, [-1]) / 10])
  loss: sum(residual^2) / 2

stages:
  - name: gauss_newton
    when: optimizer == "gauss_newton"
    minimize: loss
    optimizer: gauss_newton
    options: {residual: residual}
    steps: iterations
    until: loss <= target
  - name: other
    when: optimizer != "gauss_newton"
    minimize: loss
    optimizer: optimizer
    steps: iterations
    until: loss <= target

outputs: {loss: loss, shifts: shifts}
