harness_deps = [decode, cmocka, dependency('zlib')]
harness = declare_dependency(
  link_with: static_library('harness', 'harness.c', 'samples.c', scanned_sources, dependencies: harness_deps),
  dependencies: harness_deps,
)

foreach name : ['gzip', 'codecs', 'parallel', 'tar', 'zip', 'archives', 'scan', 'damage']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: harness), suite: 'unit', timeout: 900)
endforeach

subdir('sevenzip')
