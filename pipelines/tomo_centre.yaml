gradpipe: 1
description: Reconstruct one slice of an X-ray scan about each of several centres, and choose the sharpest.

include: tomo_scan

params:
  centres: {type: range, default: null, help: "columns to try, such as 290:300:0.5; by default 21 about `centre`"}

blocks:
  # [N, 2, Y, X]: the slopes of slices, smoothed a little, within the disc that all views see.
  slopes_of:
    args: [images]
    graph:
      smooth: images[:, :-1, :-1] + images[:, 1:, :-1] + images[:, :-1, 1:] + images[:, 1:, 1:]
      corner: smooth[:, :-1, :-1]
      across: linspace(-1, 1, shape(corner)[1])
      inside: across[:, None]^2 + across^2 < 0.8
    result: stack([smooth[:, 1:, :-1] - corner, smooth[:, :-1, 1:] - corner], axis=1) * inside

  # A wrong centre spreads each edge into arcs or rings: the same slopes, over more pixels.
  concentration_of:
    args: [images]
    graph:
      steepness: norm(slopes_of(images), axis=1)
    result: sqrt(mean(steepness^2, axis=[1, 2])) / mean(steepness, axis=[1, 2])

  # In a half acquisition it mostly scales the slice, but doubles the edges where the two half turns overlap.
  agreement_at:
    args: [column]
    graph:
      early: (prep.angles - prep.angles[0]) % (2 * pi) < pi
      side: maximum(2 * prep.width - prep.side, 8)
      first: slopes_at(column, early, side)
      second: slopes_at(column, not early, side)
    result: 2 * sum(first * second, axis=[1, 2, 3]) / sum(first^2 + second^2, axis=[1, 2, 3])

  slopes_at:
    args: [column, views, side]
    graph:
      image: filtered_backprojection(prep.middle_sinogram[views], prep.angles[views], column, 'hann', side=side)
    result: slopes_of(image)

graph:
  # The preparation needs a centre too, but must not refuse a scan for want of one.
  prep.any_centre: mean(tried) if centres != null else prep.found_centre if centre == null else centre
  tried: stack(centres) if centres != null else round(2 * prep.centre) / 2 + arange(-10, 11) * bin / 2
  columns_tried: >-
    require(prep_column(tried), abs(tried - mean(prep.columns)) <= size(prep.columns) / 2,
    '{} of the centres are not among the columns')
  middle_slice: "[prep.slices // 2]"
  middle_rows: cone_rows(middle_slice, middle_slice, prep.side / 2)[:, 0]
  middle: cone_window(middle_rows[0], middle_rows[1] - middle_rows[0] + 1)
  middle_height: cone_height(prep.starts[middle_slice])
  middle_views: prep_sinograms(middle.starts, middle.group)
  trial: >-
    fdk(middle_views, cone_beam.angles, cone_beam.source, prep.axis, cone_size(1, prep.side), middle.row,
    cone_beam.tilt, middle_height, 'hann', prep.is_half_acquisition, columns_tried[item] - prep.axis)
    if cone_beam.is_used else
    filtered_backprojection(prep.middle_sinogram, prep.angles, prep.axis, 'hann', prep.is_half_acquisition, prep.side,
    offset=columns_tried[item] - prep.axis)
  slices: collect(trial, items=arange(size(tried)), batch=1)
  sharpness: >-
    collect(agreement_at(columns_tried[item]) if prep.is_half_acquisition and not cone_beam.is_used
    else concentration_of(slices[item]), items=arange(size(tried)), batch=1)
  # Noise, or a small overlap, misleads the sharpness sooner than the survey.
  sharpest: argmax(sharpness)
  nearest: argmax(-abs(tried - prep.mirror_centre))
  is_disputed: >-
    prep.mirror_is_sure and abs(tried[nearest] - prep.mirror_centre) < bin
    and abs(tried[sharpest] - prep.mirror_centre) > bin
  best: >-
    tally(where(is_disputed, nearest, sharpest), is_disputed,
    'another slice scores as sharper, but mirrored views are clear about this centre; compare them in the report')

outputs:
  centre: >-
    tally(tried[best], size(tried) > 1 and (best == 0 or best == size(tried) - 1),
    'the sharpest centre is at an end of the range, so the axis may lie beyond it')
  slices: {value: slices, show: images, headings: tried}
  centres: {value: tried, show: none}
  sharpness: {value: sharpness, show: curve}
