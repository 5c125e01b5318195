gradpipe: 1
description: Simulate waves on a small globe, and train a network to fill them in better than a local mean does.

include: sphere_inpaint

params:
  iterations: 200
  rate: 0.02
  seen: 0.35
  width: 6
  reach: 3.0

graph:
  rings: sphere_grid(nlat=19, nlon=36)
  phase: uniform(0, 2 * pi, [24, 3, 1, 1])

  # These take the place of the file. Like many, it runs from south to north.
  latitudes: rings.colat * 180 / pi - 90
  longitudes: rings.lon * 180 / pi
  stored: sin(rings.colat[:, None])^2 * cos(2 * rings.lon + 2 * rings.colat[:, None] + phase)

outputs:
  passed: mean(test_errors) < 0.7^2 * mean(baseline_errors)
