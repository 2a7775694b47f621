cli_sources = files(
  'log.c',
  'main.c',
  'mount.c',
  'settings.c',
)
cli_deps = []
