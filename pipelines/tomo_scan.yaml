gradpipe: 1
description: Survey a scan, and find its rotation axis. Recipes include it to get their sinograms.

include:
  - scan/frames
  - scan/angles
  - scan/ends
  - scan/survey
  - scan/axis
  - scan/displaced
  - scan/corrections
  - scan/cone
  - scan/cone_axis
  - scan/turning
  - scan/source_row

params:
  scan: {type: path, help: "a Data Exchange or NXtomo file; or a TIFF or MRC stack, a folder or a pattern"}
  flats: {type: path, default: null, help: "frames with no sample, in any of those forms; by default the scan's"}
  darks: {type: path, default: null, help: "frames with no beam, likewise"}
  angles_file: {type: path, default: null, help: "a list of degrees, in place of the scan's"}
  angle_range: {type: list, default: null, help: "or [first, last] in degrees, both included"}
  angles_dataset: {type: string, default: null, help: "where the scan's angles are, if not in the usual place"}
  angle_units: {default: null, choices: [degrees, radians], help: "of the scan's angles, if the file's are wrong"}
  entry: {type: string, default: null, help: "the scan's group, in an NXtomo file of several"}
  pixel_units: {type: string, default: null, help: "of the file's pixel size, such as um, if it has no known ones"}
  rows: {type: slice, default: ":", help: "the detector rows to reconstruct, such as 100:164"}
  columns: {type: slice, default: ":", help: "the detector columns to use, likewise"}
  bin: {default: 1, min: 1, help: average this many rows and columns}
  centre: {type: float, default: null, help: "the axis's column in the file, midway through `rows`; else found"}
  axis_tilt:
    {type: float, default: null, min: -45, max: 45, help: "degrees, positive if that rises with the row; else found"}
  air:
    {default: auto, choices: [auto, edges, none], help: "where the scan sees only air, by which the beam is levelled"}
  zingers: {default: false, help: replace outliers by the 3 x 3 median}
  stripes: {default: none, choices: [none, sorting, all], help: "remove stripes, which make rings"}
  stripe_window:
    {type: int, default: null, min: 3, max: 127, help: "in binned columns, twice the widest stripe; else 11 to 21"}
  delta_beta: {type: float, default: null, min: 0, help: "the sample's ratio, for Paganin's phase retrieval"}
  energy: {type: float, default: null, min: 0, max: 2000, help: "in keV; by default the file's"}
  distance: {type: float, default: null, min: 0, help: "from sample to detector, in metres; by default the file's"}
  pixel_size: {type: float, default: null, min: 0, help: "the detector's, unbinned, in metres; by default the file's"}
  source_distance: {type: float, default: null, min: 0, help: "of a cone beam: from the source to the axis, in metres"}
  detector_distance: {type: float, default: null, min: 0, help: "and from the axis to the detector"}
  centre_row: {type: float, default: null, help: "the file's row that is level with the source; by default the middle"}
  lamino_angle: {default: 0.0, min: -80, max: 80, help: "degrees by which the rays rise towards +z; 0 is tomography"}
  slab: {default: 16, min: 1, help: slices at a time; memory grows with it}

inputs:
  tomo:
    file: "${scan}"
    entry: entry
    pixel_units: pixel_units
    angles_dataset: angles_dataset
    angle_units: angle_units
  flats_input: {file: "${flats}"}
  darks_input: {file: "${darks}"}
  angles_input: {file: "${angles_file}"}

outputs:
  centre: prep.centre
  axis_tilt: {when: prep.tilt != 0, value: prep.tilt * 180 / pi}
