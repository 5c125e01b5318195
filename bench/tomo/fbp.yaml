gradpipe: 1
description: Filtered back-projection of the exact projections of discs, as tomo_fbp does it.

params:
  side: 2048
  rows: 64
  views: 1500
  checked: true
  repeats: 8

variables:
  x: {init: "exact[:, None] * ones([rows, 1])"}
  y: {init: 0, shape: "[rows, side, side]"}

graph:
  angles: linspace(0, pi, views, endpoint=false)
  # [D, 1, 1], in voxels
  disc.x: side * [0, 0.2, -0.15, 0.05][:, None, None]
  disc.y: side * [0, 0.1, 0.2, -0.3][:, None, None]
  disc.radius: side * [0.45, 0.1, 0.03, 0.01][:, None, None]
  along: arange(side) - (side - 1) / 2
  misses: along - disc.x * cos(angles[:, None]) - disc.y * sin(angles[:, None])
  exact: sum(2 * sqrt(relu(disc.radius^2 - misses^2)), axis=0)
  truth: sum(clip(disc.radius + 0.5 - sqrt((along - disc.x)^2 + (along[:, None] + disc.y)^2), 0, 1), axis=0)
  seen: along^2 + along[:, None]^2 < (side / 2)^2
  treated: filtered_backprojection(x, angles, (side - 1) / 2)
  direct: filtered_backprojection(x[:, :1], angles, (side - 1) / 2, projector='direct')

stages:
  # x is assigned too, or all that is made of it would be a constant.
  - {name: timed, assign: {y: treated, x: x}, steps: repeats}

outputs:
  miss: relative_error(y[-1] * seen, truth)
  direct_miss: {when: checked, value: "relative_error(direct[0] * seen, truth)"}
