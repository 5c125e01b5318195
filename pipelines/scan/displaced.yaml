gradpipe: 1
description: >-
  Part of tomo_scan: whether less than a full turn on a displaced detector has all the rays. One that passes beyond the
  near edge must be seen from the other side, or miss the sample.

graph:
  # A region of interest is cut at both edges, and is seldom quite centred.
  displaced.far_edge_is_clear: prep.at_cuts[1 * (prep.offset < 0)] < survey.contrast / 10
  displaced.least_offset: >-
    0.25 if not displaced.far_edge_is_clear else prep.least_blended_offset if cone_beam.is_used else 0.1
  displaced.is_marked: not prep.is_full_turn and abs(prep.offset) > displaced.least_offset

  # The near edge has no other side in the views that face the gap. A parallel beam is not blended, so all count.
  displaced.gap: widest_gap(cone_beam.angles)
  displaced.fan: arctan2((prep.width - 1) * (prep.offset > 0) - prep.axis, cone_beam.source)
  displaced.facing: cos(cone_beam.angles + pi - 2 * displaced.fan - (displaced.gap[1] - displaced.gap[0] / 2))
  displaced.is_lone: displaced.facing >= minimum(cos(displaced.gap[0] / 2), max(displaced.facing))
  displaced.lone: arange(prep.views)[displaced.is_lone] if cone_beam.is_used else arange(prep.views)
  displaced.views: survey_sample(displaced.lone[::(size(displaced.lone) + 31) // 32])
  displaced.profiles: mean(displaced.views - prep.air_line, axis=1)[:, columns]
  # [V, U], from the near edge. A stage may fill some rows from edge to edge.
  displaced.inwards: displaced.profiles if prep.offset < 0 else flip(displaced.profiles, 1)
  displaced.excess: displaced.inwards - displaced.inwards[:, -1:] * displaced.far_edge_is_clear
  displaced.error: std(displaced.inwards[:, 0] - displaced.inwards[:, 1]) / sqrt(shape(displaced.inwards)[0])
  displaced.is_cut: mean(displaced.excess[:, 0]) > max(mean(displaced.excess, axis=0)) / 20 + 3 * displaced.error
  displaced.lacks_rays: assume(displaced.is_cut, false) if displaced.is_marked else false
