scanned_sources = files('unit/scanned.c')

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('unit')
  subdir('mount')
endif

if get_option('fuzz')
  subdir('fuzz')
endif
