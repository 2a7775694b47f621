decode_sources = []
decode_deps = [
  dependency('threads'),
  dependency('glib-2.0', version: '>= 2.72', include_type: 'system'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('libzstd'),
]
decode_args = []

subdir('base')
subdir('deflate')
subdir('codec')
subdir('container')
subdir('sevenzip')
subdir('scan')

decode = declare_dependency(
  link_with: static_library(
    'decode', decode_sources,
    c_args: decode_args, dependencies: decode_deps, include_directories: top,
  ),
  dependencies: decode_deps,
  include_directories: top,
)
