# plainfs-browse needs these too.
client_sources = files(
  'inquiry.c',
  'mount_table.c',
  'pace.c',
  'wording.c',
)
launch_sources = client_sources + files(
  'guest.c',
  'mount_point.c',
  'originals.c',
  'password.c',
  'private_mount.c',
)
