project(
  'plainfs', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
# Clang serves the linter and the fuzzers.
if not cc.version().version_compare(cc.get_id() == 'clang' ? '>= 22' : '>= 16')
  error('plainfs needs GCC 16 or Clang 22, and this is @0@ @1@. Name a newer compiler in CC.'.format(
    cc.get_id(), cc.version()))
endif
# Meson's c_std knows C23 only from version 1.4.
add_project_arguments(
  '--std=c23', '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DPFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wmissing-prototypes', '-Wvla', '-Werror=unused-result',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection',
    '-fzero-init-padding-bits=all', # structs are hashed and stored whole
  ),
  language: 'c',
)
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro', '-Wl,-z,now', language: 'c')

top = include_directories('.')

subdir('decode')
subdir('cache')
subdir('fs')

plainfs = executable(
  'plainfs', fuse_sources, cli_sources,
  dependencies: [view, fuse_deps, cli_deps],
  install: true,
)

subdir('packaging')

# It is built beside plainfs, which is where it looks for it.
executable('plainfs-browse', browse_sources, dependencies: browse_deps, install: true)

subdir('tests')
