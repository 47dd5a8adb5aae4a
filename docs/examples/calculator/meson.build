project('calculator', 'cpp', default_options: ['cpp_std=c++20'])

krpc = dependency('krpc')
stubs = generator(
  find_program('protoc'),
  output: ['@BASENAME@.pb.cc', '@BASENAME@.service.cc', '@BASENAME@.proxy.cc',
           '@BASENAME@.pb.h', '@BASENAME@.service.h', '@BASENAME@.proxy.h'],
  depfile: '@BASENAME@.d',
  arguments: ['--plugin=' + krpc.get_variable('plugin'), '--cpp_out=@BUILD_DIR@', '--krpc_out=@BUILD_DIR@',
              '-I@CURRENT_SOURCE_DIR@', '-I' + krpc.get_variable('protoincludedir'),
              '--dependency_out=@DEPFILE@', '@INPUT@'],
)

executable('calculator', 'calculator.cc', stubs.process('calculator.proto'), dependencies: krpc)
