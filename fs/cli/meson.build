cli_sources = tidy_sources + compact_sources + launch_sources + files(
  'arguments.c',
  'cache.c',
  'check.c',
  'compact.c',
  'compact_report.c',
  'findings.c',
  'index.c',
  'log.c',
  'main.c',
  'mount.c',
  'output.c',
  'run.c',
  'settings.c',
  'status.c',
  'unmount.c',
  'workspace.c',
)
cli_deps = [dependency('jansson', version: '>= 2.13'), compact_deps]
