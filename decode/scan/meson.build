decode_sources += files(
  'guess.c',
  'index.c',
  'review.c',
  'scan.c',
  'sniff.c',
)
