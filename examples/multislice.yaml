gradpipe: 1
description: Simulate a 4D-STEM scan of two layers of atoms, and recover their phase.

include: ptycho

params:
  energy: 80.0
  aperture: 30.0
  defocus: 60.0
  pixel: 0.2
  scan_step: 0.6
  slices: 2
  distance: 20.0
  probe_modes: 1
  batch: 16
  epochs: 30
  probe_lr: 0.0
  hold_out: 10

graph:
  # A lattice in each layer, at 30 degrees to the other's.
  turn: "[[[0]], [[pi / 6]]]"
  down: arange(96.0)[:, None]
  across: arange(96.0)
  along: (down * cos(turn) + across * sin(turn)) / 11
  beside: (across * cos(turn) - down * sin(turn)) / 11
  truth: 0.4 * exp(2 * (cos(2 * pi * along) + cos(2 * pi * beside) - 2))[None]
  scanned: 8 + 3 * stack([arange(144) // 12, arange(144) % 12], axis=1)
  q2: (fftfreq(32)[:, None]^2 + fftfreq(32)^2) / pixel^2
  beam: fftshift(ifft((q2 <= (aperture / 1000 / beam_wavelength)^2) * expi(pi * beam_wavelength * defocus * q2), axes=[0, 1]))
  simulated:
    op: multislice
    amplitude: ones([144, 1, 2, 32, 32])
    phase: patches(truth, scanned, height=32, width=32)
    probes: beam * ones([144, 1, 1, 1])
    propagator: propagator(height=32, width=32, pixel=pixel, distance=distance, wavelength=beam_wavelength)

  # This takes the place of the file that ptycho would read.
  patterns: reshape(simulated, [12, 12, 32, 32])

  found: phase[0, :, 24:57, 24:57] - mean(phase[0, :, 24:57, 24:57], axis=[1, 2], keepdims=true)
  expected: truth[0, :, 24:57, 24:57] - mean(truth[0, :, 24:57, 24:57], axis=[1, 2], keepdims=true)

outputs:
  error: relative_error(found, expected)
  passed: relative_error(found, expected) < 0.2
