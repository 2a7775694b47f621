browse_sources = client_sources + files(
  'launcher.c', 'main.c', 'mounts.c', 'notifier.c', 'watch.c', '../../fs/fuse/json.c',
)
browse_deps = [dependency('gio-2.0', include_type: 'system'), dependency('jansson'), view]
