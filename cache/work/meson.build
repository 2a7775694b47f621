work_sources = files(
  'budget.c',
  'chunks.c',
  'loans.c',
  'pattern.c',
  'scheduler.c',
  'share.c',
  'time_slice.c',
)
