view_sources = files(
  'content.c',
  'named.c',
  'single.c',
  'sources.c',
  'survey.c',
  'union.c',
  'view.c',
)
