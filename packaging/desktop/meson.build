browse_sources = files('main.c', 'mounts.c', 'notifier.c', 'watch.c', '../../fs/fuse/json.c')
browse_deps = [dependency('gio-unix-2.0', include_type: 'system'), dependency('jansson'), view]
# Newer versions of GLib rename the functions that read the mount table.
browse_args = ['-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72']
