gradpipe: 1
description: Calibrate a misaligned cone-beam scanner by gradient descent, from a scan of a known object.

params:
  side: {default: 40, min: 24, help: voxels across the object}
  views: {default: 12, min: 6}

variables:
  # The detector's shifts across and up in pixels, its turn in its plane in degrees, and the source's error in percent.
  misalignment: {init: 0, shape: [4]}

blocks:
  # [A, 12], as project_cone takes it.
  geometry_of:
    args: [m]
    graph:
      orbit: circular_orbit(angles, source=2 * side * (1 + m[3] / 100), column=m[0], row=m[1])
      across: orbit[:, 6:9]
      up: orbit[:, 9:]
      turn: m[2] * pi / 180
    result: >-
      concatenate([orbit[:, :6], cos(turn) * across + sin(turn) * up, cos(turn) * up - sin(turn) * across], axis=1)

  scan_with:
    args: [m]
    result: project_cone(beads, geometry_of(m), rows=side + 8, columns=side + 16)

graph:
  angles: 2 * pi * arange(views) / views
  # Seven soft beads on a helix.
  x: linspace(-1, 1, side)
  along: linspace(-0.6, 0.6, 7)[:, None, None, None]
  distances: (x - 0.65 * cos(6 * along))^2 + (x[:, None] - 0.65 * sin(6 * along))^2 + (x[:, None, None] - along)^2
  beads: sum(exp(-distances / 0.02), axis=0) / 4

  # With a real scanner, read this from a file.
  truth: "[1.5, -2.0, 1.2, 4.0]"
  measured: scan_with(truth) + normal(0, 0.005, [views, side + 8, side + 16])

  loss: mean((scan_with(misalignment) - measured)^2)

stages:
  - {name: calibrate, minimize: loss, optimizer: lbfgs, steps: 40}

outputs:
  misalignment: misalignment
  geometry: {value: geometry_of(misalignment), show: none}
  passed: max(abs(misalignment - truth) / [0.02, 0.02, 0.05, 0.4]) < 1
