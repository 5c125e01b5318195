gradpipe: 1
description: Fit a crystal's overall scale, anisotropic B and bulk solvent to its amplitudes, in their own units.
include: xtal_rfactors

params:
  optimizer: gauss_newton
  iterations: 2000
  target: {default: 0.034985, help: the loss at which to stop; for 1CBS the least is 0.0349838}

variables:
  numbers: {init: "[0, 0, 0, 0, 0, 0, 0, 0.35, 50]"}  # ln k; B, in square angstroms; k_sol; b_sol

graph:
  residual: (abs(scale_model(f_calc, f_mask, hkl, numbers, cell=crystal.cell)) - f_obs)[work]
  loss: sum(residual^2) / sum(f_obs[work]^2)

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

outputs: {loss: loss, numbers: numbers}
