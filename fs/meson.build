view_sources = files(
  'reshape/joining.c',
  'reshape/text.c',
  'view/access.c',
  'view/archive.c',
  'view/backward.c',
  'view/catalog.c',
  'view/catalog_builder.c',
  'view/catalog_draft.c',
  'view/catalog_layout.c',
  'view/census.c',
  'view/verdict_log.c',
  'view/entry.c',
  'view/flat.c',
  'view/flatten.c',
  'view/folder.c',
  'view/follow.c',
  'view/layers.c',
  'view/links.c',
  'view/member_node.c',
  'view/merge.c',
  'view/merged.c',
  'view/names.c',
  'view/node.c',
  'view/packed.c',
  'view/part.c',
  'view/plain.c',
  'view/prefill.c',
  'view/roster.c',
  'view/sifted.c',
  'view/single.c',
  'view/source_names.c',
  'view/survey.c',
  'view/view.c',
  'view/walk.c',
  'view/watch.c',
  'view/wrapper.c',
)
view = declare_dependency(
  link_with: static_library('view', view_sources, dependencies: cache),
  dependencies: cache,
)

fuse_sources = files(
  'fuse/calls.c',
  'fuse/keeper.c',
  'fuse/mount.c',
  'fuse/notices.c',
  'fuse/operations.c',
  'fuse/sandbox.c',
  'fuse/shedding.c',
  'fuse/status.c',
  'fuse/xattrs.c',
  'json.c',
)
fuse_deps = [dependency('fuse3', version: '>= 3.14', include_type: 'system'), dependency('libseccomp')]

subdir('tidy')
subdir('compact')
subdir('cli')
