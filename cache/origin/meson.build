origin_sources = files(
  'entries.c',
  'files.c',
  'open_files.c',
  'paths.c',
  'stamp.c',
  'trust.c',
)
