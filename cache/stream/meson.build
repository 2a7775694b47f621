stream_sources = files(
  'ahead.c',
  'cache.c',
  'cursors.c',
  'decoded.c',
  'scans.c',
  'scrap.c',
  'spill.c',
  'stream.c',
  'sweep.c',
)
