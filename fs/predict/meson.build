predict_sources = files(
  'backward.c',
  'walk.c',
)
