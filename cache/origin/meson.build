origin_sources = files(
  'entries.c',
  'files.c',
  'stamp.c',
  'trust.c',
)
