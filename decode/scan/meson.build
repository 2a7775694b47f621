decode_sources += files(
  'index.c',
  'review.c',
  'scan.c',
  'sniff.c',
)
