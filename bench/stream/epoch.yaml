gradpipe: 1
description: Epochs of ptychography on a compressed file; with no slices, of next to no work.

params:
  file: {type: path}
  slices: 1
  epochs: 1

inputs:
  frames: {file: "${file}", dataset: /frames}

variables:
  phase: {init: 0, shape: "[1, maximum(slices, 1), 592, 592]"}
  probe: {init: "complex(normal(size=[6, 128, 128]), normal(size=[6, 128, 128]))"}
  level: {init: 0}

graph:
  all_frames: arange(shape(frames)[0])
  corners: astype(uniform(0, 592 - 128, [size(all_frames), 2]), 'int32')[item]
  model:
    op: multislice
    amplitude: patches(ones(shape(phase)), corners, height=128, width=128)
    phase: patches(phase, corners, height=128, width=128)
    probes: fourier_shift(probe, zeros([size(item), 2]))
    propagator: propagator(height=128, width=128, pixel=0.15, distance=2, wavelength=0.04)

stages:
  - name: timed
    minimize: pattern_loss(model, frames[item]) if slices > 0 else (level - sum(frames[item][:, 0]))^2
    optimizer: adam
    items: all_frames
    batch: 32 if slices > 0 else 512
    shuffle: true
    epochs: epochs

outputs:
  total: collect(sum(frames[item]), all_frames, 512, reduce='sum')
