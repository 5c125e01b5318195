gradpipe: 1
description: "Part of tomo_kplanes: the background, the scale and the sign of the contrast."

blocks:
  # Bright-field counts fall exponentially with the thickness.
  signal_of:
    args: [x]
    result: log(maximum(x, contrast.least / 2)) if contrast.is_exponential else x

  # [A, N]: the pixels round the edge of each view.
  border_of:
    args: [x]
    result: concatenate([x[:, 0], x[:, -1], x[:, :, 0], x[:, :, -1]], axis=1)

graph:
  # Views of at most 64 pixels a side, averaged against noise.
  contrast.pool: minimum((n + 63) // 64, minimum(h, w))
  contrast.squares: >-
    reshape(counts[item][:, :h // contrast.pool * contrast.pool, :w // contrast.pool * contrast.pool],
    [size(item), h // contrast.pool, contrast.pool, -1, contrast.pool])
  contrast.any_views: collect(mean(contrast.squares, axis=[2, 4]), view, batch=4)
  contrast.views: require(contrast.any_views, isfinite(contrast.any_views), 'the images hold NaNs or infinities')
  # The sample is in the middle, and is the long tail of the histogram.
  contrast.about_mean: contrast.views - mean(contrast.views, axis=[1, 2], keepdims=true)
  contrast.standard: contrast.about_mean / (std(contrast.about_mean) + 1e-30)
  contrast.evidence: clip(mean(contrast.standard^3), -2, 2) / 2 - median(border_of(contrast.standard))
  found_contrast.sign: >-
    sign(scale) if scale != null else sign(mean(contrast.views) - background) if background != null
    else require(sign(contrast.evidence), abs(contrast.evidence) > 0.1,
    'the images do not show whether the sample is darker or brighter than empty space; give background, or a scale
    that is negative if it is darker')
  found_contrast.least: min(contrast.views)
  contrast_survey: assume(found_contrast, 1)
  contrast.sign: contrast_survey.sign if contrast_survey.sign != 0 else 1
  contrast.least: contrast_survey.least
  contrast.is_exponential: contrast.sign < 0 and contrast.least > 0 if background == null and scale == null else false
  # Empty space is at the border, unless the sample fills the view; then its thinnest quarter has to serve.
  contrast.signal: contrast.sign * signal_of(contrast.views)
  contrast.ordered: sort(reshape(contrast.signal, [views, -1]))
  found_levels.floor: >-
    contrast.sign * minimum(median(border_of(contrast.signal), axis=1), contrast.ordered[:, shape(contrast.ordered)[1]
    // 4])
  contrast.above: >-
    sort(reshape(contrast.ordered - contrast.sign * (found_levels.floor[:, None] if background == null else background),
    [-1]))
  contrast.height: maximum(contrast.above[size(contrast.above) * 99 // 100], contrast.above[-1] / 2)
  found_levels.scale: contrast.sign * require(contrast.height, contrast.height > 0, 'the images show no sample')
  contrast_levels: assume(found_levels, usual_levels)
  usual_levels.scale: 1
  contrast.floor: contrast_levels.floor
  contrast.scale: >-
    require(scale, scale != 0, 'scale cannot be 0') if scale != null else
    note(contrast_levels.scale, 'the sample is darker than empty space, which reads {}; it attenuates by {}',
    [round(mean(exp(contrast.floor))), -contrast_levels.scale]) if contrast.is_exponential else
    note(contrast_levels.scale, 'background is {}, and scale is {}',
    [mean(contrast.floor) if background == null else background, contrast_levels.scale])
