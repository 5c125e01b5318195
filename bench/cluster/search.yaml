gradpipe: 1
description: The search of fit/search.yaml, done once outside any stage, so that ranks share it.
include: ../fit/search.yaml
stages: []
outputs:
  best: {value: best, show: none}
