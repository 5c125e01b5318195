gradpipe: 1
description: Draw the power spectrum of a global field, degree by degree, and find its slope.

params:
  slope: {default: -3.0, help: the simulated field's power goes as the degree to this}

graph:
  # These take the place of a file: one-degree cells, from south to north.
  lat: arange(180) - 89.5
  lon: arange(360) + 0.5
  n: 1.0 + arange(90)[:, None]
  drawn: complex(normal(size=[90, 90]), normal(size=[90, 90])) * sqrt(n^slope / (4 * n - 2))
  stored: flip(isht(drawn, shape=[180, 360], grid='equiangular_centred'), axis=0)

  globe: sphere_field(stored, lat, lon)
  c: sht(globe.field)
  # An order above 0 stands for its opposite too. The powers add up to the field's mean square.
  power: sum(where(arange(shape(c)[1]) > 0, 2, 1) * abs2(c), axis=1) / (4 * pi)

  area: sphere_grid(grid=globe.grid, nlat=size(globe.lat), nlon=1).weight[:, None] / 2
  mean_square: sum(area * globe.field^2) / size(globe.lon)
  # The lowest degrees have too few orders to fit a line to.
  log_degree: log(1.0 + arange(10, size(power)))
  centred: log_degree - mean(log_degree)
  found: sum(centred * log(power[10:])) / sum(centred^2)

outputs:
  field: {value: globe.field, show: map}
  power: {value: power, show: none}
  log10_power: {value: log(power) / log(10), show: curve}
  slope: found
  passed: abs(found - slope) < 0.2 and abs(sum(power) / mean_square - 1) < 1e-4
