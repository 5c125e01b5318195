gradpipe: 1
description: "Part of tomo_scan: the frames, and which of their rows and columns are wanted."

blocks:
  # The frames of one kind, from a file of their own or else from the scan; or null.
  prep_frames:
    args: [file, kind]
    graph:
      named: field(tomo if file == null else file, kind)
      present: null if named == null else named if size(named) > 0 else null
      frames: present if file == null or present != null else file.data
      sides: prep.shape[1:]
      fits: min(shape(frames)[-2:] == sides) if size(shape(frames)) >= 2 else false
      checked: require(sides, fits, 'the frames of flats and darks must have the same rows and columns as the scan')
    result: null if frames == null else reshape(frames, [-1, checked[0], checked[1]])

  # Taking them by their count makes the refusal come before anything that fails on none.
  prep_selected:
    args: [length, slice, complaint]
    graph:
      indices: arange(length)[slice]
    result: indices[:require(size(indices), size(indices) > 0, complaint)]

  prep_adjoin:
    args: [indices, spacing]
    result: sum(indices[1:] - indices[:-1] != spacing) == 0

  # A column of the file, among those that are chosen and binned.
  prep_column:
    args: [column]
    result: (column - prep.columns[0] - (bin - 1) / 2) / bin

  prep_either:
    args: [first, second]
    result: second if first == null else first

graph:
  prep.raw: field(tomo, 'data')
  prep.has_frames: false if prep.raw == null else size(shape(prep.raw)) == 3
  prep.shape: >-
    assume(require(shape(prep.raw) if prep.has_frames else [1, 1, 1], size(prep.raw) > 0 if prep.has_frames else false,
    'scan must be a Data Exchange or NXtomo file, or a stack of frames of [views, rows, columns]'), 1)
  prep.views: prep.shape[0]
  prep.flats: prep_frames(flats_input, 'flats')
  prep.darks: prep_frames(darks_input, 'darks')

  prep.columns: prep_selected(prep.shape[2], columns, 'columns selects no column of the detector')
  prep.width: >-
    assume(require(size(prep.columns) // bin, size(prep.columns) >= bin and prep_adjoin(prep.columns, 1),
    'columns must have no step, for which use bin, and be no fewer than bin'), 1)

  prep.wanted: prep_selected(prep.shape[1], rows, 'rows selects no row of the detector')
  prep.slices: maximum(size(prep.wanted) // bin, 1)
  # The first row of each slice. Fewer rows than bin make one slice, with their neighbours.
  prep.starts: >-
    min(reshape(prep.wanted[:prep.slices * bin], [-1, bin]), axis=1) if size(prep.wanted) >= bin
    else [min(prep.wanted) - (bin - size(prep.wanted)) // 2]
  prep.middle_row: mean(prep.starts) + (bin - 1) / 2

  # Readers give 1 angstrom where the file has no size.
  prep.stack_spacing: prep_either(field(tomo, 'spacings'), prep_either(field(tomo, 'spacing'), 1))
  prep.stored_size: reshape(prep_either(field(tomo, 'pixel_size'), prep.stack_spacing), [-1])[0]
  prep.angstroms: prep.stored_size if pixel_size == null else pixel_size * 1e10
  prep.has_pixel_size: prep.angstroms > 0 and (pixel_size != null or prep.angstroms != 1)
  prep.spacing: prep.angstroms * bin / cone_beam.magnification if prep.has_pixel_size else 1.0
