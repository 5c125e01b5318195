gradpipe: 1
description: "Part of ptycho: the object's pixel, the positions in it, and a first probe."

graph:
  # Relativistic: h c and twice the electron's rest energy are in keV and angstroms.
  geometry.any_wavelength: >-
    12.398419843 / sqrt(energy * (energy + 1021.9979)) if energy != null
    else wavelength if wavelength != null else described_field('wavelength')
  beam_wavelength: >-
    geometry.any_wavelength if geometry.any_wavelength != null else require(0.0, false, 'give energy or wavelength')
  thickness: require(distance if distance != null else 0, distance != null, 'give distance, the spacing of the slices')

  # [2], in angstroms: the wavelength over the angle that the detector spans, along rows and columns.
  geometry.has_detector: described_field('distance') != null and described_field('pixel_sizes') != null
  geometry.spans: described_field('pixel_sizes') * detector.sides / described_field('distance')
  geometry.pixels: >-
    pixel * ones([2], dtype='float64') if pixel != null else beam_wavelength / geometry.spans if geometry.has_detector
    else require(ones([2]), false, 'give pixel, the size of an object pixel in angstroms, to convert lengths')
  pixel_size: >-
    pixel if pixel != null else astype(require(geometry.pixels[0], abs(geometry.pixels[1] / geometry.pixels[0] - 1) <
    1e-3,
    'slices, an aperture and a defocus need square pixels, but these patterns give oblong ones'))

  geometry.grid: scan_shape if scan_shape != null else shape(stored_patterns)[:-2]
  geometry.columns: >-
    require(geometry.grid[-1], size(geometry.grid) == 2 and geometry.grid[0] * geometry.grid[-1] == size(every_item),
    'scan_step needs 4-D patterns, or a scan_shape of [rows, columns] that counts them all')
  raster: stack([every_item // geometry.columns, every_item % geometry.columns], axis=1)

  geometry.in_cxi: scan_kind.is_cxi and positions_dataset == '/positions' and positions_file == null
  geometry.in_array: false if positions_file == null else holds_one_array(whole_other)
  geometry.listed: >-
    whole_other.data if geometry.in_array else other_positions if positions_file != null
    else zeros([require(1, false, 'the scan has no positions; give scan_step or positions_file'), 2])
    if scan_kind.is_array else stored_positions if not geometry.in_cxi
    else described_scan.positions if described_scan.positions != null
    else zeros([require(1, false, 'the CXI file has no translations; give positions_dataset'), 2])
  geometry.any_unit: >-
    1e10 if geometry.in_cxi and position_units == null
    else unit_length(position_units) if (scan_kind.is_array if positions_file == null else geometry.in_array)
    else unit_length(position_units, input=other_root if positions_file != null else scan_root,
    dataset=positions_dataset)
  geometry.unit: >-
    require(geometry.any_unit, isfinite(geometry.any_unit),
    'the positions have unknown units; set position_units to a length, such as um, or to pixels')
  geometry.is_unitless: false if scan_step != null or position_units != null else geometry.unit == 0
  geometry.pairs: >-
    reshape(geometry.listed, [-1, require(2, shape(geometry.listed)[-1] == 2, 'positions must be [..., 2]: (row,
    column)')])
  geometry.unturned: >-
    raster * (scan_step / geometry.pixels) if scan_step != null
    else geometry.pairs * (geometry.unit / geometry.pixels) if geometry.unit > 0 else geometry.pairs
  geometry.turn: scan_rotation * pi / 180
  nominal: >-
    geometry.unturned if scan_rotation == 0 else geometry.unturned[:, :1] * [cos(geometry.turn), sin(geometry.turn)]
    + geometry.unturned[:, 1:] * [-sin(geometry.turn), cos(geometry.turn)]

  # In float64 up to here, as a stage's origin can be millions of pixels away.
  geometry.within: >-
    require(require(nominal - min(nominal, axis=0), shape(nominal)[0] == size(every_item),
    'there must be one position for each pattern; a detector of several modules must be assembled first'),
    isfinite(nominal), '{} coordinates of the positions are not finite')
  geometry.span: max(geometry.within, axis=0)
  # On average, steps of a fifth of a pixel.
  geometry.is_spread: max(geometry.span) >= maximum(1, sqrt(size(every_item)) / 5) or size(every_item) == 1
  geometry.overlaps: >-
    geometry.span[0] * geometry.span[1] <= size(every_item) * h * w and max(geometry.span / [h, w]) <= size(every_item)
  start: >-
    astype(require(geometry.within, geometry.is_spread and geometry.overlaps,
    'the positions lie too close together to be pixels, or too far apart for windows to overlap. If they are lengths,
    give their position_units, and pixel in angstroms') + 8)
  extent: astype(ceil(max(start, axis=0)), 'int32') + [h, w] + 8
  object_shape: "[1, slices, extent[0], extent[1]]"

  squared_frequency: (fftfreq(h)[:, None]^2 + fftfreq(w)^2) / pixel_size^2
  # The defoci that are tried: each spreads the probe over this share of the window's side.
  spreads: [0, 0.12, -0.12, 0.22, -0.22, 0.34, -0.34, 0.5, -0.5, 0.7, -0.7]
  geometry.bins: fftfreq(h)[:, None]^2 + fftfreq(w)^2
  geometry.lit: ifftshift(maximum(mean_pattern - peak / 20, 0))
  geometry.opening: sqrt(2 * sum(geometry.bins * geometry.lit) / sum(geometry.lit)) + 1 / h # cycles a pixel
  geometry.aberration: >-
    expi(pi * spreads[astype(tried_spread[0], 'int64')] * minimum(h, w) / 2 * geometry.bins / geometry.opening)
    if tries_spreads else 1 if defocus == 0 else expi(pi * beam_wavelength * defocus * squared_frequency)
  pupil: >-
    geometry.aberration * (note(sqrt(ifftshift(mean_pattern)), 'there is no probe, so it starts from the mean pattern')
    if aperture == null else 1.0 * (beam_wavelength^2 * squared_frequency <= (aperture / 1000)^2))
  has_stored_probe: >-
    false if aperture != null else true if probe_dataset != '/probe'
    else false if scan_kind.is_array else true if field(scan_root, 'probe') != null
    else stored_probe != null if scan == null else false
  geometry.probe_rows: >-
    require(h, min(shape(stored_probe)[-2:] == [h, w]), 'the probe must have the rows and columns of a pattern')
  guess: >-
    reshape(stored_probe, [-1, geometry.probe_rows, w]) if has_stored_probe
    else fftshift(ifft(pupil, axes=[0, 1]))[None]

  # Modes beyond the given ones are the first times 1, x, y, x^2, x y, ...
  mode: arange(probe_modes)[:, None, None]
  degree: floor((sqrt(8 * mode + 1.5) - 1) / 2)
  row_power: mode - degree * (degree + 1) / 2
  monomials: ((2 * arange(w) + 1 - w) / w)^(degree - row_power) * ((2 * arange(h)[:, None] + 1 - h) / h)^row_power
  modes: concatenate([complex(real(guess), imag(guess)), (guess[0] * monomials)[shape(guess)[0]:]])[:probe_modes]
  share: where(arange(probe_modes) == 0, 1 - 0.02 * (probe_modes - 1), 0.02)
  first_probe: modes * sqrt(share * sum(mean_pattern) / peak / sum(abs2(modes), axis=[1, 2]))[:, None, None]
