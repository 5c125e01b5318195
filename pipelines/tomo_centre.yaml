gradpipe: 1
description: Reconstruct one slice of a parallel-beam X-ray scan about each of several centres, and choose the sharpest.

include: tomo_scan

params:
  centres: {type: range, default: null, help: "columns to try, such as 290:300:0.5; by default 5 each way from `centre`"}

blocks:
  # A wrong centre spreads each edge into arcs or rings: the same slopes, over more pixels.
  sharpness_of:
    args: [image]
    graph:
      smooth: (image[:, :-1, :-1] + image[:, 1:, :-1] + image[:, :-1, 1:] + image[:, 1:, 1:]) / 4
      slopes: sqrt((smooth[:, 1:, :-1] - smooth[:, :-1, :-1])^2 + (smooth[:, :-1, 1:] - smooth[:, :-1, :-1])^2)
      across: linspace(-1, 1, shape(slopes)[1])
      inside: across[:, None]^2 + across^2 < 0.9^2
    result: sqrt(sum(slopes^2 * inside, axis=[1, 2]) * sum(inside)) / sum(slopes * inside, axis=[1, 2])

graph:
  # The preparation needs a centre too, but must not refuse a scan for want of one.
  prep.any_centre: mean(tried) if centres != null else prep.found_centre if centre == null else centre
  tried: stack(centres) if centres != null else round(2 * prep.centre) / 2 + arange(-10, 11) * bin / 2
  columns_tried: >-
    require(prep_column(tried), abs(tried - mean(prep.columns)) <= size(prep.columns) / 2, '{} of the centres are not among the columns')
  middle_sinogram: sinogram(prep.middle_rows)
  trial: >-
    filtered_backprojection(middle_sinogram, prep.angles, columns_tried[item], 'hann', prep.is_half_acquisition, prep.side)
  slices: collect(trial, items=arange(size(tried)), batch=1)
  sharpness: sharpness_of(slices)

outputs:
  centre: tried[argmax(sharpness)]
  slices: {value: slices, show: images, headings: tried}
  centres: {value: tried, show: none}
  sharpness: {value: sharpness, show: curve}
