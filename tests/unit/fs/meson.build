foreach name, sources : {'names': [], 'joining': [], 'series': files('../../../fs/compact/dates.c', '../../../fs/compact/series.c')}
  test(name, executable('test_' + name, 'test_' + name + '.c', sources, dependencies: [harness, view]), suite: 'unit')
endforeach
