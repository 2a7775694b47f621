harness = declare_dependency(
  link_with: static_library('harness', 'harness.c', scanned_sources, dependencies: [decode, cmocka]),
  dependencies: [decode, cmocka, dependency('zlib')],
)

foreach name : ['gzip']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: harness), suite: 'unit', timeout: 900)
endforeach
