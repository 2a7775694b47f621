subdir('tree')
subdir('archive')
subdir('reshape')
subdir('predict')
subdir('view')

view = declare_dependency(
  link_with: static_library(
    'view', tree_sources, archive_sources, reshape_sources, predict_sources, view_sources,
    dependencies: cache,
  ),
  dependencies: cache,
)

subdir('fuse')
subdir('tidy')
subdir('compact')
subdir('launch')
subdir('cli')
