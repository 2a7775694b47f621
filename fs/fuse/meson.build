fuse_sources = files(
  'calls.c',
  'json.c',
  'lengthen.c',
  'keeper.c',
  'mount.c',
  'notices.c',
  'opening.c',
  'operations.c',
  'sandbox.c',
  'shedding.c',
  'status.c',
  'xattrs.c',
)

fuse_deps = [dependency('fuse3', version: '>= 3.14', include_type: 'system'), dependency('libseccomp')]
