cli_sources = tidy_sources + files(
  'arguments.c',
  'cache.c',
  'check.c',
  'compact.c',
  'findings.c',
  'index.c',
  'log.c',
  'main.c',
  'mount.c',
  'output.c',
  'settings.c',
  'status.c',
  'workspace.c',
)
cli_deps = [dependency('jansson', version: '>= 2.13'), tidy_deps]
