predict_sources = files(
  'backward.c',
  'listed.c',
  'walk.c',
)
