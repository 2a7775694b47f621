decode_sources += files(
  'glance.c',
  'guess.c',
  'index.c',
  'review.c',
  'scan.c',
  'sniff.c',
)
