harness_deps = [decode, cmocka, dependency('zlib')]
harness = declare_dependency(
  link_with: static_library('harness', 'harness.c', 'samples.c', scanned_sources, dependencies: harness_deps),
  dependencies: harness_deps,
)

inflate_sources = ['test_inflate.c', 'against_zlib.c', 'random_deflate.c']
test('inflate', executable('test_inflate', inflate_sources, dependencies: harness), suite: 'unit', timeout: 900)

foreach name : ['gzip', 'codecs', 'parallel', 'tar', 'zip', 'archives', 'scan', 'damage', 'padding']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: harness), suite: 'unit', timeout: 900)
endforeach

test('store', executable('test_store', 'test_store.c', dependencies: [harness, cache]), suite: 'unit')

pace_sources = ['test_pace.c', '../../fs/launch/pace.c', '../../fs/fuse/json.c']
test('pace', executable('test_pace', pace_sources, dependencies: [harness, dependency('jansson')]), suite: 'unit')

subdir('cache')
subdir('fs')
subdir('sevenzip')
