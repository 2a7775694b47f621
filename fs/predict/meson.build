predict_sources = files(
  'listed.c',
  'long_reads.c',
  'siblings.c',
  'walk.c',
)
