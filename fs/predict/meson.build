predict_sources = files(
  'listed.c',
  'long_reads.c',
  'walk.c',
)
