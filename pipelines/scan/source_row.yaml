gradpipe: 1
description: >-
  Part of tomo_scan: whether the source of a cone beam is level with the middle row, as is assumed without centre_row.
  Only in the source's plane is each ray of a full turn seen again from the other side.

blocks:
  # Over views and columns, against noise and the errors of interpolation.
  source_row_smoothed:
    args: [x]
    graph:
      along: x + roll(x, 1, axis=0) + roll(x, -1, axis=0)
    result: along[:, :-2] + along[:, 1:-1] + along[:, 2:]

graph:
  source_row.nth: (prep.views + 359) // 360
  source_row.angles: (turning.sign * prep.angles[::source_row.nth]) % (2 * pi)
  source_row.coarse: turning_views(source_row.nth)
  source_row.views: >-
    source_row.coarse if prep.tilt == 0 else
    straighten_axis(source_row.coarse, prep.tilt, turning.centre, prep.middle_row / turning.step)

  # Rays at whole columns from the axis, on both sides, so that both views of a ray are interpolated alike.
  source_row.reach: astype(floor(minimum(turning.centre, turning.width - 1 - turning.centre)) - 1, 'int64')
  source_row.across: arange(-source_row.reach, source_row.reach + 1)
  source_row.column: astype(floor(turning.centre), 'int64') + source_row.across
  source_row.lines: >-
    transpose(source_row.views[..., source_row.column] * (1 - turning.centre % 1)
    + source_row.views[..., source_row.column + 1] * (turning.centre % 1), [0, 2, 1])
  # [A, U, Z]: each row as parallel rays, of which the second half turn mirrors the first.
  source_row.order: argsort(source_row.angles)
  source_row.count: size(source_row.angles) // 2 * 2
  source_row.wanted: >-
    arange(source_row.count)[:, None] * 2 * pi / source_row.count + arctan2(source_row.across, turning.source)
  source_row.place: >-
    interp((source_row.wanted - min(source_row.angles)) % (2 * pi),
    concatenate([sort(source_row.angles) - min(source_row.angles), [2 * pi]]), 1.0 * arange(size(source_row.order) + 1))
  source_row.before: minimum(astype(floor(source_row.place), 'int64'), size(source_row.order) - 1)
  source_row.share: (source_row.place - source_row.before)[..., None]
  source_row.ray: arange(size(source_row.across))
  source_row.parallel: >-
    source_row.lines[source_row.order[source_row.before], source_row.ray] * (1 - source_row.share)
    + source_row.lines[roll(source_row.order, -1)[source_row.before], source_row.ray] * source_row.share
  source_row.smooth: source_row_smoothed(source_row_smoothed(source_row.parallel))
  source_row.halves: >-
    stack([source_row.smooth[:source_row.count // 2], flip(source_row.smooth[source_row.count // 2:], 1)])

  # Rows that are empty, or like their neighbours, match at any height. So a mismatch counts against the change from row
  # to row, less the part that is the same in every view, as stripes are.
  source_row.varying: source_row.halves - mean(source_row.halves, axis=1, keepdims=true)
  source_row.mismatch: mean((source_row.varying[0] - source_row.varying[1])^2, axis=[0, 1])[1:-1]
  source_row.change: mean((source_row.varying[..., 2:] - source_row.varying[..., :-2])^2, axis=[0, 1, 2])
  source_row.floor: max(source_row.change) / 100 + 1e-30
  source_row.score: (source_row.mismatch + source_row.floor) / (source_row.change + source_row.floor)
  source_row.best: argmax(-source_row.score)
  source_row.middle: astype(round(cone_beam.centre_row / turning.step), 'int64') - 1 + [-1, 0, 1]
  source_row.is_elsewhere: >-
    source_row.score[source_row.best] < minimum(min(source_row.score[source_row.middle]) / 4, 0.1)
    and min(source_row.mismatch[source_row.middle]) > 4 * source_row.mismatch[source_row.best]

  # About a wrong axis, as tomo_centre tries, rays would differ for that reason.
  source_row.can_tell: >-
    false if centre_row != null or lamino_angle != 0 or not prep.is_full_turn or turning.rows < 8
    else source_row.reach >= 6 and assume(abs(prep.centre - prep.mirror_centre) < turning.step / 2, false)
  source_row.is_sound: >-
    1 if not source_row.can_tell else 1 if not assume(source_row.is_elsewhere, false) else
    require(note(1, 'opposite rays match best near row {}', [(source_row.best + 1) * turning.step]), false,
    'the source is not level with the middle row of the detector, which would blur the volume; give centre_row')
