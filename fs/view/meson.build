view_sources = files(
  'named.c',
  'single.c',
  'sources.c',
  'survey.c',
  'union.c',
  'view.c',
)
