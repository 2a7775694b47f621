stream_sources = files(
  'ahead.c',
  'cache.c',
  'content.c',
  'cursors.c',
  'stream.c',
  'fill.c',
  'growth.c',
  'scan_job.c',
  'scan_run.c',
  'small.c',
  'spill.c',
)
