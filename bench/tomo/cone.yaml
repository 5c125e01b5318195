gradpipe: 1
description: Cone-beam projection of Gaussian blobs, its transpose, or FDK, on a circular orbit.

params:
  task: {default: forward, choices: [forward, back, fdk]}
  side: 512
  views: 720
  source: 1000.0
  lamino_angle: 0.0
  repeats: 8

variables:
  x:
    init: blobs if task == 'forward' else scan + noise if task == 'back' else scan
  y: {init: treated}

graph:
  angles: 2 * pi * arange(views) / views
  tilt: lamino_angle * pi / 180
  orbit: circular_orbit(angles, source, tilt=tilt)
  along: linspace(-1, 1, side)
  blobs: exp(-30 * ((along - 0.2)^2 + (along[:, None] + 0.1)^2 + 9 * along[:, None, None]^2))
  scan: project_cone(blobs, orbit, rows=side, columns=side)
  noise: 0.1 * normal(size=shape(scan))  # as in a real scan; the transpose would skip empty pixels
  treated: >-
    project_cone(x, orbit, rows=side, columns=side) if task == 'forward'
    else backproject_cone(x, orbit, shape=[side, side, side]) if task == 'back'
    else fdk(x, angles, source, (side - 1) / 2, [side, side, side], tilt=tilt)
  # <x, A'y> = <y, y> for y = Ax, and the same for the transpose.
  returned: >-
    backproject_cone(y, orbit, shape=shape(x)) if task == 'forward' else project_cone(y, orbit, rows=side, columns=side)

stages:
  # x is assigned too, or all that is made of it would be a constant.
  - {name: timed, assign: {y: treated, x: x}, steps: repeats}

outputs:
  error: {when: task != 'fdk', value: "abs(sum(astype(x, 'float64') * returned) / sum(astype(y, 'float64')^2) - 1)"}
  miss: {when: task == 'fdk', value: "relative_error(y, blobs)"}
