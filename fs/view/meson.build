view_sources = files(
  'single.c',
  'survey.c',
  'view.c',
)
