origin_sources = files(
  'entries.c',
  'files.c',
  'open_files.c',
  'paths.c',
  'read_order.c',
  'stamp.c',
  'trust.c',
)
