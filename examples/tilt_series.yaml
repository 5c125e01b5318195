gradpipe: 1
description: Simulate a tilt series of a few blobs with shifted views and a turned axis, and recover the alignment.

include: tomo_kplanes

params:
  iterations: 500
  rays: 512
  rotations: 2
  channels: 4

blocks:
  # The line integrals of a Gaussian; a row holds its centre (x, y, z) and its width.
  add_blob:
    args: [so_far, row]
    graph:
      offset: row[:3] - ends[:, 0]
      squared_distance: sum(offset^2, axis=1) - sum(offset * (ends[:, 1] - ends[:, 0]) / 2, axis=1)^2
    result: so_far + 4 * row[3] * exp(-squared_distance / (2 * row[3]^2))

graph:
  true_axis: 6.0
  true_shifts: normal(0, 0.7, [31, 2])
  blobs: [[0.45, 0.1, -0.2, 0.1], [-0.4, -0.3, 0.25, 0.12], [0.0, 0.35, 0.3, 0.09], [-0.1, -0.05, -0.4, 0.11]]
  pixel: arange(31 * 28 * 32)
  ends: >-
    reshape(rays(stack([pixel // (28 * 32), pixel // 32 % 28, pixel % 32], axis=1), degrees, 0 * degrees,
    true_axis + 0 * degrees, true_shifts - [0, 2], size=32, samples=2), [-1, 2, 3])

  # These take the place of the file that tomo_kplanes would read.
  counts: reshape(fold(add_blob, 0, blobs), [31, 28, 32])
  degrees: linspace(-75, 75, 31)

  # Moving the whole object shifts the views by a constant, a sine and a cosine of the tilt. Those are fitted and removed.
  basis: stack([ones([31]), sin(degrees * pi / 180), cos(degrees * pi / 180)], axis=1)
  free: basis @ eigh(transpose(basis) @ basis).eigenvectors
  unit: free / norm(free, axis=0)
  miss: shifts - true_shifts
  shift_error: sqrt(mean((miss - unit @ (transpose(unit) @ miss))^2))

outputs:
  shift_error: shift_error
  passed: shift_error < 0.1 and abs(mean(z3_shared + z3_view) - true_axis) < 1
