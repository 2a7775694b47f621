subdir('work')
subdir('origin')
subdir('store')
subdir('stream')

cache_sources = work_sources + origin_sources + store_sources + stream_sources
cache_deps = [decode, store_deps]

cache = declare_dependency(
  link_with: static_library('cache', cache_sources, c_args: decode_args, dependencies: cache_deps),
  dependencies: cache_deps,
)
